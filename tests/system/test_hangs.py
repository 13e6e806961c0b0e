"""A source that hangs in a real kernel: a FUSE mount whose server never answers."""

import os
import re

import pytest

import dialogs
from lab import DAY, Fabtop, Nodes, wait_for
from machine import verdicts

QUICK = "mount_slow_after = 0.2\nmount_hung_after = 0.5\n"

pytestmark = [pytest.mark.namespaces, pytest.mark.root,
              pytest.mark.skipif(not os.access("/dev/fuse", os.W_OK), reason="this machine has no FUSE")]


def hang(node, folder, kind="fuse", source="dead"):
    node.setup += ["exec 9<>/dev/fuse", f"mount -n -i -t {kind} -o fd=9,rootmode=40000,user_id=0,group_id=0,"
                                        f"allow_other {source} {folder}"]


def test_a_dead_mount_is_named_and_nothing_piles_up(own):
    nodes = own(Nodes(1, cores=1, start=False))
    node = nodes["node01"]
    hang(node, "/mnt")
    node.hardware.set_dimm_errors(uncorrected=1)
    nodes.start()
    fabtop = own(Fabtop(nodes=nodes, config=QUICK))
    for _ in range(3):
        state = fabtop.snapshot()
        assert verdicts(state) == [("memory-errors", "critical"), ("mount", "critical")]
        assert "/mnt is hung" in [finding["message"] for finding in state["findings"]]
        assert state["nodes"][0]["reach"] == "ok" and state["nodes"][0]["sockets"]
    wait_for(lambda: len(node.programs()) <= 1, lambda: f"workers to end: {node.processes()}")

    login = node.login("carol", idle_seconds=22 * DAY)
    console = fabtop.console("-d", 0.2, columns=200)
    console.wait_for("/mnt is hung")
    dialogs.show(console, 5)
    console.wait_for(re.compile(f"{login.tty}.*stale"))
    console.keys("K")
    dialogs.confirm(console)
    wait_for(lambda: not login.alive(), "the login to end")


def test_a_server_that_fails_for_all_is_one_finding_and_drains_nothing(own):
    nodes = own(Nodes(3, cores=1, start=False))
    for node in nodes:
        hang(node, "/mnt", "fuse.glusterfs", "filer:/scratch")
    nodes.start()
    [finding] = own(Fabtop(nodes=nodes, config=QUICK)).snapshot()["findings"]
    assert (finding["where"], finding["message"]) == ("server filer", "/mnt is hung for 3 nodes")
    assert finding["shared_cause"] and "Drain nothing" in finding["next_step"]


def test_a_login_that_hangs_on_its_home_is_named_and_not_repeated(own):
    nodes = own(Nodes(1, cores=1, start=False))
    node = nodes["node01"]
    hang(node, node.home())
    nodes.start()
    fabtop = own(Fabtop(nodes=nodes, config="ssh_timeout = 1\n"))
    [finding] = fabtop.snapshot()["findings"]
    assert finding["message"] == "SSH answers, but the login hangs" and "home folder" in finding["next_step"]
    assert node.log().count("Accepted publickey") == 1
    left = len(node.processes())
    recorder = fabtop.start("record", "run.ftr")
    wait_for(lambda: len(node.processes()) > left, node.log)
    recorder.terminate()
    wait_for(lambda: len(node.processes()) <= left, lambda: f"the second login to end: {node.processes()}")
