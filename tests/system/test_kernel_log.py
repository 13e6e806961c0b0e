"""The kernel's log: real captures, bursts, forgeries, a site's own patterns, and how a finding ends."""

import datetime
import re

import pytest

from lab import wait_for
from lab.metrics import Metrics
from machine import unchecked

OFF_THE_BUS = "NVRM: Xid (PCI:0000:91:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus."
# (how dmesg or syslog begins a line, the format of the time in that)
PREFIXES = [(r"(?:\w+ *:\w+ *: )?(\d{4}-\S+),\d+\S+ ", "%Y-%m-%dT%H:%M:%S"), (r"\[ *(\d+)\.\d+\] ", None),
            (r"\[(\w{3} \w{3} .{16})\] ", "%a %b %d %H:%M:%S %Y"), (r"(\w{3} \d\d \S+) \S+ kernel: ", "%b %d %H:%M:%S")]
CAPTURES = {
    "xid48-63-94": ([("gpu-fault", "critical")], "0000:19:00.0 had a double-bit memory error"),
    "xid13-43-storm": ([], ""),
    "healthy-boot-gpu-node": ([], ""),
    "xid119": ([("gpu-fault", "critical")], "0000:9b:00.0 has a GSP that does not answer"),
    "xid79-sxid20034": ([("gpu-fault", "critical")], "0000:91:00.0 fell off the bus"),
    "xid149-154-nvlink5": ([("gpu-fault", "critical")], "fatal NVLink error"),
    "mlx5-noise": ([("kernel-fault", "warning")], "overheated transceiver"),
    "apei-pcie-recoverable": ([("pcie", "warning")], "which the firmware reported"),
    "hung-task-df": ([("kernel-fault", "warning")], "stuck in the kernel"),
}
INJECTED = {
    "kmsg-boot": [], "link-down": [], "oom": [], "aer-corrected": [], "aer-uncorrected": [("pcie", "critical")],
    "mce-corrected": [("kernel-fault", "watch")], "nmi": [("kernel-fault", "watch")],
    "disk-io-error": [("kernel-fault", "warning")], "hung-nfs-kernel": [("mount", "critical")],
}


def play(hardware, lines):
    """Logs them as far apart as they were."""
    first, seconds = None, 0
    for line in lines:
        for prefix, form in PREFIXES:
            if match := re.match(prefix, line):
                seconds = datetime.datetime.strptime(match[1], form).timestamp() if form else int(match[1])
                first, line = first or seconds, line[match.end():]
                break
        hardware.log(re.sub(r"^\S+ kernel: ", "", line), seconds=100 + max(0, seconds - (first or 0)))


@pytest.mark.parametrize("name", CAPTURES)
def test_a_real_log(machine, real_data, name):
    play(machine.hardware, (real_data / f"health/kernel/{name}.log").read_text().splitlines())
    expected, words = CAPTURES[name]
    assert machine.look() == expected
    assert all(words in finding["message"] and not finding["jobs"] for finding in machine.findings)
    if name == "xid13-43-storm":
        assert len(machine.events("Xid 13")) == 1 and not machine.events("Xid 43")
    if name == "xid79-sxid20034":
        assert "20034" in machine.findings[0]["seen"] and "serial" in machine.findings[0]["seen"]


def test_real_records_of_health_and_of_amd_gpus(machine, real_data):
    machine.hardware.write("dev/kmsg", (real_data / "health/kernel/raw-kmsg-healthy.log").read_text().strip())
    assert machine.look() == [] and "kernel-fault" not in unchecked(machine.node)
    lines = (real_data / "health/kernel/amdgpu-ras.log").read_text().splitlines()
    for line, status in zip(lines, [0, 2, 1, 2, 1, 2, 2], strict=True):
        machine.hardware.reboot()
        play(machine.hardware, [line])
        assert machine.check().returncode == status, line


@pytest.mark.parametrize("name", INJECTED)
def test_a_fault_that_was_injected_into_a_real_kernel(machine, real_data, name):
    text = (real_data / f"kernel-faults/{name}.txt").read_text()
    records = re.findall(r"^\d+,\d+,\d+,[^;\n]*;.*(?:\n [A-Z]+=.*)*", text, re.M)
    assert records
    machine.hardware.write("dev/kmsg", "\n".join(records))
    assert machine.look() == INJECTED[name]


@pytest.mark.parametrize("line, status, rule", [
    (OFF_THE_BUS, 2, "gpu-fault"),
    ("NVRM: Xid (PCI:0000:01:00 GPU-I:05): 94, pid=7, Contained: SM (0x1). RST: No, D-RST: No", 1, "gpu-fault"),
    ("NVRM: Xid (PCI:0000:01:00): 145, RLW_SRC_TRACK Nonfatal XC0 i0 Link 02 (0x1 0x2)", 0, None),
    ("nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 12028, Non-fatal, Link 32 egress non-posted PRIV error", 0, None),
    ("nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up", 2, "gpu-fault"),
    ("mlx5_core 0000:41:00.0: poll_health:833:(pid 0): device's health compromised - reached miss count", 2,
     "kernel-fault"),
    ("mce: [Hardware Error]: CPU 0: Machine Check Exception: 5 Bank 8: be00000000010090", 2, "kernel-fault"),
    ("EDAC MC0: 1 UE memory read error on CPU_SrcID#0_Ha#0_Chan#1_DIMM#0 (channel:1 slot:0)", 2, "memory-errors"),
    ("nvme nvme0: I/O 312 QID 4 timeout, reset controller", 1, "kernel-fault"),
    ("EXT4-fs (nvme0n1p2): Remounting filesystem read-only", 2, "kernel-fault"),
    ("critical medium error, dev sr0, sector 0 op 0x0:(READ)", 0, None),
    ("Out of memory: Killed process 812 (a.out) total-vm:1kB", 1, "kernel-fault"),
    ("Out of memory: Killed process 812 (slurmd) total-vm:1kB, UID:0 pgtables:4kB", 2, "kernel-fault"),
    ("Out of memory: Killed process 812 (slurmd) total-vm:1kB, UID:1000 pgtables:4kB", 1, "kernel-fault"),
    ("watchdog: BUG: soft lockup - CPU#3 stuck for 22s! [a.out:812]", 1, "kernel-fault"),
])
def test_one_line(machine, line, status, rule):
    machine.hardware.log(line)
    done = machine.check()
    assert done.returncode == status, done.stdout
    assert not rule or f": node01: {rule}" in done.stdout.splitlines()[0]


def test_a_process_cannot_forge_a_line(machine):
    machine.hardware.log(OFF_THE_BUS, facility=1)
    machine.hardware.log(
        "NVRM: Xid (PCI:0000:38:00): 43, pid=29, name=): 79, fell, Ch 00000008",
        "NVRM: Xid (PCI:0000:38:00): 13, pid=29, name=x\\x0aNVRM: Xid (PCI:0000:38:00): 79, Ch 00000008",
        "NVRM: Xid (: 79,[812]: segfault at 0 ip 0000000000401000 sp 00007ffc00000000 error 4 in a.out",
        "EDAC MC0: 1 UE [812]: segfault at 0 ip 0000000000401000 sp 00007ffc00000000 error 4 in a.out",
        "EDAC MC0: 1 UE  invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0",
        "Memory cgroup out of memory: Killed process 812 (Out of memory: ) total-vm:1kB",
        f"audit: type=1400 comm=\"{OFF_THE_BUS}\"")
    assert machine.look() == []


def test_an_applications_fault_is_an_event_on_its_job(machine):
    cgroup = "/system.slice/slurmstepd.scope/job_{}/step_0/user/task_0"
    machine.hardware.write("proc/29/cgroup", f"0::{cgroup.format(8812)}")
    machine.hardware.log("NVRM: Xid (PCI:0000:38:00): 31, pid=29, name=python, Ch 00000008, MMU Fault",
                         "oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,"
                         f"oom_memcg=/system.slice,task_memcg={cgroup.format(8813)},task=job_1,pid=30,uid=1000")
    assert machine.look() == []
    assert [event["job"] for event in machine.events("Xid 31") + machine.events("memory limit")] == ["8812", "8813"]


def test_a_finding_outlives_its_lines_and_ends_with_a_repair_or_a_reboot(machine):
    hardware = machine.hardware
    hardware.log(OFF_THE_BUS)
    assert machine.check().returncode == 2
    hardware.write("dev/kmsg", "6,900,900000000,-;the ring has moved on")
    assert "fell off the bus" in machine.check().stdout
    machine.check("--repaired")
    assert machine.check().returncode == 0
    hardware.write("dev/kmsg", f"4,901,901000000,-;{OFF_THE_BUS}")
    assert machine.check().returncode == 2
    hardware.reboot()
    assert machine.check().returncode == 0


def test_a_site_extends_and_overrides_the_patterns(machine):
    machine.hardware.log("beegfs: conn to meta01 lost", "NVRM: Xid (PCI:0000:19:00): 63, Row Remapper: New row")
    assert machine.look() == [("gpu-fault", "warning")]
    machine.configure("[kernel xid-63]\nseverity = ignore\n[kernel beegfs]\nmatches = ^beegfs: conn .* lost\n"
                      "severity = critical\nnext_step = Ring the storage team.\n")
    assert machine.look() == [("kernel-fault", "critical")]
    assert machine.findings[0]["next_step"] == "Ring the storage team."
    for section, cause in ("[kernel x]\nmatches = (", "matches"), ("[kernel xid79]\nseverity = watch", "xid79"):
        machine.configure(section)
        done = machine.check()
        assert done.returncode == 3 and cause in done.stdout + done.stderr


def test_a_log_that_cannot_be_read_is_not_ok(machine):
    (machine.hardware.root / "dev/kmsg").unlink()
    assert machine.look() == [] and "kernel-fault" in unchecked(machine.node)
    assert re.search("not checked:.* kernel-fault", machine.check().stdout.splitlines()[0])


def test_a_storm_hides_nothing_and_the_console_shows_the_lines(machine):
    runner, hardware = machine.runner, machine.hardware
    console = runner.console("-d", 0.2, "--sysroot", hardware.root, "--record", "run.ftr", columns=160)
    console.wait_for("No problems found.")
    for number in range(20):
        hardware.log(*(f"I/O error, dev sd{number}x{disk}, sector 8 op 0x0:(READ)" for disk in range(1000)))
    hardware.log(OFF_THE_BUS, "evil \x1b[2J line")
    console.wait_for("fell off the bus (Xid 79)")
    console.keys("L")
    assert "GPU has fallen off the bus." in console.wait_for("evil")

    def exported():
        return Metrics(runner.run("export", "--from", "run.ftr").stdout).values("finding_open", rule="gpu-fault")

    assert wait_for(exported) == [1]
