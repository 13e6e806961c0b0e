"""Connections under strain: from the node, and from this host."""

import json
import resource
import shutil
import signal
import socket
import time

import pytest

from lab import Fabtop, Nodes, usage, wait_for
from lab.users import IS_ROOT
from reach_watch import Watch, by_name, source, unreachable

LAB = dict(hosts=5, fabric=False, nodes=dict(cores=1), slurm=False)


def test_a_suspended_console_blames_no_node(lab, own):
    # A node that never answers keeps each sample open until the next is due.
    mute = own(socket.create_server(("127.0.0.1", 0)))
    config = lab.nodes.write_ssh_config("suspended", ["Host node01", "SetEnv BY=openssh", "Host node02",
                                                      "HostName 127.0.0.1", f"Port {mute.getsockname()[1]}",
                                                      "ConnectTimeout 600"])
    watch = Watch(own(Fabtop(config="silence_floor = 2\n")), "-w", "node[01-03]", "-F", config)
    before = by_name(watch.until(lambda state: [seen["reach"] for seen in state["nodes"]].count("ok") == 2, "both"))
    watch.process.send_signal(signal.SIGSTOP)
    time.sleep(2.2)  # The length of the suspension is the input.
    watch.process.send_signal(signal.SIGCONT)
    paused = watch.fabtop.snapshot("--from", "watch.ftr")["time"]
    after = by_name(watch.until(lambda state: state["time"] > paused and by_name(state)["node01"]["mhz_mean"], "data"))
    for name in "node01", "node03":
        assert (after[name]["reach"], after[name]["reach_since"]) == ("ok", before[name]["reach_since"])


def test_a_quiet_connection_lasts_through_new_keys_and_keep_alives(own):
    nodes = own(Nodes(1, cores=1, sshd_lines=["RekeyLimit default 2", "ClientAliveInterval 1", "LogLevel DEBUG1"]))
    node = nodes["node01"]
    watch = Watch(own(Fabtop(nodes=nodes)))
    wait_for(lambda: node.log().count("SSH2_MSG_NEWKEYS received") >= 5, node.log)
    node.hardware.set_mhz(1200)
    state = watch.until(lambda state: state["nodes"][0]["mhz_mean"] == 1200, "a new sample")
    assert state["nodes"][0]["transport"] == "libssh2" and node.log().count("Accepted publickey for") == 1


@pytest.mark.parametrize("flood, cause, ssh_lines", [
    ("yes >&2", "far more", []), ("yes >&2", "far more", ["SetEnv BY=openssh"]), ("yes sample", "too much", [])])
def test_a_flood_is_cut_off(lab, own, flood, cause, ssh_lines):
    fabtop = own(Fabtop(nodes=lab.nodes))
    agent = lab.nodes.space.write("flood", f"#!/bin/sh\necho hello version=1 agent=sh\n{flood}\n", 0o755)
    fabtop.config.write_text(f"agent_path = {agent}\n")
    watch = Watch(fabtop, "-w", "node01", "-F", lab.nodes.write_ssh_config("flooded", ssh_lines))
    watch.until(lambda state: cause in (state["nodes"][0]["reach_detail"] or ""), "the cut")
    assert watch.state["nodes"][0]["reach"] == "agent-failed"
    assert usage.descriptors(watch.process.pid) < 40


def test_a_hung_ssh_agent_stalls_no_other_node(lab, own):
    fabtop = own(Fabtop(nodes=lab.nodes))
    hung = own(socket.create_server(str(fabtop.dir / "agent"), family=socket.AF_UNIX))
    config = lab.nodes.write_ssh_config("hung", ["Host node02 node03 node04 node05",
                                                 f"IdentityAgent {hung.getsockname()}"])
    watch = Watch(fabtop, "-w", "node[01-05]", "-F", config)
    hung.settimeout(30)
    own(hung.accept()[0])
    watch.until_reach("node01", "ok")
    watch.process.terminate()
    assert watch.process.wait(30) == 0


def test_the_descriptor_limit_is_raised(fabtop):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    state = fabtop.snapshot(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, hard)))
    assert {node["reach"] for node in state["nodes"]} == {"ok"}


def test_a_descriptor_limit_that_cannot_be_raised_is_named(lab, own):
    fabtop = own(Fabtop(nodes=lab.nodes))
    limited = ["prlimit", "--nofile=100:100", *(["setpriv", "--bounding-set=-sys_resource"] if IS_ROOT else [])]
    state = json.loads(fabtop.space.run([*limited, *fabtop.argv("snapshot", "--json", "-d", "0.2")], fabtop.env).stdout)
    assert {node["reach"] for node in state["nodes"]} == {"ok", None}
    assert source(state)["status"] == "degraded" and "open files" in source(state)["problem"]
    assert unreachable(state) == []


def test_a_fault_on_this_host_is_no_finding(lab, own):
    fabtop = own(Fabtop(nodes=lab.nodes))
    once = fabtop.space.write("bin/ssh", f'#!/bin/sh\n/bin/rm "$0"\nexec {shutil.which("ssh")} "$@"\n', 0o755)
    state = fabtop.snapshot("-w", "node01", "-F", lab.nodes.write_ssh_config("by_ssh", ["SetEnv BY=openssh"]),
                            env={"PATH": str(once.parent)})
    assert state["nodes"][0]["reach"] is None and "cannot run ssh" in state["nodes"][0]["reach_detail"]
    assert "on this host" in source(state)["problem"]
    assert unreachable(state) == []
