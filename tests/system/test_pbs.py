"""Torque and OpenPBS, through the stand-in in tests/standins/pbs.py; and a site's own actions."""

import json
import re

import pytest

from dialogs import by_name, choose, confirm, edit, enter, open_nodes, select, show, tag
from lab import Terminal, wait_for
from standins import PbsStandIn

both = pytest.mark.parametrize("flavour", ["torque", "pbs"])
OPEN = {"enabled": "True", "started": "True"}
THEIRS = "R&D <ticket 4711>: swap the DIMM in slot A2"


def cluster(runner, flavour):
    note = "note" if flavour == "torque" else "comment"
    nodes = {"n1.test": {"state": "job-exclusive"}, "n2.test": {"state": "offline", note: THEIRS},
             "n3.test": {"state": "free"}, "n4.test": {"state": "down"}}
    job = {"Job_Name": "a<b&c", "Job_Owner": "alice@login", "resources_used": {"walltime": "04:50:00"},
           "job_state": "R", "queue": "work", "exec_host": "n1/0-7" if flavour == "torque" else "n1/0*8",
           "Resource_List": {"walltime": "05:00:00"}}
    queues = {"work": {"queue_type": "Execution", **OPEN}, "zroute": {"queue_type": "Route", **OPEN}}
    return PbsStandIn(runner, flavour, nodes, {"12.head": job, "13.head": {"job_state": "Q"}}, queues)


def open_console(runner):
    return open_nodes(runner, "--scheduler", "auto", "-w", "n[1-4]", "--no-nodes", wait_for="#12 (alice)")


@both
def test_it_is_detected_and_read(offline, flavour):
    cluster(offline, flavour)
    state = offline.snapshot("--scheduler", "auto", "-w", "n[1-4]", "--no-nodes")
    assert state["scheduler"] == flavour
    assert [node["scheduler"]["state"] for node in state["nodes"]] == ["busy", "drained", "idle", "down"]
    assert state["nodes"][1]["scheduler"]["reason"] == THEIRS
    [job] = state["jobs"]
    assert (job["id"], job["user"], job["name"], job["nodes"]) == ("12", "alice", "a<b&c", ["n1"])
    assert {(finding["rule"], finding["where"]) for finding in state["findings"]} == {
        ("walltime", "job 12"), ("queue-limit", "queue work")}


@both
def test_nonsense_gives_a_message_and_keeps_the_nodes(offline, flavour):
    standin = cluster(offline, flavour)
    offline.config.write_text("scheduler_nodes_interval = 0.3\n")
    console = open_nodes(offline, "--scheduler", flavour, wait_for="n3.test")
    standin.change(garble=True)
    assert "n3.test" in console.wait_for("cannot use the output of pbsnodes")


def test_endless_output_is_refused_and_keeps_the_nodes(offline):
    cluster(offline, "torque")
    offline.config.write_text("scheduler_nodes_interval = 0.3\n")
    console = open_nodes(offline, "--scheduler", "torque", wait_for="n3.test")
    offline.space.write("pbs/endless", "#!/bin/sh\nexec cat /dev/zero\n", 0o755).replace(offline.dir / "pbs/pbsnodes")
    assert "n3.test" in console.wait_for("pbsnodes: stopped for writing too much")


def test_a_node_whose_record_cannot_be_read_is_out_of_date_in_full(offline):
    standin = cluster(offline, "torque")
    offline.config.write_text("scheduler_nodes_interval = 0.3\n")
    offline.start("record", "run.ftr", "-d", 0.1, "--scheduler", "torque")

    def seen(name):
        done = offline.run("snapshot", "--json", "--from", "run.ftr", check=False)
        return done.stdout and by_name(json.loads(done.stdout)["nodes"]).get(name, {}).get("scheduler") or {}

    wait_for(lambda: seen("n2.test").get("reason") == THEIRS)
    standin.change(nodes={**standin.state()["nodes"], "n2.test": {"state": ""}})
    wait_for(lambda: seen("n2.test")["state"] == "unknown")
    assert (seen("n2.test")["reason"], seen("n2.test")["native_state"]) == (None, None)


def test_a_probe_is_refused_on_a_node_whose_record_cannot_be_read(offline):
    PbsStandIn(offline, "torque", {"n1": {"state": "free"}, "n2": {"state": ""}})
    done = offline.run("probe", "jitter", "-w", "n[1-2]", "--scheduler", "torque", check=False)
    assert "jobs run or may run on n2," in done.stderr


@both
def test_their_note_outlives_our_drain_and_resume(offline, flavour):
    standin = cluster(offline, flavour)
    console = open_console(offline)
    select(console, "n2")
    console.keys("D")
    edit(console, "a very long account of a cable that will not fit")
    confirm(console)
    console.wait_for("fabtop: a very")
    console.keys("R")
    console.wait_for("Someone else drained n2")
    confirm(console)
    if flavour == "torque":
        ours = "a very long account of a cable that will not fit"
        assert standin.calls() == [["pbsnodes", "-o", "-N", f"{THEIRS}; fabtop: {ours} (by ann)", "n2.test"],
                                   ["pbsnodes", "-c", "-N", THEIRS, "n2.test"]]
    else:
        assert standin.calls() == [["pbsnodes", "-o", "-C", f"{THEIRS}; fabtop: a very long accou (by ann)", "n2.test"],
                                   ["pbsnodes", "-r", "-C", THEIRS, "n2.test"]]


@both
def test_a_partial_failure_is_shown_as_one(offline, flavour):
    standin = cluster(offline, flavour)
    earlier = {"state": "offline", "note": "fabtop: old (by ann)", "comment": "fabtop: old (by ann)"}
    standin.change(refused=["n2.test", "n3.test"], nodes={**standin.state()["nodes"], "n2.test": earlier})
    console = open_console(offline)
    tag(console, 4)
    console.keys("D")
    screen = confirm(console)
    assert "2 of 4 succeeded, 2 failed" in screen and re.search(r"FAILED +n3", screen)


@both
def test_walltime_limits_and_hard_down(offline, flavour):
    standin = cluster(offline, flavour)
    console = open_console(offline)
    show(console, 6)
    choose(console, "Change the job's walltime")
    enter(console, "5:00", then="5 minutes would end the job at once")
    enter(console, "6h")
    confirm(console)
    console.keys("Right")
    choose(console, "Set the queue's walltime limits")
    enter(console, "30d", then="Minimum walltime:")
    enter(console, "60")
    console.wait_for("The maximum becomes 30 days. The minimum becomes 1 minute.")
    confirm(console)
    show(console, 3)
    choose(console, "Hard down")
    confirm(console, 1)
    assert [call for call in standin.calls() if call[0] != "pbsnodes"] == [
        ["qalter", "-l", "walltime=06:00:00", "12.head"],
        ["qmgr", "-c", "set queue work resources_max.walltime = 720:00:00"],
        ["qmgr", "-c", "set queue work resources_min.walltime = 00:01:00"], ["qdel", "12.head"]]
    assert "offline" in standin.state()["nodes"]["n1.test"]["state"]


def running_on(node):
    return {"job_state": "R", "Job_Owner": "alice@login", "exec_host": f"{node}/0"}


@both
def test_a_hard_down_kills_jobs_only_on_nodes_that_are_seen_offline(offline, flavour):
    standin = cluster(offline, flavour)
    standin.change(refused=["n1.test"], jobs={"12.head": running_on("n1"), "14.head": running_on("n3")})
    console = open_console(offline)
    tag(console, 3)
    choose(console, "Hard down")
    screen = confirm(console, 3)
    assert list(standin.state()["jobs"]) == ["12.head"]
    assert "2 of 3 succeeded, 1 failed" in screen
    assert re.search(r"FAILED n1.*no job was deleted for it done", " ".join(screen.replace("│", " ").split()))


def test_a_hard_down_spares_a_job_that_has_moved_and_tells_of_a_new_one(offline):
    standin = cluster(offline, "torque")
    standin.change(jobs={"12.head": running_on("n1"), "14.head": running_on("n1"), "15.head": running_on("n1")})
    console = open_console(offline)
    choose(console, "Hard down")
    standin.change(jobs={"12.head": running_on("n3"), "14.head": running_on("n1"), "16.head": running_on("n1")})
    screen = confirm(console, 1)
    assert [call for call in standin.calls() if call[0] == "qdel"] == [["qdel", "14.head"]]
    assert "1 failed" in screen and "it has jobs that" in screen


def test_a_hard_down_does_not_take_an_unreadable_job_for_one_that_has_ended(offline):
    standin = cluster(offline, "torque")
    standin.change(jobs={"12.head": running_on("n1"), "14.head": running_on("n1")})
    console = open_console(offline)
    choose(console, "Hard down")
    standin.change(jobs={"12.head": {**running_on("n1"), "exec_host": "n 1;"}, "14.head": running_on("n1")})
    screen = confirm(console, 1)
    assert [call for call in standin.calls() if call[0] == "qdel"] == [["qdel", "14.head"]]
    assert "1 failed" in screen and "may still run" in screen


def test_a_hard_down_that_cannot_work_kills_nothing_and_says_so(offline):
    standin = cluster(offline, "pbs")
    standin.change(refused=["n1.test"])
    console = open_console(offline)
    choose(console, "Hard down")
    assert "1 failed" in confirm(console, 1) and "12.head" in standin.state()["jobs"]

    select(console, "n3")
    choose(console, "Hard down")
    standin.change(nodes={**standin.state()["nodes"], "n3.test": {"state": "free", "jobs": ["14.head"]}})
    screen = confirm(console, 1)
    assert "1 failed" in screen and "it has jobs that" in screen


def test_many_jobs_near_their_limit_are_one_finding(offline):
    jobs = {f"{number}.head": {"job_state": "R", "Job_Owner": "alice@login", "exec_host": "n1/0",
                               "resources_used": {"walltime": "04:50:00" if number else "00:01:00"},
                               "Resource_List": {"walltime": "05:00:00"}} for number in range(41)}
    PbsStandIn(offline, "pbs", {"n1": {"state": "job-busy"}}, jobs)
    state = offline.snapshot("--scheduler", "pbs", "--no-nodes")
    [finding] = state["findings"]
    assert (finding["rule"], finding["severity"], finding["where"]) == ("walltime", "watch", "40 jobs")
    assert [job["id"] for job in state["jobs"] if job["severity"] != "watch"] == ["0"]


def test_anonymizing_leaves_no_name_in_the_events_of_actions(offline):
    standin = cluster(offline, "torque")
    standin.change(refused=["n2.test"], queues={"hushq": {"queue_type": "Execution"}})
    offline.config.write_text("[action zap]\ncommand = echo {node} bmcpass\n")
    console = open_nodes(offline, "--scheduler", "torque", "-w", "n[1-4]", "--no-nodes", "--record", "run.ftr",
                         wait_for="#12 (alice)")
    tag(console, 2)
    console.keys("D")
    confirm(console)
    choose(console, "zap")
    confirm(console)
    show(console, 6)
    for keys, title in ((), "Change the job's walltime"), (["Right"], "Set the queue's walltime limits"):
        console.keys("Home", *keys)
        choose(console, title)
        enter(console, "9h", then="Minimum walltime:" if keys else "y Do it")
        if keys:
            enter(console, "1m")
        confirm(console)
    wait_for(lambda: "its maximum: 9 hours" in offline.run("snapshot", "--json", "--from", "run.ftr").stdout)
    console.keys("q")
    console.wait_for_exit()
    offline.run("cut", "run.ftr", "anon.ftr", "--anonymize")
    dump = offline.program.parent.parent / "tests/tool_dump"
    plain, hidden = (offline.space.run([dump, offline.dir / name]).stdout for name in ("run.ftr", "anon.ftr"))
    assert "now draining" in hidden and "its walltime is 9 hours" in hidden
    for secret in "n1", "n2", "ann", "alice", "ticket", "hushq", "zap", "bmcpass", "head":
        assert re.search(rf"\b{secret}\b", plain) and not re.search(rf"\b{secret}\b", hidden), secret


@pytest.mark.parametrize("others", ["", "job_array"])
def test_torque_refuses_and_allows_interactive_jobs(offline, others):
    standin = cluster(offline, "torque")
    before = {"work": {"disallowed_types": others} if others else {}}
    standin.change(queues=before)
    console = open_console(offline)
    show(console, 6)
    console.keys("Right")
    choose(console, "Refuse interactive jobs")
    confirm(console)
    assert set(standin.state()["queues"]["work"]["disallowed_types"].split(",")) == {"interactive", others} - {""}
    console.wait_for(re.compile(r"work .* (no|refused)\b *$", re.MULTILINE))
    choose(console, "Allow interactive jobs")
    confirm(console)
    assert standin.state()["queues"] == before


def test_the_values_of_a_production_torque(offline, real_data):
    """The capture is of `pbsnodes -a`; the stand-in prints the same attributes as XML."""
    nodes = {}
    for block in (real_data / "schedulers/torque-pbsnodes-a.txt").read_text().strip().split("\n\n"):
        name, *lines = block.splitlines()
        nodes[name] = dict(line.strip().split(" = ", 1) for line in lines if " = " in line)
    PbsStandIn(offline, "torque", nodes)
    seen = by_name(offline.snapshot("--scheduler", "torque", "--no-nodes")["nodes"])
    meanings = {"free": {"idle", "busy"}, "job-exclusive": {"busy"}, "offline": {"drained", "draining"},
                "down": {"down"}, "down,offline": {"down"}}
    assert len(nodes) == 829
    assert all(seen[name]["scheduler"]["state"] in meanings[node["state"]] for name, node in nodes.items())


def test_with_no_scheduler_d_uses_the_site_action_or_says_there_is_none(offline):
    offline.config.write_text("[action drain]\ntitle = Power off\ncommand = touch {node}.off\n")
    console = open_nodes(offline, "-w", "n[1-2]", "--no-nodes", wait_for="n2")
    console.keys("R")
    console.wait_for("there is no scheduler")
    console.keys("D")
    assert "Power off" in console.wait_for("touch n1.off")
    confirm(console)
    assert [path.name for path in offline.dir.glob("*.off")] == ["n1.off"]


@pytest.mark.namespaces
def test_the_system_config_forces_read_only(offline, own):
    offline.space.write("etc/fabtop.conf", "read_only = yes\n")
    offline.config.write_text("read_only = no\n[action drain]\ncommand = touch {node}.off\n")
    own_etc = ["unshare", "--mount", "--map-root-user", "sh", "-c", 'mount --bind etc /etc && exec "$@"', "sh"]
    console = own(Terminal([*own_etc, *offline.argv("-w", "n1", "--no-nodes")], offline.env, cwd=offline.dir))
    console.wait_for("Nodes")
    show(console, 3)
    console.keys("D")
    console.wait_for("Actions are off")


def drain_and_resume(console, standin, name):
    """Returns the nodes as they were in between."""
    select(console, name)
    console.keys("D")
    edit(console, "Lüfter")
    assert "1 of 1 succeeded" in confirm(console)
    between = standin.state()["nodes"]
    console.wait_for("fabtop: Lufter")
    console.keys("R")
    assert "1 of 1 succeeded" in confirm(console)
    return between


def test_openpbs_is_changed_by_vnode(offline):
    def vnode(host, state="free", **more):
        return {"Mom": host, "Port": 15002, "state": state, "resources_available": {"host": host}, **more}

    nodes = {"n1": vnode("n1"), "n1[0]": vnode("n1", "offline", comment="bad GPU"), "n1[1]": vnode("n1", "Stale"),
             "n1[2]": vnode("n1", comment="loan"), "n2": vnode("n2", Port=15012), "n3": vnode("n3", Mom="n3.test")}
    standin = PbsStandIn(offline, "pbs", nodes)
    console = open_nodes(offline, "--scheduler", "pbs", "--no-nodes", wait_for="n3")
    for host, taken in ("n1", {"n1", "n1[2]"}), ("n2", {"n2"}), ("n3", {"n3"}):
        between = drain_and_resume(console, standin, host)
        assert {name for name in nodes if between[name] != nodes[name]} == taken
        assert all(between[name]["state"] == "offline" for name in taken)
        assert standin.state()["nodes"] == nodes


def test_the_servers_own_comment_is_not_written_back(offline):
    standin = PbsStandIn(offline, "pbs", {"n1": {"state": "down", "comment": "node down: communication closed"}})
    console = open_nodes(offline, "--scheduler", "pbs", "--no-nodes", wait_for="n1")
    assert drain_and_resume(console, standin, "n1")["n1"]["comment"] == "fabtop: Lufter (by ann)"
    assert standin.state()["nodes"]["n1"]["comment"] == ""


def test_a_running_subjob_is_not_offered_a_new_walltime(offline):
    PbsStandIn(offline, "pbs", {"n1": {"state": "job-busy"}}, {"4[2].head": running_on("n1")})
    console = open_nodes(offline, "--scheduler", "pbs", "--no-nodes", wait_for="4[2]")
    show(console, 6)
    console.keys("a")
    assert "Change the job's walltime" not in console.wait_for(re.compile("┌ Actions|[Nn]o action"))


def test_torques_refusal_is_told_although_it_exits_with_0(offline):
    cluster(offline, "torque").change(refused=["n1.test"])
    console = open_console(offline)
    console.keys("D")
    assert "Unauthorized" in confirm(console)


@both
def test_the_jobs_of_a_dead_node_can_be_purged(offline, flavour):
    standin = cluster(offline, flavour)
    standin.change(jobs={"12.head": running_on("n4")})
    console = open_console(offline)
    select(console, "n4")
    choose(console, "Hard down")
    assert "purge" in confirm(console, 1) and standin.state()["jobs"]
    choose(console, "Purge the jobs")
    console.wait_for("The server forgets the jobs")
    assert "1 of 1 succeeded" in confirm(console, 1)
    assert standin.calls()[-1] == ["qdel", *{"torque": ["-p"], "pbs": ["-W", "force"]}[flavour], "12.head"]


@both
def test_a_queue_is_stopped_and_started(offline, flavour):
    standin = cluster(offline, flavour)
    console = open_console(offline)
    show(console, 6)
    console.keys("Right")
    for title, shown, started in ("Stop the queue", "stopped", "False"), ("Start the queue", "open", "True"):
        choose(console, title)
        assert "1 of 1 succeeded" in confirm(console)
        console.wait_for(re.compile(f"work .*{shown}"))
        assert standin.state()["queues"]["work"]["started"] == started


def test_the_dialog_counts_hidden_tags_and_an_action_clears_them(offline):
    cluster(offline, "torque")
    console = open_console(offline)
    tag(console, 3)
    console.type("/n3\r")
    console.wait_for(re.compile(r"1 of 4 nodes(?s:.*)\? Help"))
    console.keys("D")
    console.wait_for("The filter hides 2 of the tagged rows")
    confirm(console)
    console.wait_until_gone("tagged")
