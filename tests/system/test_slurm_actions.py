"""Keys that change a real Slurm."""

import pytest

from dialogs import audit_records, choose, confirm, edit, enter, open_nodes, select, show, tag
from lab import Fabtop, Slurm, wait_for


@pytest.fixture(scope="module")
def cluster():
    with Slurm(12, lines=["RebootProgram=/bin/true"]) as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.run("scancel", "--partition=batch")
    cluster.run("scontrol", "update", "NodeName=ALL", "State=RESUME", check=False)


@pytest.fixture
def runner(slurm, own):
    return own(Fabtop(slurm=slurm))


def open_console(runner, *arguments):
    console = open_nodes(runner, "-w", "node[01-12],outsider", "--no-nodes", *arguments, wait_for="outside ")
    console.wait_for("node12")
    return console


def test_drain_lets_jobs_finish_and_resume_undoes_it(slurm, runner):
    job = slurm.start_job("node01")
    console = open_console(runner)
    console.wait_for(lambda screen: f" #{job} " in console.line("node01"))
    console.keys("D")
    assert f"1 job affected: #{job} " in console.wait_for("scontrol update NodeName=node01 State=DRAIN")
    console.keys("Enter")
    console.wait_for("Press y to do it")
    edit(console, "\"cable\" $(touch pwned); State=DOWN")
    assert "1 of 1 succeeded" in confirm(console)
    assert slurm.reason("node01") == "fabtop: \"cable\" $(touch pwned); State=DOWN (by ann)"
    assert slurm.state("node01") == "draining" and not (runner.dir / "pwned").exists()

    console.wait_for(lambda _: "draining" in console.line("node01"))
    console.keys("R")
    assert "Someone else" not in console.wait_for("State=UNDRAIN")
    confirm(console)
    assert slurm.state("node01").startswith("allocated")
    console.keys("8")
    console.wait_for("resume node01 by ann: done")
    wait_for(lambda: [(record["action"], record["stage"]) for record in audit_records(runner)] == [
        (action, stage) for action in ("drain", "resume") for stage in ("attempt", "command", "outcome")])


def test_a_reason_set_while_the_dialog_is_open_is_not_lost(slurm, runner):
    console = open_console(runner)
    console.keys("D")
    console.wait_for("Will run")
    slurm.drain("node01", "NHC: disk |\nfull")
    confirm(console)
    assert slurm.reason("node01") == "NHC: disk |\nfull; fabtop: taken out of service (by ann)"

    console.wait_for("NHC: disk")
    console.keys("R")
    console.wait_for("Someone else drained node01: NHC: disk")
    slurm.drain("node01", "on fire")
    assert "its reason has changed" in confirm(console)
    assert slurm.reason("node01") == "on fire"


def test_an_earlier_reason_in_the_same_name_is_not_replaced_unseen(slurm, runner):
    earlier = "fabtop: DIMM ordered (by ann)"
    console = open_console(runner)
    console.keys("D")
    console.wait_for("Will run")
    slurm.drain("node01", earlier)
    assert "look again" in confirm(console) and slurm.reason("node01") == earlier
    console.wait_for("DIMM ordered")
    console.keys("D")
    console.wait_for(f"replaces the earlier reason in your name on node01: {earlier}")
    assert "1 of 1 succeeded" in confirm(console)
    assert any(earlier in warning for record in audit_records(runner) for warning in record.get("warnings", []))


def test_resume_leaves_a_pending_reboot(slurm, runner):
    slurm.start_job("node02")
    slurm.run("scontrol", "reboot", "ASAP", "node02")
    console = open_console(runner)
    select(console, "node02")
    console.keys("R")
    console.wait_for("A reboot stays pending on node02")
    confirm(console)
    assert slurm.state("node02").rstrip("*") == "allocated@"
    slurm.run("scontrol", "cancel_reboot", "node02")


def test_many_nodes_need_their_number_and_outsiders_are_skipped(slurm, runner):
    console = open_console(runner)
    tag(console, 13)
    console.keys("D")
    assert "outside the scheduler: outsider" in console.wait_for("NodeName=node[01-12]")
    console.keys("y")
    console.wait_for("Type the number 12 first")
    assert slurm.run("sinfo", "-hR") == ""
    assert "12 of 12 succeeded" in confirm(console, 12)
    assert slurm.run("sinfo", "-h", "-t", "drain", "-o", "%N").split() == ["node[01-12]"]


def test_names_that_slurm_cannot_take_folded(own):
    names = ["c1-ib", "c2-ib", "n1.test", "n2.test", "n9", "n10"]
    slurm = own(Slurm(names, slurmd=False))
    console = open_nodes(own(Fabtop(slurm=slurm)), "-w", ",".join(names), "--no-nodes", wait_for="idle")
    tag(console, 6)
    console.keys("D")
    assert "6 of 6 succeeded" in confirm(console)
    assert sorted(slurm.run("sinfo", "-hN", "-t", "drain", "-o", "%N").split()) == sorted(names)


def test_hard_down_kills_jobs(slurm, runner):
    job = slurm.start_job("node03")
    console = open_console(runner)
    select(console, "node03")
    choose(console, "Hard down")
    console.wait_for("Type the number of targets, 1")
    confirm(console, 1)
    assert slurm.state("node03").startswith("down")
    assert slurm.run("squeue", "-h", "-t", "running", "-j", job) == ""
    console.wait_for(lambda _: " down " in console.line("▶"))
    console.keys("R")
    console.wait_for("State=RESUME")
    assert "1 of 1 succeeded" in confirm(console)


def test_walltime_and_queue_limits_are_echoed_in_words(slurm, runner):
    job = slurm.start_job("node04", minutes=60)
    console = open_console(runner)
    show(console, 6)
    console.wait_for("running")
    choose(console, "Change the job's walltime")
    enter(console, "5:00")
    console.wait_for("5 minutes, which is shorter")
    edit(console, "+4h")
    console.wait_for("becomes 5 hours")
    confirm(console)
    assert slurm.run("squeue", "-h", "-j", job, "-o", "%l").strip() == "5:00:00"

    console.keys("Right")
    choose(console, "Set the queue's walltime limits")
    enter(console, "720:00:00")
    assert "will not outlive a restart" in console.wait_for("becomes 30 days")
    confirm(console)
    assert slurm.run("sinfo", "-h", "-o", "%l").strip() == "30-00:00:00"


def test_more_time_never_shortens_what_someone_just_gave(slurm, runner):
    job = slurm.start_job("node05", minutes=60)
    console = open_console(runner)
    show(console, 6)
    select(console, job)
    choose(console, "Change the job's walltime")
    enter(console, "+1h")
    console.wait_for("becomes 2 hours")
    slurm.run("scontrol", "update", f"JobId={job}", "TimeLimit=600")
    assert "has meanwhile become 10 hours" in confirm(console)
    assert slurm.run("squeue", "-h", "-j", job, "-o", "%l").strip() == "10:00:00"


def test_a_confirmed_drain_survives_quitting(slurm, runner):
    console = open_console(runner)
    console.keys("D")
    console.wait_for("Will run")
    slurm.pause_controller()
    console.keys("y")
    wait_for(lambda: audit_records(runner))
    console.signal(15)
    wait_for(lambda: console.variable("alternate_on") == "0")
    slurm.continue_controller()
    console.wait_for_exit()
    assert slurm.state("node01").startswith("drained") and audit_records(runner)[-1]["outcome"] == "done"


def test_read_only_and_pasted_text_change_nothing(slurm, runner):
    guarded = open_console(runner, "--read-only")
    guarded.keys("D")
    guarded.wait_for("Actions are off")
    guarded.keys("y")
    pasted = open_console(runner)
    pasted.paste("Dy")
    pasted.wait_for("Pasted text was ignored")
    assert slurm.run("sinfo", "-hR") == "" and not audit_records(runner)


def test_an_audit_log_that_cannot_be_written_is_said_before_acting(runner):
    runner.state_dir.mkdir(parents=True)
    (runner.state_dir / "audit.log").symlink_to(runner.space.write("victim", ""))
    console = open_console(runner)
    console.keys("D")
    console.wait_for("The audit log cannot be written")
    assert "1 of 1 succeeded" in confirm(console)
    assert (runner.dir / "victim").read_text() == ""


def test_a_drain_that_a_reboot_will_end_says_so_before_and_after(slurm, runner):
    slurm.start_job("node01")
    slurm.run("scontrol", "reboot", "nextstate=resume", "node01")
    try:
        console = open_console(runner)
        console.wait_for(lambda _: "@" in console.line("node01") or "reboot" in console.line("node01"))
        console.keys("D")
        console.wait_for("A pending reboot")
        assert "BUT" in confirm(console)
    finally:
        slurm.run("scontrol", "cancel_reboot", "node01")


def test_a_partition_is_stopped_and_started_and_filters_its_nodes(slurm, runner):
    console = open_console(runner)
    console.type("/partition=batch\r")
    console.wait_for("12 of 13 nodes")
    show(console, 6)
    console.keys("Right")
    for title, state in ("Stop the queue", "DOWN"), ("Start the queue", "UP"):
        choose(console, title)
        assert "1 of 1 succeeded" in confirm(console)
        assert f"State={state}" in slurm.run("scontrol", "show", "partition", "batch")
        console.wait_for("stopped" if state == "DOWN" else "open")
