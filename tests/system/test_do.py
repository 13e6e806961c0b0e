"""Actions from scripts, with and without a server; silences; and a snapshot's views."""

import datetime
import json
import signal

import pytest

import dialogs
from dialogs import audit_records
from lab import DAY, wait_for

LAB = dict(hosts=12, nodes=dict(cores=1))
CHECK = "min_locked_memory = 1\n[check fan]\nfile = /sys/fan\nequals = turns\nseverity = critical\n"


@pytest.fixture(autouse=True)
def healthy(lab, fabtop):
    fabtop.config.write_text(CHECK)
    for node in lab.nodes:
        node.hardware.write("sys/fan", "turns")
    yield
    lab.slurm.run("scontrol", "update", "NodeName=ALL", "State=RESUME", check=False)


@pytest.fixture
def served(fabtop):
    """Makes `fabtop.do` go through a server."""
    def start(*options):
        fabtop.source = fabtop.attach
        return fabtop.serve(*options)

    fabtop.source = ["-d", 0.2]
    fabtop.do = lambda *words: fabtop.run("do", *words, *fabtop.source, check=False)
    return start


def outcomes(done):
    return {target["node"] or target["target"]: target["outcome"] for target in json.loads(done.stdout)["targets"]}


def findings(fabtop, *options):
    return fabtop.snapshot(*fabtop.source, "--view", "problems", *options)["findings"]


@pytest.mark.namespaces
@pytest.mark.parametrize("server", [False, True])
def test_drain_a_rack_and_resume_its_healthy_nodes(lab, fabtop, served, server):
    lab.nodes["node05"].hardware.write("sys/fan", "stuck")
    if server:
        served()
    drain = "drain", "node[01-12]", "--reason", "CHG-881"
    planned = fabtop.do(*drain)
    assert planned.returncode == 0 and "scontrol update" in planned.stdout and "--yes --count 12" in planned.stdout
    assert [fabtop.do(*drain, "--yes", *count).returncode for count in ([], ["--count", 11])] == [1, 1]
    assert audit_records(fabtop) == [] and lab.slurm.state("node01") == "idle"
    assert list(outcomes(fabtop.do(*drain, "--yes", "--count", 12, "--json")).values()) == ["done"] * 12
    wait_for(lambda: len(fabtop.snapshot(*fabtop.source, "--view", "nodes", "--filter", "reason~CHG")["nodes"]) == 12)
    resumed = fabtop.do("resume", "--filter", "reason~CHG-881 level=ok", "--yes", "--count", 11)
    assert resumed.returncode == 0 and "11 of 11 done" in resumed.stdout
    assert [name for name in lab.names if lab.slurm.reason(name)] == ["node05"]


def test_what_is_named_wrongly_or_matches_nothing(lab, fabtop, served):
    served()
    lab.slurm.drain("node01", "fan")
    for words, status, said in [
        (["drain", "node01,node99"], 1, "node99"), (["drian", "node01"], 1, "no action 'drian'"),
        (["drain"], 2, "name the targets"), (["drain", "--filter", " "], 2, "no term"),
        (["drain", "--filter", "mzh<1"], 2, "no column 'mzh'"),
        (["drain", "--filter", "nothing"], 0, "matches nothing"),
        (["drain", "node02", "--until", "8h"], 1, "takes no until"), (["end-login", "node01"], 1, "NODE:TTY"),
        (["disable-port", "leaf01"], 1, "SWITCH/PORT"), (["clear-counters", "leaf01/99"], 1, "no port"),
        (["silence", "node01", "--until", "2020-01-01"], 1, "ahead"),
        (["silence", "node01", "--rules", "link-dwn"], 1, "link-down"), (["acknowledge", "node01"], 1, "no finding"),
    ]:
        done = fabtop.do(*words, "--yes")
        assert done.returncode == status and said in done.stdout + done.stderr, words
    assert audit_records(fabtop) == []
    fabtop.source = ["-d", 0.2]
    partly = fabtop.do("resume", "node[01-02]", "--yes", "--json")
    assert partly.returncode == 1 and outcomes(partly) == {"node01": "done", "node02": "refused"}


def test_a_job_and_a_port(lab, fabtop, served):
    job = lab.slurm.start_job("node12", minutes=60)
    served()
    assert "--set walltime=" in fabtop.do("walltime", job, "--yes").stderr
    assert fabtop.do("walltime", job, "--set", "walltime=+1h", "--yes").returncode == 0
    assert lab.slurm.run("squeue", "-ho", "%l").strip() == "2:00:00"
    lab.slurm.run("scancel", job)
    assert list(outcomes(fabtop.do("clear-counters", "leaf01/2", "--yes", "--json")).values()) == ["done"]


def test_a_filter_on_what_is_out_of_date_selects_nothing(lab, fabtop, served):
    served()
    fabtop.snapshot(*fabtop.attach)
    lab.slurm.drain("node03", "fan")
    lab.nodes["node03"].signal(signal.SIGSTOP)
    try:
        wait_for(lambda: fabtop.snapshot(*fabtop.attach, "--view", "nodes",
                                         "--filter", "reach=silent drained")["nodes"])
        for text in "mhz>1", "!mhz<1", "load!=50", "level<warning", "mem<100":
            chosen = fabtop.do("drain", "--filter", f"node=node[02-03] {text}", "--json")
            assert outcomes(chosen) == {"node02": "planned"} and ("out of date" in chosen.stdout or "mem" in text), text
        assert outcomes(fabtop.do("drain", "--filter", "reach=silent", "--json")) == {"node03": "planned"}
    finally:
        lab.nodes["node03"].signal(signal.SIGCONT)


@pytest.mark.root
@pytest.mark.namespaces
def test_logins_by_filter_get_the_exemptions(lab, fabtop, served):
    fabtop.config.write_text("login_exempt_users = bob\n" + CHECK)
    logins = {user: lab.nodes["node01"].login(user, idle_seconds=22 * DAY) for user in ("root", "bob", "carol")}
    logins["alice"] = lab.nodes["node01"].login("alice", idle_seconds=DAY)
    done = fabtop.do("end-login", "--filter", "idle>7d", "--yes")
    assert done.returncode == 0 and "2 left out" in done.stdout
    wait_for(lambda: [user for user, login in logins.items() if not login.alive()] == ["carol"])
    assert fabtop.do("end-login", f"node01:{logins['bob'].tty}", "--yes").returncode == 0
    for login in logins.values():
        login.close()
    wait_for(lambda: not fabtop.snapshot("-w", "node01")["nodes"][0]["sessions"])


@pytest.mark.namespaces
def test_an_acknowledgement_has_an_author_a_note_and_a_day(lab, fabtop, served):
    lab.nodes["node05"].hardware.write("sys/fan", "stuck")
    served()
    assert [fabtop.run("snapshot", *fabtop.attach, "--fail-on", "critical", *more, check=False).returncode
            for more in ([], ["--view", "jobs"], ["--filter", "rule=limits"])] == [4, 4, 0]
    assert fabtop.do("acknowledge", "node05", "--until", "Friday", "--note", "INC-4711", "--yes").returncode == 0
    [finding] = wait_for(lambda: [f for f in findings(fabtop) if f["note"]])
    until = datetime.datetime.fromisoformat(finding["acknowledged_until"].replace("Z", "+00:00")).astimezone()
    assert (until.weekday(), until.hour, finding["note"]) == (4, 9, "INC-4711")
    assert finding["acknowledged_by"] == audit_records(fabtop)[0]["operator"]
    fabtop.run("snapshot", *fabtop.attach, "--fail-on", "watch")

    console = fabtop.console(*fabtop.attach, columns=160)
    console.wait_for("09:00: INC-4711")
    dialogs.choose(console, "Acknowledge")
    dialogs.edit(console, "tomorrow 17:30")
    console.keys("o")
    console.wait_for("Ctrl-U clears")
    dialogs.enter(console, "INC-4712")
    dialogs.confirm(console)
    console.wait_for("17:30: INC-4712")


@pytest.mark.namespaces
def test_silences_cover_what_they_name_outlive_a_restart_and_end(lab, fabtop, served):
    server = served()
    switch, port = lab.fabric.peer("node07")
    for words in ["node[01-02]", "--note", "CHG-9"], ["node03", "--rules", "link-down"], [f"{switch}/{port}"]:
        assert fabtop.do("silence", *words, "--until", "2h", "--yes").returncode == 0
    server.terminate()
    server.wait()
    for name in "node01", "node02", "node03":
        lab.nodes[name].hardware.write("sys/fan", "stuck")
    served()
    assert len(fabtop.snapshot(*fabtop.attach, "--view", "silences")["silences"]) == 3
    lab.fabric.set_counter("node07", 1, "SymbolErrorCounter", 9000)

    def levels():
        nodes = fabtop.snapshot(*fabtop.attach, "--view", "nodes", "--filter", "level!=ok")["nodes"]
        return {node["name"]: node["severity"] for node in nodes}

    quiet = dict.fromkeys(["node01", "node02", "node07"], "acknowledged")
    wait_for(lambda: levels() == {**quiet, "node03": "critical"}, levels)
    assert fabtop.do("unsilence", "node02", "--yes").returncode == 0
    wait_for(lambda: levels() == {**quiet, "node02": "critical", "node03": "critical"}, levels)

    console = fabtop.console(*fabtop.attach, "--view", "silences", "--filter", "node01", columns=160)
    assert "CHG-9" in console.line("▶")
    dialogs.choose(console, "End the silence")
    dialogs.confirm(console)
    assert fabtop.do("unsilence", "--filter", "until<1d", "--yes").returncode == 0
    wait_for(lambda: set(levels().values()) == {"critical"}, levels)
    lab.fabric.set_counter("node07", 1, "SymbolErrorCounter", 0)


def test_every_view_prints_its_own_rows(fabtop):
    fabtop.run("record", "run.ftr", "-d", 0.2, "-n", 2)
    keys = dict(problems="findings", ports="ports", nodes="nodes", cpus="sockets", sessions="sessions", jobs="jobs",
                queues="queues", events="events", gpus="gpus", silences="silences")
    for view, key in keys.items():
        state = fabtop.snapshot("--from", "run.ftr", "--view", view)
        assert [name for name in keys.values() if name in state] == [key]
        lines = fabtop.run("snapshot", "--from", "run.ftr", "--view", view).stdout.splitlines()
        assert len(lines) == 1 + len(state[key])
    sockets = fabtop.snapshot("--from", "run.ftr", "--view", "cpus", "--filter", "node[01-02] socket=1")["sockets"]
    assert [(socket["node"], socket["id"]) for socket in sockets] == [("node01", 1), ("node02", 1)]
