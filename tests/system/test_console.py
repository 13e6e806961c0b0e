"""The live console through tmux: actions, the selection, pasted text, and rewinding."""

import contextlib
import re
import signal

import pytest

from dialogs import choose, edit, show
from lab import DAY, wait_for

LAB = dict(hosts=12, fabric=False, login_nodes=["login1"])


@pytest.fixture
def log_in(lab, own):
    return lambda user, **options: own(contextlib.closing(lab.nodes["login1"].login(user, **options)))


def open_view(fabtop, key, *arguments, ready="node12"):
    console = fabtop.console("-d", "0.2", *arguments)
    console.wait_for(re.compile(r"fabtop  lab(?s:.*)Nodes \d+ up"))
    console.wait_until_gone("Starting")
    show(console, key)
    console.wait_for(ready)
    return console


def select(console, text):
    """Filters down to one row."""
    console.type(f"/\x15{text}\r")
    console.wait_for(re.compile(rf" 1 of \d+ .*Filter: {re.escape(text)}"))


def act(console, key, question="Do it?"):
    console.keys(key)
    return console.wait_for(question)


def test_drain_and_resume(lab, fabtop):
    console = open_view(fabtop, "3", "--no-nodes")
    select(console, "node03")
    assert re.search(r"scontrol update \S*node03", act(console, "D"))
    console.keys("Enter")
    console.wait_for("Press y to do it")
    assert lab.slurm.state("node03") == "idle"

    edit(console, "fan noise; $(reboot)")
    console.wait_for(re.compile(r"Will run(?s:.*)fan noise"))
    console.wait_for("y Do it")
    act(console, "y", "Finished: 1 of 1 succeeded")
    assert lab.slurm.state("node03").startswith("drain")
    assert "fan noise; $(reboot)" in lab.slurm.reason("node03")
    assert lab.slurm.state("node04") == "idle"

    console.keys("Escape")
    console.wait_for(re.compile(r"▶ node03 .*drained"))
    act(console, "R")
    act(console, "y", "Finished: 1 of 1 succeeded")
    assert lab.slurm.state("node03").startswith("idle")
    console.keys("8")
    console.wait_for(re.compile(r"action .*node03"))


def test_many_nodes_need_their_number(lab, fabtop):
    console = open_view(fabtop, "3", "--no-nodes")
    console.type("/node[01-11]\r")
    console.wait_for("11 of 13")
    act(console, "A", "11 tagged")
    act(console, "c", "Copied: node[01-11]")
    assert "node[01-11] (11 nodes)" in act(console, "D", "Type the number of targets, 11")
    console.type("1")
    console.wait_for("then y: 1")
    act(console, "y", "Type the number 11 first")
    console.type("11\r")
    assert "then y: 11  Now press y" in console.wait_for("Press y to do it")
    assert lab.slurm.state("node01") == "idle"
    act(console, "y", "Finished: 11 of 11 succeeded")
    assert [name for name in lab.names if lab.slurm.state(name).startswith("drain")] == lab.names[:11]
    lab.slurm.resume("node[01-11]")


def test_plans_that_are_put_away_still_report_a_partial_failure(fabtop):
    script = fabtop.space.write("cycle", f"""until [ -e {fabtop.dir}/go ]; do sleep 0.05; done
        [ "$1" != node02 ] || {{ echo no BMC; exit 3; }}""")
    fabtop.config.write_text(f"[action cycle]\ntitle = Power cycle\ncommand = /bin/sh {script} {{node}}\n")
    console = open_view(fabtop, "3", "--no-nodes")
    console.type("/node[01-02]\r")
    console.wait_for("2 of 13")
    act(console, "A", "2 tagged")
    choose(console, "Power cycle")
    act(console, "y", "2 to go")
    act(console, "Enter", "p Progress")
    act(console, "p", "2 to go")
    act(console, "Enter", "p Progress")
    act(console, "D")
    (fabtop.dir / "go").touch()
    assert "Do it?" in console.wait_for("Power cycle: 1 of 2 succeeded, 1 failed")
    assert "p Progress" not in act(console, "n", "q Quit")

    act(console, "A", "2 tagged")
    choose(console, "Power cycle")
    screen = act(console, "y", "Finished: 1 of 2 succeeded, 1 failed")
    assert re.search(r"FAILED +node02 .*no BMC.*\n.*done +node01", screen)


@pytest.mark.namespaces
def test_a_probe_that_was_put_away_can_be_cancelled(fabtop):
    fabtop.config.write_text("probe_seconds = 600\n")
    console = open_view(fabtop, "3", "-w", "node12")
    choose(console, "Probe: measure CPU jitter")
    act(console, "y", "Enter Hide")
    act(console, "Enter", "p Progress")
    act(console, "p", "n Cancel")
    assert re.search("node12 .*cancelled", act(console, "n", "Finished: 0 of 1 succeeded"))


@pytest.mark.namespaces
def test_ends_one_aged_login(fabtop, log_in):
    live, old = log_in("carol"), log_in("carol", idle_seconds=22 * DAY)
    console = open_view(fabtop, "5", "-w", "login1", ready=re.compile(rf"{old.tty} .*22d +stale"))
    select(console, "idle>2d")
    assert old.tty in act(console, "K")
    act(console, "y", "Finished: 1 of 1 succeeded")
    wait_for(lambda: not old.alive(), "the old login to end")
    assert live.answers()


@pytest.mark.namespaces
def test_tags_every_stale_login(fabtop, log_in):
    live = log_in("alice")
    old = [log_in(user, idle_seconds=3 * DAY) for user in ("bob", "dave")]
    console = open_view(fabtop, "5", "-w", "login1", ready=lambda screen: len(re.findall(r"3d +stale", screen)) == 2)
    act(console, "S", "2 tagged")
    act(console, "K")
    act(console, "y", "Finished: 2 of 2 succeeded")
    wait_for(lambda: not any(login.alive() for login in old), "the old logins to end")
    assert live.answers()


@pytest.mark.namespaces
def test_a_login_that_ends_hands_k_to_no_other(fabtop, log_in):
    first, second = log_in("alice"), log_in("bob")
    console = open_view(fabtop, "5", "-w", "login1", ready=f" {second.pid} ")
    console.keys("End")
    console.wait_for(re.compile(rf"▶.* {second.pid} "))
    console.keys("Home")
    console.wait_for(re.compile(rf"▶.* {first.pid} "))
    first.close()
    console.wait_for("The selected login has gone")
    assert "Do it?" not in act(console, "K", "so nothing was done")
    assert second.answers()


@pytest.mark.parametrize("bracketed", [True, False])
def test_pasted_text_presses_no_key(lab, fabtop, bracketed):
    console = open_view(fabtop, "3", "--no-nodes")
    select(console, "node05")
    paste = console.paste if bracketed else console.type
    paste("bad 5 Dy\rq")
    assert "[3 Nodes]" in console.wait_for("Pasted text was ignored")

    # What follows a paste closely is taken for its tail, and prolongs it. Down is no text, and clears the notice.
    def asks():
        console.keys("Down")
        console.wait_until_gone("Pasted text was ignored")
        return "Do it?" in act(console, "D", re.compile(r"Do it\?|Pasted text was ignored"))

    wait_for(asks, "the dialog, once the paste is over", interval=0.2)
    paste("yes\r")
    assert "Do it?" in console.wait_for("Pasted text was ignored")
    assert lab.slurm.state("node05") == "idle"


def test_a_paused_screen_takes_no_action_and_sampling_goes_on(lab, fabtop):
    console = open_view(fabtop, "3", "--no-nodes")
    select(console, "node06")
    act(console, "z", "PAUSED")
    act(console, "D", "Actions are off while the screen is paused")
    lab.slurm.drain("node06", "by hand")
    console.wait_for(re.compile(r"PAUSED [1-9]s ago"))
    assert " idle " in console.line("▶ node06")
    console.keys("[")
    console.wait_for(re.compile("Event|no earlier event"))
    console.keys("z")
    console.wait_until_gone("PAUSED")
    lab.slurm.resume("node06")


def test_a_missing_source_is_named_with_its_fix(offline):
    console = offline.console("--scheduler", "auto", "--fabric-via", "false", env={"PATH": "/nowhere"})
    console.wait_for(re.compile(r"scheduler off: .* is on PATH\. Add its.*\[1 Problems\]", re.S))
    console.wait_for("fabric failed: ")
    console.wait_for("a source is not working")
    assert "healthy" not in console.screen()
    assert "scheduler off" not in act(console, "3", "REACH")


def test_read_only(fabtop):
    console = open_view(fabtop, "3", "--read-only", "--no-nodes")
    select(console, "node01")
    assert "D Down" not in console.wait_for("q Quit")
    act(console, "D", "fabtop is read-only")


def test_cores_come_with_the_detail_and_ssh_returns(lab, fabtop):
    console = open_view(fabtop, "3", "--record", "run.ftr", "-w", "node[02,12]")
    assert "REC run.ftr" in console.screen()
    select(console, "node02")
    act(console, "Enter", "Each CPU's MHz and load")
    console.keys("s")
    console.wait_for(re.compile(r"[$#] *$", re.M))
    size = (fabtop.dir / "run.ftr").stat().st_size
    console.type("echo $((6 * 7))x\r")
    console.wait_for("42x")
    wait_for(lambda: (fabtop.dir / "run.ftr").stat().st_size > size, "samples while ssh runs")
    console.type("exit\r")
    console.wait_for("Node node02")
    console.keys("q")
    assert console.wait_for_exit() == 0


def test_a_silent_node_is_out_of_date(lab, fabtop):
    console = open_view(fabtop, "3", "-w", "node[09,12]")
    console.wait_for(re.compile(r"node09 .* ok .* 2501"))
    lab.nodes["node09"].signal(signal.SIGSTOP, "sshd")
    try:
        console.wait_for(re.compile(r"node09 .*~2501"))
    finally:
        lab.nodes["node09"].signal(signal.SIGCONT, "sshd")
