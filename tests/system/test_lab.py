"""The lab itself: what the other tests take for granted."""

import os
import pathlib
import signal
import subprocess
import sys
import time

import pytest

from lab import DAY, Fabric, LabError, Terminal, Topology, wait_for
from lab.janitor import marked_pids
from lab.workspace import HERE, descendants

LAB = dict(hosts=4, login_nodes=["login1"])


@pytest.mark.parametrize("hosts, ends", [(4, 16), (36, 144), (648, 2592), (2000, 12568)])
def test_fat_tree_sizes(hosts, ends):
    tree = Topology.fat_tree(hosts)
    assert len(tree.ends()) == ends
    assert max(port for _, port in tree.ends()) <= 36
    assert all(tree.peer(*device.links[port]) == (device.name, port) for device, port in tree.ends())


def test_counters_reach_perfquery(lab):
    lab.fabric.set_counter("leaf02", 1, "SymbolErrorCounter", 7)
    assert lab.fabric.perfquery("leaf02", 1)["SymbolErrorCounter"] == 7
    lab.fabric.set_traffic("node04", 1, 4e10, 0)
    wait_for(lambda: lab.fabric.perfquery("leaf02", 2)["PortRcvData"] > 2**32)
    with pytest.raises(LabError, match="cannot be found"):
        lab.fabric.set_counter("leaf02", 1, "NoSuchCounter", 1)


def test_a_pulled_cable_comes_back_active(lab):
    lab.fabric.unlink("node03", 1)
    assert lab.fabric.state("leaf02", 1) == "Down"
    lab.fabric.relink("node03", 1)
    wait_for(lambda: lab.fabric.state("node03") == "Active")


def test_latency_and_full_timeouts_are_added(own):
    fabric = own(Fabric(4, latency_us=100_000))
    lid = fabric.lid("node04")
    began = time.monotonic()
    assert "node04" in fabric.run("smpquery", "nodedesc", lid)
    answered = time.monotonic()
    fabric.drop_mads("leaf02", 100)
    # ibnetdiscover has no timer of its own: it waits to be told that a MAD was lost.
    fabric.latency_us = 0
    assert "node04" not in fabric.run("ibnetdiscover", "-t", 200, check=False)
    assert answered - began >= 0.1 and time.monotonic() - answered >= 0.2


@pytest.mark.namespaces
def test_a_node_shows_its_own_hardware(lab):
    node = lab.nodes["node02"]
    node.hardware.set_mhz(1200, socket=1)
    shown = node.run("hostname; grep -c 'MHz.*1200' /proc/cpuinfo; cat /sys/class/infiniband/*/node_guid").stdout
    name, slow_cpus, guid = shown.split()
    assert (name, slow_cpus) == ("node02", "6")
    assert int(guid.replace(":", ""), 16) == lab.fabric.device("node02").guid
    before = node.run("head -1 /proc/stat").stdout
    wait_for(lambda: node.run("head -1 /proc/stat").stdout != before)


def test_a_node_can_refuse_the_key_and_be_switched_off(lab):
    node = lab.nodes["node03"]
    node.break_key()
    assert "Permission denied" in node.run("true", check=False).stderr
    node.mend_key()
    node.stop()
    assert "Connection refused" in node.run("true", check=False).stderr
    node.start()
    assert node.run("echo up").stdout == "up\n"


def test_logins_are_real_and_can_be_aged(lab):
    node = lab.nodes["login1"]
    old, live = node.login("carol", idle_seconds=22 * DAY), node.login("alice")
    idle = node.run(f"echo $(( $(date +%s) - $(stat -c %X /dev/{old.tty}) ))").stdout
    assert int(idle) // DAY == 22
    node.run(f"kill -HUP {old.pid}")
    wait_for(lambda: not old.alive())
    assert live.answers()


def test_slurm_runs_jobs_and_drains(lab):
    job = lab.slurm.start_job("node[01-02]", "wrf", "alice")
    user = "alice" if os.getuid() == 0 else lab.nodes.user
    assert lab.slurm.run("squeue", "-ho", "%i %u %T %N") == f"{job} {user} RUNNING node[01-02]\n"
    lab.slurm.drain("node04", "a | b")
    assert (lab.slurm.state("node04"), lab.slurm.reason("node04")) == ("drained", "a | b")
    lab.slurm.resume("node04")
    wait_for(lambda: lab.slurm.state("node04") == "idle")


def test_every_server_listens_on_loopback_only(lab):
    sockets = set()
    for pid in descendants(os.getpid()):
        sockets.update(os.path.realpath(fd).rpartition(":")[2] for fd in pathlib.Path(f"/proc/{pid}/fd").glob("*"))
    rows = [line.split() for table in pathlib.Path("/proc/net").glob("tcp*")
            for line in table.read_text().splitlines()[1:]]
    listening = [row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"[{row[9]}]" in sockets]
    assert len(listening) >= 5
    assert all(len(address) == 8 and int(address, 16).to_bytes(4, sys.byteorder)[0] == 127 for address in listening)


def test_terminal_types_resizes_and_reports_the_exit(own):
    terminal = own(Terminal(["sh", "-c", 'read line; echo "got $line $(stty size)"; exit 3']))
    terminal.resize(80, 24)
    terminal.type("a;")
    terminal.keys("Enter")
    terminal.wait_for("got a; 24 80")
    assert terminal.wait_for_exit() == 3
    assert terminal.screen().split() == ["a;", "got", "a;", "24", "80"]


def test_nothing_is_left_after_kill_9():
    script = ("import lab, time; l = lab.Lab(2); l.nodes['node01'].login();"
              "print(l.fabric.space.dir, l.nodes.space.dir, l.slurm.space.dir, flush=True); time.sleep(600)")
    with subprocess.Popen([sys.executable, "-c", script], cwd=HERE.parent, stdout=subprocess.PIPE, text=True) as owner:
        folders = owner.stdout.readline().split()
        started = descendants(owner.pid)
        owner.send_signal(signal.SIGKILL)
    assert len(folders) == 3 and len(started) > 10
    wait_for(lambda: not any(os.path.exists(folder) or list(marked_pids(folder)) for folder in folders))
    wait_for(lambda: not any(os.path.exists(f"/proc/{pid}/exe") for pid in started))
