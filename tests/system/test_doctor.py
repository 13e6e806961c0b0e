"""`fabtop doctor`: each check passes on a healthy lab, and each failure comes with its fix."""

import re

import pytest

from lab import Fabric, Fabtop, Nodes
from standins import PbsStandIn

LAB = dict(hosts=3)


def doctor(fabtop, *arguments, **options):
    """The exit status, and {subject: [(verdict, text with its further lines)]}."""
    done = fabtop.run("doctor", "-d", 0.2, *arguments, check=False, **options)
    checks = {}
    for verdict, subject, text in re.findall(r"^(ok  |skip|WARN|FAIL)  (.{14})  (.*(?:\n .*)*)", done.stdout, re.M):
        checks.setdefault(subject.strip(), []).append((verdict.strip(), " ".join(text.split())))
    return done.returncode, checks


def test_a_healthy_cluster(fabtop):
    status, checks = doctor(fabtop)
    assert status == 0, checks
    assert checks["umad access"] == [("ok", "swept 14 ports of 7 devices")]
    assert checks["Subnet manager"][0][0] == "ok" and "node01" in checks["Subnet manager"][0][1]
    assert checks["SSH"] == [("ok", "agents answer on 3 nodes")]
    assert checks["Scheduler"] == [("ok", "slurm answers, with 3 watched nodes and 0 jobs")]
    assert checks["State folder"] == [("ok", str(fabtop.state_dir))]


def test_what_is_left_out_is_skipped_and_not_passed(offline):
    status, checks = doctor(offline)
    assert status == 0
    assert {subject for subject, lines in checks.items() if lines[0][0] == "skip"} == {
        "umad access", "Subnet manager", "SSH", "Scheduler", "Terminal"}


def test_no_helper_no_scheduler_and_no_state_folder(offline):
    offline.config.write_text(f"state_dir = {offline.config}/state\n")
    status, checks = doctor(offline, "--fabric-via", "false", "--scheduler", "slurm", env={"PATH": "/nonexistent"})
    assert status == 1
    for subject in "umad access", "Scheduler", "State folder":
        [(verdict, text)] = checks[subject]
        assert verdict == "FAIL" and "Fix: " in text
    assert checks["Subnet manager"][0][0] == "skip"


@pytest.mark.parametrize("name, verdict, cause", [("audit.log", "FAIL", "audit.log: Is a directory"),
                                                  ("history", "WARN", "the error history could not be")])
def test_a_file_in_the_state_folder_that_cannot_be_used(fabtop, name, verdict, cause):
    (fabtop.state_dir / name).mkdir(parents=True)
    [(seen, text)] = doctor(fabtop, "--no-nodes")[1]["State folder"]
    assert seen == verdict and cause in text and "Fix: " in text


def test_a_scheduler_that_knows_none_of_the_nodes(offline):
    PbsStandIn(offline, "torque", {"n1": {"state": "free"}})
    [(verdict, text)] = doctor(offline, "--scheduler", "torque", "-w", "n01", "--no-nodes")[1]["Scheduler"]
    assert verdict == "WARN" and "knows none of the watched nodes" in text


def test_a_fault_on_this_host_is_not_blamed_on_the_nodes(offline):
    broken = offline.space.write("ssh_config", "HostName 127.0.0.1\nNoSuchOption yes\n")
    status, checks = doctor(offline, "-w", "n[1-2]", "-F", broken)
    [(verdict, text)] = checks["SSH"]
    assert (status, verdict) == (1, "FAIL") and re.match("ssh does not work on this host.*Fix: .*ssh_config", text)


@pytest.mark.parametrize("samples", [1, 2])
def test_it_says_that_dialling_has_stopped(own, samples):
    """The first sample is taken as soon as the last node has refused, and must have the verdict already."""
    nodes = own(Nodes(3, cores=1))
    nodes.known_hosts.write_text("")
    first, second = doctor(own(Fabtop(nodes=nodes)), "-n", samples)[1]["SSH"]
    assert "host key not trusted" in first[1] and "dialling has stopped" in second[1]


def test_lines_fit_a_small_terminal(offline):
    lines = offline.run("doctor", "-d", 0.05, "--fabric-via", "false", check=False).stdout.splitlines()
    assert len(lines) > 8 and max(map(len, lines)) < 80


def test_no_subnet_manager(own):
    fabric = own(Fabric(2))
    fabric.stop_opensm()
    status, checks = doctor(own(Fabtop(fabric)))
    assert (status, checks["umad access"][0][0], checks["Subnet manager"][0][0]) == (1, "ok", "FAIL")
    assert "opensm" in checks["Subnet manager"][0][1].lower()


def test_nodes_that_fail_alike_share_a_line(own):
    nodes = own(Nodes(5, cores=1))
    nodes["node02"].break_key()
    nodes["node03"].break_key()
    nodes["node04"].stop()
    nodes.known_hosts.write_text("".join(nodes.known_hosts.read_text().splitlines(True)[:4]))
    status, checks = doctor(own(Fabtop(nodes=nodes)))
    assert status == 1
    assert checks["SSH"][0] == ("ok", "agents answer on 1 node")
    patterns = [r"node04: connection refused.*Fix: Start sshd", r"node05: host key not trusted.*Fix: .*known_hosts",
                r"node\[02-03\]: login refused.*Fix: .*authorized_keys"]
    assert len(checks["SSH"]) == 4
    for (verdict, text), pattern in zip(checks["SSH"][1:], patterns):
        assert verdict == "FAIL" and re.match(pattern, text)


@pytest.mark.parametrize("env, columns, status, expected", [
    ({}, 120, 0, r"ok    Terminal +tmux-256color, 256 colours, UTF-8"),
    ({"LC_ALL": "C"}, 120, 0, r"WARN  Terminal +the locale is not UTF-8.*\n +Fix: "),
    ({}, 70, 0, r"WARN  Terminal +the window is 70x40"),
    ({"TERM": "nonesuch"}, 120, 1, r"FAIL  Terminal +TERM=nonesuch is not in the terminfo database\n +Fix: "),
    ({"TERM": "dumb"}, 120, 1, r"FAIL  Terminal +TERM=dumb cannot move the cursor"),
])
def test_the_terminal(offline, env, columns, status, expected):
    terminal = offline.console("doctor", "-d", 0.05, env=env, columns=columns)
    assert terminal.wait_for_exit() == status
    assert re.search(expected, terminal.screen())
