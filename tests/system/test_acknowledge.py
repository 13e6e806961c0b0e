"""What an acknowledgement covers, and what a sample that was too short for a rule says."""

import re

import pytest

from dialogs import by_name, choose, show
from lab import Fabric, Fabtop, Hardware, Nodes


def do(console, title):
    choose(console, title)
    console.wait_for("Do it?")
    console.keys("y")
    console.wait_for("1 of 1 succeeded")
    console.keys("Escape")
    console.wait_until_gone("1 of 1 succeeded")


@pytest.mark.namespaces
def test_it_covers_only_the_hosts_that_it_was_given_for(own):
    nodes = own(Nodes(2, cores=1))
    check = "check_interval = 1\n[check mounts]\nfile = /dev/shm/mounts\nequals = good\nseverity = critical\n"
    nodes["node02"].path("/dev/shm/mounts").write_text("good\n")
    nodes["node01"].path("/dev/shm/mounts").write_text("bad\n")
    runner = own(Fabtop(nodes=nodes, config=check))
    console = runner.console("-d", "0.2", columns=160)
    console.wait_for(re.compile("▶ CRIT +node01"))
    do(console, "Acknowledge the finding")
    assert [node["severity"] for node in runner.snapshot()["nodes"]] == ["acknowledged", "ok"]
    show(console, 3)
    console.type("/level=ok\r")
    assert "node01" not in console.wait_for(re.compile(r"1 of 2 nodes.*Filter: level=ok"))

    nodes["node02"].path("/dev/shm/mounts").write_text("bad\n")
    state = runner.snapshot()
    assert [finding["acknowledged_until"] for finding in state["findings"]] == [None]
    assert by_name(state["nodes"])["node02"]["severity"] == "critical"
    assert 'fabtop_findings{severity="critical"} 1' in runner.run("export", "-d", 0.2).stdout
    show(console, 8)
    console.wait_for("now on node02 too")

    for node in nodes:
        node.path("/dev/shm/mounts").write_text("good\n")
    console.wait_for(re.compile(r"ended after \d+\w+; was: "))


def test_it_ends_with_the_repair(own):
    fabric = own(Fabric(8))
    runner = own(Fabtop(fabric=fabric))
    runner.snapshot()
    fabric.set_counter("leaf02", 2, "SymbolErrorCounter", 900)
    console = runner.console("-d", "0.2", columns=160)
    console.wait_for("node06 mlx5_0 ↔ leaf02/2")
    do(console, "Acknowledge the finding")
    do(console, "Mark the link repaired")
    console.wait_for("No problems")
    fabric.set_counter("leaf02", 2, "SymbolErrorCounter", 1800)
    assert [(found["rule"], found["acknowledged_until"]) for found in runner.snapshot()["findings"]] == [
        ("symbol-errors", None)]


def test_a_snapshot_watches_on_or_names_the_rule_that_had_no_time(offline, tmp_path):
    hardware = Hardware(tmp_path)
    hardware.set_load(1)
    hardware.set_mhz(1200, socket=1)
    offline.space.every(0.05, hardware.tick)
    offline.config.write_text("slow_socket_after = 4\n")
    state = offline.snapshot("--sysroot", tmp_path, "-d", 0.5)
    assert ([finding["rule"] for finding in state["findings"]], state["unchecked"]) == (["socket-slow"], [])

    offline.config.write_text("slow_socket_after = 10m\n")
    brief = ["--sysroot", tmp_path, "-d", 0.5, "-n", 4]
    state = offline.snapshot(*brief)
    assert (state["findings"], [entry["rule"] for entry in state["unchecked"]]) == ([], ["socket-slow"])
    assert "not judged, since it must last" in offline.run("snapshot", *brief).stdout
    assert 'fabtop_rule_undecided{rule="socket-slow"} 1' in offline.run("export", *brief).stdout
