"""A Slurm cluster: munged, slurmctld and a slurmd for each node, all on loopback."""

import re
import shlex
import signal

from . import servers, users
from .topology import host_names
from .workspace import Closing, Workspace, accepts, wait_for

COMMANDS = ("sinfo", "squeue", "scontrol", "scancel", "salloc", "sbatch", "srun", "sdiag", "sacct")
SETTINGS = """ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={dir}/munge.sock
PluginDir={plugins}
PlugStackConfig={dir}/plugstack.conf
StateSaveLocation={dir}/state
SlurmctldPidFile={dir}/slurmctld.pid
SlurmdPidFile={dir}/slurmd-%n.pid
SlurmdSpoolDir={dir}/spool-%n
SlurmdParameters=config_overrides
SlurmdTimeout=0
ReturnToService=1
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
"""
ACCOUNTS = """DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort={port}
SlurmUser={user}
AuthInfo=socket={dir}/munge.sock
PluginDir={plugins}
PidFile={dir}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database_port}
"""


class Slurm(Closing):
    """`names` is a count or a list. Put `bin` on PATH: its commands know this cluster.

    With slurmd=False it starts faster, but nodes soon show as not responding. `lines` are added to
    slurm.conf; a PartitionName among them replaces the default partition, "batch". `gres` gives nodes
    a number of GPUs by name, up to four; harmless devices stand for them. `accounts` adds slurmdbd, on MariaDB.

    A job holds its nodes and runs nothing. The slurmds run outside the nodes' namespaces.
    """

    def __init__(self, names=4, slurmd=True, lines=(), gres=None, accounts=False):
        self.names = host_names(names) if isinstance(names, int) else list(names)
        self._gres = gres or {}
        self.slurmctld = None
        self.slurmds = {}
        self.space = Workspace("slurm")
        self.bin = self.space.dir / "bin"
        with self.space.starting():
            self._port = self.space.reserve_port()
            accounts_port = accounts and self.space.reserve_port()
            if accounts:
                lines = [*lines, "AccountingStorageType=accounting_storage/slurmdbd", "AccountingStorageHost=127.0.0.1",
                         f"AccountingStoragePort={accounts_port}", f"AccountingStoragePass={self.space.dir}/munge.sock"]
            self.conf = self._write_conf(list(lines), slurmd)
            self._write_commands()
            self._start_munge()
            if accounts:
                self._start_accounts(accounts_port)
            self.start_controller()
            if slurmd:
                for name in self.names:
                    self._start_slurmd(name)
                wait_for(lambda: "unknown" not in self.run("sinfo", "-ho", "%T"),
                         lambda: f"slurmd to register:\n{self.space.log('slurmd-' + self.names[0])}", 120)

    def close(self):
        self.space.close()

    def _write_conf(self, lines, slurmd):
        if not any(line.startswith("PartitionName") for line in lines):
            lines.append("PartitionName=batch Nodes=ALL Default=YES MaxTime=2-00:00:00")
        if self._gres:
            self.space.write("gres.conf", "".join(f"NodeName={name} Name=gpu File=/dev/{device}\n"
                                                  for name, count in self._gres.items()
                                                  for device in ("null", "zero", "full", "random")[:count]))
        closed_port = self.space.reserve_port()
        nodes = [f"NodeName={name} NodeAddr=127.0.0.1 NodeHostname={name} CPUs=12 "
                 + (f"Gres=gpu:{self._gres[name]} " if name in self._gres else "")
                 + (f"Port={self.space.reserve_port()}" if slurmd else f"Port={closed_port} State=IDLE")
                 for name in self.names]
        settings = SETTINGS.format(port=self._port, user=users.ME, dir=self.space.dir,
                                   plugins=servers.libraries() / "slurm-wlm")
        (self.space.dir / "state").mkdir()
        lines += ["GresTypes=gpu"] if self._gres else []
        return self.space.write("slurm.conf", settings + "\n".join([*nodes, *lines, ""]))

    def _write_commands(self):
        self.env = {**servers.env(), "SLURM_CONF": str(self.conf),
                    "LD_PRELOAD": f"{servers.preload('loopback')}:libnss_wrapper.so",
                    "NSS_WRAPPER_PASSWD": str(self.space.write("passwd", users.passwd(self.space.dir))),
                    "NSS_WRAPPER_GROUP": str(self.space.write("group", users.group()))}
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in self.env.items())
        for name in COMMANDS:
            program = shlex.quote(str(servers.program(name)))
            self.space.write(f"bin/{name}", f'#!/bin/sh\n{exports}exec {program} "$@"\n', 0o755)

    def _start_munge(self):
        folder = self.space.dir
        self.space.run([servers.program("mungekey"), "-c", "-k", folder / "munge.key"], servers.env())
        self.space.spawn([servers.program("munged"), "-F", "-f", f"--key-file={folder}/munge.key",
                          f"--socket={folder}/munge.sock", f"--pid-file={folder}/munge.pid",
                          f"--seed-file={folder}/munge.seed"], "munged", servers.env())
        wait_for((folder / "munge.pid").exists, lambda: f"munged:\n{self.space.log('munged')}", interval=0.005)

    def _start_accounts(self, port):
        folder, database_port = self.space.dir, self.space.reserve_port()
        env = {**self.env, "LD_LIBRARY_PATH": ":".join(
            servers.env(group)["LD_LIBRARY_PATH"] for group in ("cluster", "accounts"))}
        # Some MariaDB clients break if slurmdbd has to make its database, and connect again.
        (folder / "database/slurm_acct_db").mkdir(parents=True)
        self.space.spawn([servers.program("mariadbd", "accounts"), "--no-defaults", f"--user={users.ME}",
                          f"--basedir={servers.root('accounts')}/usr", f"--datadir={folder}/database",
                          f"--socket={folder}/database.sock", "--bind-address=127.0.0.1", f"--port={database_port}",
                          "--skip-grant-tables", "--innodb-log-file-size=4M", "--innodb-flush-method=nosync"],
                         "mariadbd", env)
        wait_for(lambda: "ready for connections" in self.space.log("mariadbd"), lambda: self.space.log("mariadbd"))
        plugins = ":".join(str(servers.libraries(group) / "slurm-wlm") for group in ("cluster", "accounts"))
        self.space.write("slurmdbd.conf", ACCOUNTS.format(port=port, database_port=database_port, user=users.ME,
                                                          dir=folder, plugins=plugins), 0o600)
        self.space.spawn([self._daemon("slurmdbd", "accounts"), "-D"], "slurmdbd", env)
        wait_for(lambda: accepts("127.0.0.1", port), lambda: self.space.log("slurmdbd") + self.space.log("mariadbd"))

    def _daemon(self, name, group="cluster"):
        """Under any other name a daemon takes itself for a client, and reads no Gres."""
        link = self.space.dir / name
        if not link.exists():
            link.symlink_to(servers.program(name, group))
        return link

    def start_controller(self):
        """Starts slurmctld; after it has ended, with its nodes and jobs as they were."""
        self.slurmctld = self.space.spawn([self._daemon("slurmctld"), "-D"], "slurmctld", self.env)
        wait_for(lambda: accepts("127.0.0.1", self._port), lambda: f"slurmctld:\n{self.space.log('slurmctld')}")

    def pause_controller(self):
        """Leaves slurmctld accepting connections and answering none."""
        self.slurmctld.send_signal(signal.SIGSTOP)

    def continue_controller(self):
        self.slurmctld.send_signal(signal.SIGCONT)

    def _start_slurmd(self, name):
        argv = [self._daemon("slurmd"), "-D", "-N", name, "-d", servers.program("slurmstepd")]
        self.slurmds[name] = self.space.spawn(argv, f"slurmd-{name}", self.env)

    def run(self, command, *arguments, check=True):
        """Runs a Slurm command, and returns what it printed."""
        return self.space.run([self.bin / command, *arguments], check=check).stdout

    def state(self, name):
        """The node's state as sinfo spells it: idle, allocated, draining, drained, idle*, ..."""
        return self.run("sinfo", "-hN", "-n", name, "-o", "%T").split()[0]

    def reason(self, name):
        reason = self.run("sinfo", "-h", "-n", name, "-o", "%E").removesuffix("\n")
        return "" if reason == "none" else reason

    def drain(self, nodes, reason):
        self.run("scontrol", "update", f"NodeName={nodes}", "State=DRAIN", f"Reason={reason}")

    def resume(self, nodes):
        self.run("scontrol", "update", f"NodeName={nodes}", "State=RESUME")

    def start_job(self, nodes, name="job", user=None, minutes=60, options=()):
        """Starts a job that holds a hostlist and runs nothing, and returns its id. `user` needs root."""
        argv = [*users.become(user), self.bin / "salloc", "--no-shell", "--exclusive", "--immediate=30",
                "-w", nodes, "-J", name, "-t", minutes, *options]
        return re.search(r"Granted job allocation (\d+)", self.space.run(argv).stderr)[1]
