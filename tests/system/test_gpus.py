"""GPU rules on generated nodes, with the stand-in for nvidia-smi."""

import re

import pytest

from lab import Gpus, Lab, wait_for
from lab.gpus import tool_path
from lab.metrics import Metrics
from machine import unchecked, verdicts

MISMATCH = "Failed to initialize NVML: Driver/library version mismatch"


@pytest.mark.parametrize("values, status, words", [
    ({"ecc.errors.uncorrected.volatile.total": 2}, 2, "gpu-fault"),
    ({"remapped_rows.failure": "Yes"}, 2, "could not take bad memory out of use"),
    ({"remapped_rows.pending": "Yes"}, 1, "needs a reset"),
    ({"gpu_recovery_action": "Reboot"}, 2, "asks for a reboot"),
    ({"gpu_recovery_action": "Drain and Reset"}, 1, "asks to be drained"),
    ({"temperature.gpu": "[GPU requires reset]"}, 2, "needs a reset"),
    ({"fabric.state": "In Progress"}, 2, "have not joined the NVSwitch fabric"),
    ({"links": ["26.562 GB/s"] * 16 + ["<inactive>"] * 2}, 1, "16 of its 18 NVLink links"),
    ({"lost": True}, 2, "gpu-missing"),
    ({"clocks_event_reasons.active": "0x0000000000000048"}, 1, "slowed for overheating"),
    ({"utilization.gpu": 99, "pcie.link.gen.current": 1}, 1, "is busy with a PCIe link"),
    ({"pcie.link.gen.current": 1, "ecc.errors.corrected.volatile.total": 900, "power.draw": "[N/A]"}, 0, "OK"),
])
def test_one_gpu_of_two(machine, values, status, words):
    machine.add_gpus(2).set(values, 1)
    done = machine.check()
    assert done.returncode == status and words in done.stdout, done.stdout
    assert "0000:19:00.0" not in done.stdout


def test_the_log_and_the_tool_tell_of_one_loss(machine):
    gpus = machine.add_gpus(4)
    gpus.xid(2, 79, "GPU has fallen off the bus.")
    gpus.set({"lost": True}, 2)
    assert machine.look() == [("gpu-fault", "critical")]
    assert [gpu["state"] for gpu in machine.node["gpus"]] == ["ok", "ok", "lost", "ok"]


def test_a_tool_that_fails_or_is_cut_short(machine):
    gpus = machine.add_gpus(2)
    gpus.spoil_tool(failure=(MISMATCH, 18))
    assert machine.look() == [("gpu-fault", "critical")] and "differ in version" in machine.findings[0]["message"]
    gpus.spoil_tool(cut_at=100)
    assert machine.look() == [] and "cut short" in unchecked(machine.node)["gpu-fault"]


def test_a_tool_that_hangs_is_the_finding_and_the_rest_is_judged(machine):
    machine.add_gpus(2).spoil_tool(hangs=True)
    machine.hardware.set_dimm_errors(uncorrected=1)
    done = machine.check("--timeout", 3)
    assert done.returncode == 2 and "nvidia-smi" in done.stdout and "memory-errors" in done.stdout


def test_it_reaches_prometheus_and_is_anonymized(machine):
    gpus = machine.add_gpus(1)
    gpus.set_work(97, command="secretcode")
    machine.hardware.add_mount("/secretproject", "nfs4", "secretfiler:/vol", "ro", "ro")
    machine.hardware.log("INFO: task secrettask:812 blocked for more than 120 seconds.")
    machine.hardware.log(f"NVRM: GPU at PCI:0000:19:00: {gpus.gpus[0]['uuid']}",
                         f"NVRM: GPU Board Serial Number: {gpus.gpus[0]['serial']}")
    gpus.xid(0, 48, "pid=4, name=secretcode, An uncorrectable double bit error")
    runner = machine.runner
    runner.run("record", "run.ftr", "-n", 15, "-d", 0.1, "--sysroot", machine.hardware.root)
    metrics = Metrics(runner.run("export", "--from", "run.ftr").stdout)
    assert metrics.value("gpu_utilization_ratio") == 0.97 and metrics.values("mount_up") == [1, 1]
    runner.run("cut", "run.ftr", "out.ftr", "--anonymize")
    plain, hidden = (runner.run("snapshot", "--json", "--from", name).stdout for name in ("run.ftr", "out.ftr"))
    for secret in "secretcode", "secretproject", "secretfiler", "secrettask", gpus.gpus[0]["serial"], "GPU-":
        assert secret in plain and secret not in hidden
    assert "double-bit" in hidden


@pytest.fixture(scope="module")
def lab():
    """Only node01 has its GPUs in slurm.conf."""
    with Lab(3, fabric=False, nodes=dict(start=False, cores=1), slurm=dict(gres={"node01": 4})) as cluster:
        cluster.gpus = [Gpus(node.hardware, 4) for node in cluster.nodes]
        cluster.nodes.start()
        yield cluster


@pytest.fixture
def fabtop(lab):
    with lab.fabtop(f"nvidia_smi = {tool_path(lab.nodes.space.dir)}\nmin_locked_memory = 1\n") as runner:
        yield runner


def test_the_view_and_processes_left_on_an_idle_node(lab, fabtop):
    job = lab.slurm.start_job("node02")
    for gpus in lab.gpus[1:]:
        gpus.set_work(97, 0)
    console = fabtop.console("-d", 0.2, columns=180)
    assert "node03" in console.line("has processes, and the node has no job")
    console.keys("9")
    console.wait_for("[9 GPUs")
    wait_for(lambda: any("node02" in line and "97%" in line and f" {job} " in line
                         for line in console.screen().splitlines()), console.screen)
    assert re.findall(r"node01 +(\d) ", console.screen()) == list("0123")
    assert "WARN" not in console.line(re.compile("node02.*97%"))
    for gpus in lab.gpus[1:]:
        gpus.set({"processes": [], "memory.used": 0, "utilization.gpu": 0})


def test_like_nodes_and_the_scheduler_show_what_is_odd_or_missing(lab, fabtop):
    assert verdicts(fabtop.snapshot()) == []
    lab.gpus[2].set({"enforced.power.limit": "500.00"})
    [odd] = fabtop.snapshot()["findings"]
    assert (odd["rule"], odd["node"]) == ("uniformity", "node03") and "power limit" in odd["message"]
    lab.gpus[2].set({"enforced.power.limit": "700.00"})
    lab.gpus[0].remove(3)
    lab.gpus[1].remove(0)
    state = fabtop.snapshot()
    assert {(f["rule"], f["node"], f["expected"]) for f in state["findings"] if f["severity"] == "critical"} >= {
        ("gpu-missing", "node01", "4, as the scheduler has it")}
    lab.gpus[0].remove(0)
    state = fabtop.snapshot("-w", "node02,node03")
    assert [(f["node"], f["message"]) for f in state["findings"] if f["rule"] == "gpu-missing"] == [
        ("node02", "it has 3 of 4 GPUs")]
