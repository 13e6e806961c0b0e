"""The audit trail in syslog, through a /dev/log of the test's own in a private mount namespace."""

import re
import socket

import pytest

from dialogs import OPERATOR, audit_records, confirm, show, tag
from lab import Terminal, wait_for
from lab.users import IS_ROOT

pytestmark = pytest.mark.namespaces
OWN_DEV = """for name in null urandom tty; do touch dev/$name; mount -n --bind /dev/$name dev/$name; done
mount -n --rbind dev /dev; exec "$@" """


@pytest.fixture
def log(offline, own):
    (offline.dir / "dev").mkdir()
    listener = own(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    listener.bind(str(offline.dir / "dev/log"))
    listener.settimeout(30)
    return listener


def drain_two_nodes(runner, own):
    runner.config.write_text("[action drain]\ncommand = sh -c 'echo %s%n; test $0 = n1' {node}\n")
    argv = ["unshare", "--mount", *([] if IS_ROOT else ["--map-root-user"]), "sh", "-ec", OWN_DEV, "sh",
            *runner.argv("-d", 0.2, "-w", "n[1-2]", "--no-nodes")]
    console = own(Terminal(argv, {**runner.env, **OPERATOR}, cwd=runner.dir))
    console.wait_for("Nodes")
    show(console, 3)
    tag(console, 2)
    console.keys("D")
    assert "1 of 2 succeeded" in confirm(console)
    return console


def test_the_attempt_and_each_outcome_arrive_as_user_notice(offline, own, log):
    drain_two_nodes(offline, own)
    lines = [re.fullmatch(r"<13>\w{3} [ \d]\d \d\d:\d\d:\d\d fabtop\[\d+\]: (.*)", log.recv(65536).decode())[1]
             for _ in range(3)]
    assert lines[0] == "ann: drain n[1-2]: attempt: sh -c 'echo %s%n; test $0 = n1' n1 (and more)"
    assert sorted(lines[1:]) == ["ann: drain n1: done: exit status 0: %s%n",
                                 "ann: drain n2: failed: sh: exit status 1: %s%n"]


def fill(address):
    """A sender's own buffer may run out before the listener's queue does, so a fresh one has the last word."""
    for _ in range(1000):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
            try:
                sender.sendto(b"filler", address)
            except BlockingIOError:
                return
    pytest.skip("this machine's queue of datagrams is too long to fill")


def test_a_daemon_that_does_not_read_holds_up_neither_the_action_nor_the_file_nor_quitting(offline, own, log):
    fill(log.getsockname())
    console = drain_two_nodes(offline, own)
    wait_for(lambda: [record["stage"] for record in audit_records(offline)] == ["attempt", "outcome", "outcome"])
    console.keys("q")
    assert console.wait_for_exit() == 0
