"""fabtop job and fabtop report, on what a server has recorded of a real fabric, real nodes and Slurm."""

import json
import re

import pytest

from lab import Fabtop, Lab, Slurm, wait_for

QUICK = "scheduler_jobs_interval = 0.2\nscheduler_nodes_interval = 0.2\n"
LAB = dict(hosts=8)


class Watch:
    """A server that records, and the questions that are put to it."""

    def __init__(self, fabtop, *options):
        self.fabtop = fabtop
        self.server = fabtop.serve("--record", "past/", *options)
        self.pass_samples(2)

    def state(self):
        return self.fabtop.snapshot(*self.fabtop.attach)

    def pass_samples(self, count):
        first = self.state()["sample"]
        wait_for(lambda: self.state()["sample"] >= first + count, interval=0.1)

    def rules(self, **fields):
        return [finding["rule"] for finding in self.state()["findings"] if fields.items() <= finding.items()]

    def start(self, nodes, name="job"):
        job = self.fabtop.slurm.start_job(nodes, name)
        wait_for(lambda: job in [row["id"] for row in self.state()["jobs"]])
        return job

    def end(self, job):
        self.fabtop.slurm.run("scancel", job)
        wait_for(lambda: job in [row["id"] for row in self.state()["ended_jobs"]])

    def ask(self, *arguments):
        return json.loads(self.fabtop.run(*arguments, "--json", *self.fabtop.attach).stdout)


@pytest.fixture
def watch(lab):
    with lab.fabtop(QUICK + "job_stall_after = 1.5\njob_straggler_after = 0.5\n") as fabtop:
        yield Watch(fabtop)
    lab.slurm.run("scancel", "--partition", "batch")


def talk(lab, hosts, rate):
    for host in hosts:
        lab.fabric.set_traffic(host, 1, rate, rate)


def test_a_bad_cable_is_the_verdict_for_its_job_alone(lab, watch):
    fabtop, hosts = watch.fabtop, ["node02", "node03"]
    talk(lab, hosts, 2e10)
    hurt, spared = watch.start("node[02-03]", "<script>x</script>"), watch.start("node[05-06]")
    watch.pass_samples(10)
    talk(lab, hosts, 1e9)
    lab.fabric.set_rate("node03", 1, "SymbolErrorCounter", 1000)
    wait_for(lambda: watch.rules(node="node03", severity="critical"))
    fabtop.run("do", "acknowledge", "--filter", "node03", "--note", "INC-4711", "--yes", *fabtop.attach,
               env={"SUDO_USER": "ann"})
    watch.pass_samples(8)
    lab.fabric.set_rate("node03", 1, "SymbolErrorCounter", 0)
    talk(lab, hosts, 0)
    watch.end(hurt)

    job = watch.ask("job", hurt)
    assert (job["verdict"], job["state"], job["gaps"]) == ("hardware", "cancelled", [])
    assert re.fullmatch(r"node03's cable gained [\d,]+ symbol errors from [\d:]+ to [\d:]+, "
                        r"while the job's traffic fell from \d+ Gb/s to [\d.]+ Gb/s\.", job["sentence"])
    assert [(row["rule"], row["relation"], row["note"]) for row in job["incidents"]] == [
        ("symbol-errors", "host-link", "INC-4711")]
    assert [node["name"] for node in job["nodes"]] == hosts and job["nodes"][0]["mhz"]["percent_of_median"] == 100
    other = watch.ask("job", spared)
    assert (other["verdict"], other["incidents"], other["ended"]) == ("nothing-found", [], None)

    text = fabtop.run("job", hurt, "--from", "past").stdout
    moment = re.search(r"^fabtop replay past --at (\S+)$", text, re.M)[1]
    assert job["sentence"] in text and fabtop.snapshot("--from", "past", "--at", moment)["findings"]
    page = fabtop.run("job", hurt, "--html", *fabtop.attach).stdout
    assert "<script" not in page and "&#60;script&#62;x" in page and "Timeline" in page

    report = watch.ask("report", "--since", "-1h")
    [incident] = report["incidents"]
    assert (incident["node"], incident["job_ids"], incident["closed"]) == ("node03", [hurt], None)
    assert incident["node_hours"] > 0 and [done["action"] for done in incident["actions"]] == ["acknowledge"]
    assert [gap["why"] for gap in report["gaps"]] == ["nothing was recorded"]

    console = fabtop.console(*fabtop.attach, "--view", "jobs", "--filter", "cancelled", columns=140, rows=50)
    console.wait_for("<script>")
    console.keys("Enter")
    console.wait_for("node03's cable gained")


def test_an_applications_own_fault_blames_no_hardware(own):
    lab = own(Lab(1, fabric=False))
    node = lab.nodes["node01"]
    watch = Watch(lab.fabtop(QUICK), "--sysroot", node.dir)
    job = watch.start("node01")
    watch.pass_samples(8)
    node.hardware.log(f"oom-kill:constraint=CONSTRAINT_MEMCG,oom_memcg=/slurm/uid_0/job_{job},"
                      f"task_memcg=/slurm/uid_0/job_{job}/step_0,task=a.out,pid=4242,uid=0",
                      "Memory cgroup out of memory: Killed process 4242 (a.out) total-vm:9000kB, anon-rss:8000kB")
    report = wait_for(lambda: (report := watch.ask("job", job))["events"] and report)
    assert report["verdict"] == "application" and "its own memory limit" in report["sentence"]


def test_a_stall_and_a_straggler_are_watches_and_design_is_not(lab, watch):
    hosts = [f"node0{number}" for number in (5, 6, 7, 8)]
    for host in hosts + ["node01", "node04"]:
        lab.nodes[host].hardware.set_load(1)
    # One job never uses the fabric, and the other's first node has little to do.
    lab.nodes["node05"].hardware.set_load(0.05)
    lab.nodes["node05"].hardware.set_mhz(1200)
    talk(lab, hosts, 1e9)
    loner, job = watch.start("node[01,04]"), watch.start("node[05-08]")
    watch.pass_samples(12)
    assert not watch.rules(job=job)
    talk(lab, hosts, 0)
    lab.nodes["node07"].hardware.set_mhz(2050)
    wait_for(lambda: watch.rules(job=job, severity="watch") == ["job-stalled", "job-straggler"], watch.rules)
    assert watch.rules(job=job, node="node05") == ["job-stalled"]
    assert watch.rules(job=job, node="node07") == ["job-straggler"] and not watch.rules(job=loner)
    talk(lab, hosts, 1e9)
    wait_for(lambda: "job-stalled" not in watch.rules())
    talk(lab, hosts, 0)
    for node in lab.nodes:
        node.hardware.set_load(0.02)
        node.hardware.set_mhz(2501)


def test_a_quiet_range_and_a_gap_are_said(own):
    lab = own(Lab(2, nodes=False, slurm=False))
    fabtop = lab.fabtop()
    fabtop.run("record", "past/", "-d", 0.1, "-n", 3)
    assert "Nothing happened. The nodes were not watched." in fabtop.run("report", "--from", "past").stdout
    fabtop.run("record", "past/", "-d", 0.1, "-n", 3)
    assert len(json.loads(fabtop.run("report", "--from", "past", "--json").stdout)["gaps"]) == 1
    text = fabtop.run("report", "--from", "past", "--since", "2020-01-01T00:00:00Z", "--until", "+1h").stdout
    assert "Nothing was recorded in this time" in text
    assert "after its end" in fabtop.run("report", "--from", "past", "--since", "-1m", "--until", "-2h",
                                         check=False).stderr


def batch(slurm, *options, script="sleep 600"):
    return slurm.run("sbatch", "--parsable", "-o", "/dev/null", *options, "--wrap", script).strip()


@pytest.mark.parametrize("accounts", [False, True])
def test_the_scheduler_tells_of_jobs_that_were_never_seen(own, accounts):
    slurm = own(Slurm(2, accounts=accounts, lines=["MinJobAge=2"] if accounts else []))
    fabtop = own(Fabtop(slurm=slurm))
    job = slurm.start_job("node[01-02]", "a|b")
    slurm.run("scancel", job)
    wait_for(lambda: "CANCELLED" in slurm.run(*(["sacct"] if accounts else ["squeue", "-t", "all", "-o", "%T"])))
    if accounts:
        fabtop.space.write("forgetful/squeue", "#!/bin/sh\n", 0o755)
        fabtop.env["PATH"] = f"{fabtop.dir}/forgetful:{fabtop.env['PATH']}"
    fabtop.run("record", "run.ftr", "-d", 0.1, "-n", 2, "--scheduler", "none")

    report = json.loads(fabtop.run("job", job, "--json", "--from", "run.ftr").stdout)
    assert [report[key] for key in ("verdict", "name", "state", "hostlist")] == [
        "not-watched", "a|b", "cancelled", "node[01-02]"]
    unknown = fabtop.run("job", 4711, "--from", "run.ftr", check=False)
    assert unknown.returncode == 1 and "4711" in unknown.stderr and not unknown.stdout


def test_arrays_requeued_jobs_and_reused_ids_come_out_right(own):
    slurm = own(Slurm(3, lines=["SchedulerParameters=batch_sched_delay=0,sched_interval=1"]))
    watch = Watch(own(Fabtop(slurm=slurm, config=QUICK)))

    def running(job):
        return any(row["id"] == job and row["state"] == "running" for row in watch.state()["jobs"])
    job = batch(slurm, "-w", "node01", "-J", "first")
    array = batch(slurm, "--array", "1-2", "-x", "node01")
    wait_for(lambda: running(job) and running(f"{array}_1") and running(f"{array}_2"),
             lambda: slurm.run("squeue", "-t", "all"))
    assert watch.ask("job", f"{array}_2")["id"] == f"{array}_2"
    assert f"{array}_1" in watch.fabtop.run("job", array, *watch.fabtop.attach, check=False).stderr
    slurm.run("scancel", array)
    watch.pass_samples(15)
    slurm.run("scontrol", "requeue", job)
    wait_for(lambda: "PENDING" in slurm.run("squeue", "-j", job, "-o", "%T") and not running(job))
    slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now", "ReqNodeList=node02")
    wait_for(lambda: running(job), timeout=60)
    assert [(run["hostlist"], run["ended"] is None) for run in watch.ask("job", job)["runs"]] == [
        ("node01", False), ("node02", True)]

    then = watch.state()["time"]
    watch.pass_samples(8)  # Slurm gives starts in whole seconds
    watch.server.terminate()
    watch.server.wait()
    other = own(Slurm(2))
    watch.fabtop.env.update(PATH=f"{other.bin}:{watch.fabtop.env['PATH']}")
    assert other.start_job("node02", "second") == job
    later = Watch(watch.fabtop)
    assert later.ask("job", job)["name"] == "second" and later.ask("job", job, "--at", then)["name"] == "first"
