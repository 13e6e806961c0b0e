"""fabtop check: its verdicts, its history, and its life as Slurm's HealthCheckProgram."""

import os
import shlex
import tarfile

import pytest

from dialogs import audit_records
from lab import Fabtop, Hardware, Slurm, wait_for

SYMBOL_ERRORS = "sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error"
AUTOMATIC = """check_drain_rules = symbol-errors, site-check
check_resume = yes
[check scratch]
file = /etc/scratch
equals = mounted
severity = critical
"""


class Node:
    """A runner with the hardware of node01."""

    def __init__(self, runner):
        self.runner = runner
        self.hardware = Hardware(runner.dir / "node01")
        self.hardware.add_hca(0x0002C90300000100)
        self.options = ["--name", "node01", "--sysroot", runner.dir / "%h"]

    def scratch(self, state):
        self.hardware.write("etc/scratch", state)

    def check(self, *arguments, errors=None):
        if errors is not None:
            self.hardware.write(SYMBOL_ERRORS, errors)
        return self.runner.run("check", *self.options, *arguments, check=False)


@pytest.fixture
def node(offline):
    return Node(offline)


@pytest.fixture(scope="module")
def cluster():
    with Slurm(2, lines=["RebootProgram=/bin/true"]) as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.run("scontrol", "update", "NodeName=ALL", "State=RESUME", check=False)


@pytest.fixture
def member(slurm, own):
    node = Node(own(Fabtop(slurm=slurm)))
    node.runner.config.write_text(AUTOMATIC)
    node.scratch("mounted")
    assert node.check("--drain").returncode == 0
    return node


def test_one_error_passes_and_hundreds_fail(node):
    assert node.check(errors=5000).stdout.startswith("OK: node01")
    assert node.check(errors=5001).returncode == 0
    warned = node.check("--format", "torque", errors=5060)
    assert (warned.returncode, warned.stdout) == (1, "")
    failed = node.check(errors=5450)
    assert failed.returncode == 2 and failed.stdout.startswith("CRITICAL: node01: symbol-errors")
    [line] = node.check("--format", "torque").stdout.splitlines()
    assert line.startswith("ERROR ") and "symbol-errors" in line and len(line.encode()) < 256


def test_the_line_for_torque_does_not_change_with_the_count(node):
    node.check(errors=0)
    lines = {node.check("--format", "torque", errors=errors).stdout for errors in (500, 900, 20000)}
    assert len(lines) == 1 and lines.pop().startswith("ERROR ")


def test_a_reboot_neither_adds_errors_nor_forgets_them(node):
    node.check(errors=60000)
    assert node.check(errors=0).returncode == 0
    assert node.check(errors=500).returncode == 2
    assert node.check(errors=0).returncode == 2


def test_a_repair_starts_the_count_afresh(node):
    assert "baseline" in node.check(errors=0).stdout
    assert node.check(errors=500).returncode == 2
    assert node.check("--repaired", errors=600).returncode == 0
    assert node.check(errors=601).returncode == 0
    assert node.check(errors=900).returncode == 2


def test_a_damaged_state_file_is_survived(node):
    node.check(errors=0)
    for path in node.runner.state_dir.iterdir():
        path.write_bytes(b"\x00garbage" * 9)
    recovered = node.check(errors=900)
    assert recovered.returncode == 0 and "counted afresh" in recovered.stdout
    assert node.check(errors=1800).returncode == 2


def test_runs_at_once_count_an_error_once(node):
    node.check(errors=0)
    node.hardware.write(SYMBOL_ERRORS, 40)
    runs = [node.runner.start("check", *node.options) for _ in range(6)]
    assert [run.wait() for run in runs] == [0] * 6
    assert node.check().returncode == 0
    assert node.check(errors=55).returncode == 1


def test_what_could_not_run_does_not_pass(node):
    unreadable = node.check(errors="N/A (no PMA)")
    assert unreadable.returncode == 1 and "not checked: symbol-errors: the counter of" in unreadable.stdout

    node.hardware.write(SYMBOL_ERRORS, 0)
    node.runner.config.write_text(f"state_dir = {node.runner.config}/below-a-file\n")
    blind = node.check()
    assert blind.returncode == 1 and "not checked: symbol-errors: the error history" in blind.stdout

    (node.runner.dir / "empty").mkdir()
    nothing = node.runner.run("check", "--sysroot", "empty", check=False)
    assert nothing.returncode == 3 and nothing.stdout.startswith("UNKNOWN: nothing could be checked")

    node.runner.config.write_text("[check gone]\ncommand = /no/such/program\n")
    missing = node.runner.run("check", check=False)
    assert missing.returncode == 1 and "not checked: gone" in missing.stdout


def test_sparse_trees(offline):
    def check(files):
        for path, text in files.items():
            offline.space.write(f"tree/{path}", text)
        return offline.run("check", "--sysroot", "tree", check=False)

    assert check({"proc/meminfo": "MemTotal: 1024 kB\n"}).returncode == 3
    port = SYMBOL_ERRORS.removesuffix("counters/symbol_error")
    stateless = check({port + "link_layer": "InfiniBand"})
    assert stateless.returncode == 1 and "of mlx5_0/1 cannot be read" in stateless.stdout
    assert check({port + "state": "4: ACTIVE", SYMBOL_ERRORS: "0"}).returncode == 0
    assert check({SYMBOL_ERRORS: "500"}).returncode == 2


def test_a_production_node_is_judged_link_by_link(offline, real_data):
    """The capture has no GUIDs, and some of its counters are stuck."""
    hcas = offline.dir / "tree/sys/class/infiniband"
    with tarfile.open(real_data / "nodes/h100-sys-class-infiniband.tar.gz") as capture:
        capture.extractall(hcas)
    first = offline.run("check", "--sysroot", "tree", check=False)
    assert first.returncode == 1 and "symbol-errors" not in first.stdout
    (hcas / "mlx5_7/ports/1/counters/symbol_error").write_text("500")
    [line] = offline.run("check", "--sysroot", "tree", "--format", "torque", check=False).stdout.splitlines()
    assert line.startswith("ERROR") and line.count("mlx5_") == line.count("mlx5_7") == 1


def test_a_hang_ends_at_the_timeout(node):
    node.runner.config.write_text("[check stuck]\ncommand = sleep 30\ntimeout = 60\n")
    hung = node.runner.run("check", "--timeout", "0.3", check=False)
    assert hung.returncode == 3 and hung.stdout.startswith("UNKNOWN: the check timed out")


@pytest.mark.parametrize("config, arguments", [
    ("", ["--format", "xml"]), ("", ["--format", "torque", "--drain"]), ("check_drain_rules = symbol-error\n", [])])
def test_wrong_usage_is_3(node, config, arguments):
    node.runner.config.write_text(config)
    refused = node.check(*arguments)
    assert refused.returncode == 3 and refused.stderr and not refused.stdout.startswith("ERROR")


def test_only_critical_findings_of_listed_rules_drain(slurm, member):
    member.runner.config.write_text("[check no]\nfile = /etc/scratch\nequals = no\nseverity = critical\n")
    assert member.check("--drain", errors=60).returncode == 2
    assert "not drained: fabtop is read-only" in member.check("--drain", "--read-only", errors=900).stdout
    assert slurm.reason("node01") == ""


def test_it_resumes_its_own_drain_only_if_asked(slurm, member):
    member.scratch("missing")
    assert "drained node01" in member.check("--drain").stdout
    assert slurm.reason("node01") == "fabtop-check: check scratch failed (by site-check)"
    member.scratch("mounted")
    config = member.runner.config.read_text()
    member.runner.config.write_text(config.replace("check_resume = yes", ""))
    member.check("--drain")
    assert slurm.state("node01").startswith("drained")
    member.runner.config.write_text(config)
    assert "resumed node01" in member.check("--drain").stdout
    assert slurm.state("node01").startswith("idle")
    assert [(record["action"], record["outcome"]) for record in audit_records(member.runner)
            if record["stage"] == "outcome"] == [("check-drain", "done"), ("check-resume", "done")]


@pytest.mark.parametrize("theirs", ["NHC: disk", "fabtop: new cable (by ann)", "fabtop-check: x (by symbol-errors)"])
def test_it_never_resumes_another_drain_or_a_link_fault(slurm, member, theirs):
    slurm.drain("node01", theirs)
    member.scratch("missing")
    member.check("--drain")
    member.scratch("mounted")
    assert member.check("--drain").returncode == 0
    assert slurm.state("node01").startswith("drained")
    assert slurm.reason("node01") == f"{theirs}; fabtop-check: check scratch failed (by site-check)"


def test_it_leaves_the_drain_of_a_reboot(slurm, member):
    job = slurm.start_job("node01")
    member.scratch("missing")
    member.check("--drain")
    slurm.run("scontrol", "reboot", "ASAP", "node01")
    member.scratch("mounted")
    said, state = member.check("--drain").stdout, slurm.state("node01")
    slurm.run("scontrol", "cancel_reboot", "node01")
    slurm.run("scancel", job)
    assert "stays drained" in said and state.startswith("draining")


def test_the_verdict_stands_when_the_controller_hangs(slurm, member):
    slurm.pause_controller()
    try:
        stuck = member.check("--drain", "--timeout", "3", errors=900)
    finally:
        slurm.continue_controller()
    assert stuck.returncode == 2 and "--drain may not have acted" in stuck.stdout


def test_a_real_slurmd_runs_it(own):
    """With the lines and the wrapper of docs/health-check.md. slurmd gives the node's name, and no PATH."""
    runner = own(Fabtop())
    sick = Node(runner)
    Hardware(runner.dir / "node02", "node02").add_hca(0x0002C90300000200)
    runner.config.write_text(f"state_dir = {runner.state_dir}\n")
    sick.check()
    script = runner.space.write("health", "#!/bin/sh\n", 0o755)
    slurm = own(Slurm(2, lines=[f"HealthCheckProgram={script}", "HealthCheckInterval=1"]))
    command = shlex.join(runner.argv("check", "--drain", "--sysroot", runner.dir / "%h"))
    os.replace(runner.space.write("next", f"#!/bin/sh\nexport PATH={slurm.bin}:/usr/bin:/bin\nexec {command}\n", 0o755),
               script)
    sick.hardware.write(SYMBOL_ERRORS, 900)
    wait_for(lambda: slurm.state("node01") == "drained", timeout=90, interval=0.2)
    assert slurm.reason("node01").startswith("fabtop-check: 900 symbol errors") and slurm.state("node02") == "idle"


@pytest.mark.parametrize("total, held, config, drains", [
    (8, 2, "", True), (8, 3, "", False), (50, 4, "", True), (50, 5, "", False),
    (50, 5, "check_drain_percent = 20\n", True)])
def test_it_stops_at_a_tenth_of_the_nodes(own, total, held, config, drains):
    slurm = own(Slurm(total, slurmd=False))
    node = Node(own(Fabtop(slurm=slurm, config=config + AUTOMATIC)))
    slurm.drain(",".join(slurm.names[1:1 + held]), "fabtop-check: x (by site-check)")
    slurm.drain(slurm.names[-1], "someone else's")
    node.scratch("missing")
    done = node.check("--drain")
    assert done.returncode == 2 and ("fabtop-check" in slurm.reason("node01")) == drains
    assert drains or f"not drained: fabtop check has drained {held} of {total} nodes" in done.stdout
