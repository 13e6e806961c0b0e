"""What fabtop reads from a real Slurm."""

import pytest

from dialogs import by_name, confirm, open_nodes, select
from lab import Fabtop, Lab, Nodes, Slurm, wait_for

PARTITIONS = ["PartitionName=batch Nodes=node[01-04] Default=YES MaxTime=2-00:00:00",
              "PartitionName=open Nodes=node[03-06] MaxTime=INFINITE Hidden=YES"]
HOSTILE = "a|b\n9|root|x\x1b[2J$(touch pwned)"


@pytest.fixture(scope="module")
def slurm():
    with Slurm(6, lines=PARTITIONS) as cluster:
        cluster.job = cluster.start_job("node[01-02]", name=HOSTILE, minutes=1)
        cluster.drain("node02", "NHC: disk | fan\nsecond line")
        yield cluster


@pytest.fixture
def runner(slurm, own):
    return own(Fabtop(slurm=slurm))


def rules(state):
    return {(finding["rule"], finding["job"] or finding["queue"]) for finding in state["findings"]}


def test_nodes_jobs_and_queues(slurm, runner):
    state = runner.snapshot("--scheduler", "auto", "-w", "+login1", "--no-nodes",
                            env={"SQUEUE_USERS": "nobody", "SINFO_PARTITION": "batch", "SINFO_FORMAT": "%a"})
    nodes = {name: node["scheduler"] for name, node in by_name(state["nodes"]).items()}
    assert [nodes[f"node0{n}"]["state"] for n in (1, 2, 3, 6)] == ["busy", "draining", "idle", "idle"]
    assert nodes["node02"]["reason"] == "NHC: disk | fan second line"
    assert (nodes["node01"]["jobs"], nodes["login1"], state["cluster"]) == (slurm.job, None, "lab")
    [job] = state["jobs"]
    assert (job["id"], job["nodes"], job["limit_seconds"]) == (slurm.job, ["node01", "node02"], 60)
    assert job["name"] == "a|b 9|root|x?[2J$(touch pwned)"
    assert {queue["name"]: queue["max_seconds"] for queue in state["queues"]} == {"batch": 172800, "open": None}
    assert rules(state) == {("queue-limit", "open")}


def test_a_job_near_its_limit_is_a_watch(slurm, runner):
    runner.config.write_text("walltime_percent = 1\n")
    state = wait_for(lambda: (state := runner.snapshot())["jobs"][0]["elapsed_seconds"] and state)
    assert ("walltime", slurm.job) in rules(state)
    assert state["jobs"][0]["severity"] == "watch"


def test_the_states_of_a_production_slurm(offline, real_data):
    """The capture is of `sinfo -o %all`; a stand-in prints its values in the format that it is asked for."""
    rows = [[field.strip() for field in line.split("|")]
            for line in (real_data / "schedulers/gcm-sinfo.txt").read_text().splitlines()]
    records = [dict(zip(rows[0], row)) for row in rows[1:]]
    lines = "".join(f"{row['NODELIST']}${{m}}F{row['STATE']}${{m}}F${{m}}F{row['REASON']}${{m}}R\n" for row in records)
    sinfo = f'#!/bin/sh\n[ "$3" = --Format ] || exit 0\nm=${{4##*:0}}; m=${{m%R}}\nprintf %s "{lines}"\n'
    path = offline.space.write("bin/sinfo", sinfo, 0o755).parent
    seen = by_name(offline.snapshot("--scheduler", "auto", "--no-nodes", env={"PATH": str(path)})["nodes"])
    meanings = {"drained*": "drained", "allocated": "busy"}
    assert {row["STATE"] for row in records} == set(meanings)
    for row in records:
        node = seen[row["NODELIST"]]["scheduler"]
        assert (node["state"], node["reason"] or "none") == (meanings[row["STATE"]], row["REASON"])


def test_full_names_match_short_ones(runner):
    [node] = runner.snapshot("-w", "node01.cluster.test", "--no-nodes")["nodes"]
    assert node["scheduler"]["state"] == "busy" and node["scheduler"]["jobs"]


def test_with_no_scheduler_it_says_how_to_go_on(offline):
    source = by_name(offline.snapshot("--scheduler", "auto", env={"PATH": "/nowhere"})["sources"])["scheduler"]
    assert source["status"] == "off" and "PATH" in source["problem"] and "--scheduler none" in source["fix"]


def test_a_stopped_controller_stalls_nothing(own):
    slurm = own(Slurm(2))
    runner = own(Fabtop(slurm=slurm, config="scheduler_nodes_interval = 0.3\nscheduler_timeout = 1\n"))
    console = open_nodes(runner, wait_for="node02")
    slurm.pause_controller()
    console.wait_for("Slurm does not list its nodes")
    assert by_name(runner.snapshot()["sources"])["scheduler"]["status"] == "failed"
    console.keys("D")
    console.wait_for("what is shown is out of date")
    assert "nothing was changed" in confirm(console)
    slurm.continue_controller()
    console.wait_until_gone("Slurm does not list its nodes")
    assert slurm.state("node01") == "idle"


@pytest.fixture(scope="module")
def troubled():
    """A job on node01 and node02, whose key is broken; node03 in maintenance; node04 powered down."""
    power_saving = ["SuspendProgram=/bin/true", "ResumeProgram=/bin/true", "SuspendTime=86400"]
    with Lab(4, slurm=dict(lines=power_saving)) as lab:
        lab.job = lab.slurm.start_job("node[01-02]")
        lab.slurm.run("scontrol", "create", "reservation", "StartTime=now", "Duration=60", "Users=root",
                      "Flags=MAINT", "Nodes=node03")
        lab.slurm.run("scontrol", "update", "NodeName=node04", "State=POWER_DOWN")
        wait_for(lambda: lab.slurm.state("node03") == "maint" and lab.slurm.state("node04")[-1] in "%~")
        lab.nodes["node02"].break_key()
        lab.nodes["node03"].stop()
        for name in ("node01", "node02"):
            lab.fabric.set_traffic(name, 1, 1e9, 1e9)
        yield lab


def test_faults_name_their_jobs_and_planned_absence_is_none(troubled, own):
    state = own(troubled.fabtop()).snapshot("-d", "1")
    nodes = by_name(state["nodes"])
    [finding] = [finding for finding in state["findings"] if finding["rule"] == "node-unreachable"]
    assert finding["node"] == "node02" and finding["jobs"].startswith(f"{troubled.job} ")
    assert [nodes[name]["scheduler"]["state"] for name in ("node03", "node04")] == ["maintenance", "off"]
    assert ["Accepted" in troubled.nodes[name].log() for name in ("node01", "node04")] == [True, False]
    assert state["jobs"][0]["severity"] == finding["severity"]
    sent = nodes["node01"]["tx_bytes_per_second"] + nodes["node02"]["tx_bytes_per_second"]
    assert state["jobs"][0]["bytes_per_second"] == pytest.approx(sent, rel=0.01) and sent > 1e8


def test_the_link_of_a_node_in_maintenance_raises_nothing(troubled, own):
    runner = own(troubled.fabtop())
    runner.snapshot("--no-nodes")
    for name in ("node01", "node03"):
        troubled.fabric.set_counter(name, 1, "SymbolErrorCounter", 900)
    findings = runner.snapshot("--no-nodes")["findings"]
    for name in ("node01", "node03"):
        troubled.fabric.set_counter(name, 1, "SymbolErrorCounter", 0)
    assert [(finding["rule"], finding["node"]) for finding in findings] == [("symbol-errors", "node01")]


def test_the_reason_is_the_evidence_and_resume_warns_while_it_lasts(troubled, own):
    runner = own(troubled.fabtop())
    [message] = [finding["message"] for finding in runner.snapshot()["findings"] if finding["node"] == "node02"]
    console = open_nodes(runner, wait_for="CRIT")
    select(console, "node02")
    console.keys("D")
    confirm(console)
    assert troubled.slurm.reason("node02") == f"fabtop: {message} (by ann)"
    console.wait_for("draining")
    console.keys("R")
    console.wait_for("The fault is still there on node02")
    confirm(console)


def test_a_node_whose_name_leads_nowhere_is_reached_at_slurms_address(own):
    nodes = own(Nodes(2, cores=1))
    slurm = own(Slurm(["cloud-1", "cloud-2"], slurmd=False))
    for name, node in zip(slurm.names, nodes):
        slurm.run("scontrol", "update", f"NodeName={name}", f"NodeAddr={node.address}", f"NodeHostname={node.address}")
    config = nodes.write_ssh_config("by_address", ["Host 127.1.*", "    HostName %h"])
    state = own(Fabtop(slurm=slurm)).snapshot("-F", config, "-w", "cloud-[1-2]")
    assert [node["reach"] for node in state["nodes"]] == ["ok", "ok"]
