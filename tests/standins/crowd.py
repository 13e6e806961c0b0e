"""Thousands of nodes and their Slurm, played by crowd.c and by three scripts. They are for benchmarks only."""

import re
import resource
import subprocess
import sys
import time

from lab import Hardware, Workspace, wait_for
from lab.runner import bin_dir
from lab.topology import HCA_GUIDS
from lab.workspace import Closing, accepts

SLURM = f"""#!{sys.executable} -IS
import os, re, sys, time
hosts, jobs, each = map(int, open(os.path.dirname(sys.argv[0]) + "/sizes").read().split())
width, command, now = max(2, len(str(hosts))), os.path.basename(sys.argv[0]), int(time.time())
if command == "squeue":
    form = re.sub(r"%(.)", r"{{\\1}}", os.environ["SQUEUE_FORMAT"])
    began = int(os.path.getmtime(sys.argv[0]))
    ran = time.strftime("%H:%M:%S", time.gmtime(now - began))
    for n in range(1, jobs + 1):
        nodes = ",".join(f"{{(n + k * (hosts // each)) % hosts + 1:0{{width}}}}" for k in range(each))
        print(form.format(i=n, A=n, u=f"user{{n % 300}}", P="batch", T="RUNNING", M=ran, l="1-00:00:00", S=began,
                          e=began + 86400, N=f"node[{{nodes}}]" if each > 1 else f"node{{nodes}}", j=f"run-{{n % 97}}"))
elif command == "sinfo" and "--Format" in sys.argv:
    values = dict(NodeList=f"node[{{1:0{{width}}}}-{{hosts}}]", StateLong="allocated", StateComplete="allocated")
    print(re.sub(r"(\\w+?):0([^,]*),?", lambda field: values.get(field[1], "none") + field[2], sys.argv[-1]))
elif "config" in sys.argv:
    print("ClusterName = crowd")
"""


def play_slurm(fabtop, hosts, jobs, nodes_each=1):
    """Puts the scripts on a runner's PATH, or changes their jobs. Each job's nodes are spread over the cluster."""
    fabtop.space.write("slurm/next", f"{hosts} {jobs} {nodes_each}").replace(fabtop.dir / "slurm/sizes")
    if not (fabtop.dir / "slurm/squeue").exists():
        for name in "squeue", "sinfo", "scontrol":
            fabtop.space.write(f"slurm/{name}", SLURM, 0o755)
        fabtop.env["PATH"] = f"{fabtop.dir}/slurm:{fabtop.env['PATH']}"


def colons(guid):
    return ":".join(re.findall("....", f"{guid:016x}"))


class Crowd(Closing):
    """It can be a Fabtop's `nodes`. Each says what a real agent has just said of a lab node, with its own card."""

    def __init__(self, topology):
        cards = topology.hcas()
        self.names = [card.host for card in cards]
        self.space = space = Workspace("crowd")
        hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
        with space.starting():
            said = self._listen_to_an_agent()
            for card in cards:
                text = said.replace("model-node", card.host).replace(" lid=7 ", f" lid={card.lid} ")
                text = text.replace(colons(HCA_GUIDS), colons(card.guid))
                space.write(f"said/{card.host}", text.replace(colons(HCA_GUIDS + 1), colons(card.guid + 1)))
            for key in "key", "host_key":
                space.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
            port = space.reserve_port()
            space.write("known_hosts", f"[127.0.0.1]:{port} {(space.dir / 'host_key.pub').read_text()}")
            self.ssh_config = space.write("ssh_config", "\n".join([
                "HostName 127.0.0.1", f"Port {port}", f"IdentityFile {space.dir}/key", "GlobalKnownHostsFile /dev/null",
                f"UserKnownHostsFile {space.dir}/known_hosts", "StrictHostKeyChecking yes", ""]))
            self.process = space.spawn([bin_dir().parent / "tests/crowd", port, "host_key", "said"], "crowd")
            wait_for(lambda: accepts("127.0.0.1", port), lambda: space.log("crowd"))

    def _listen_to_an_agent(self):
        hardware = Hardware(self.space.dir / "tree", "model-node", 2, 32)
        hardware.add_hca(HCA_GUIDS, lid=7)
        hardware.set_load(1)
        agent = self.space.spawn([bin_dir() / "fabtop-agent"], "agent", stdin=subprocess.PIPE)
        agent.stdin.write(f"settings node=model-node sysroot={hardware.root} swept=0x{HCA_GUIDS:016x}\n".encode())
        agent.stdin.flush()
        while "\nsettled\n" not in self.space.log("agent") and agent.poll() is None:
            hardware.tick()
            time.sleep(0.05)
        agent.stdin.close()
        return re.sub(r"^(hello|sample|settled)\b.*\n", "", self.space.log("agent"), flags=re.M)

    def close(self):
        self.space.close()
