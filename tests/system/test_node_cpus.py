"""CPUs and HCAs: captures of real machines, and the lab's generated trees."""

import shutil
import subprocess

import pytest

from lab import Fabtop, Hardware, Nodes

# capture: {package id: (online CPUs, lowest MHz, highest MHz, nominal MHz)}
CAPTURES = {
    "128arm-2pa2n8cluster4co": {36: (64, None, None, None), 8442: (64, None, None, None)},
    "16em64t-4s2c2t-offlines": {package: (cpus, 2593, 2593, 2600) for package, cpus in enumerate([4, 2, 2, 4])},
    "256ppc-8n8s4t": {0: (256, 3864, 3864, None)},
    "32em64t-2n8c+dax+nvme+mic+dimms": {0: (8, 2701, 2701, 2700), 1: (8, 2701, 2701, 2700)},
}


def unpack(archive, folder):
    """Leaves out the thousands of files on caches, memory blocks and disks."""
    folder.mkdir(parents=True, exist_ok=True)
    unread = [f"--exclude={name}" for name in ("cache", "memory", "device-tree", "block", "power")]
    subprocess.run(["tar", "-xf", archive, "-C", folder, *unread], check=True)
    return next(folder.iterdir())


def read_tree(runner, root, *arguments):
    state = runner.snapshot("--sysroot", root, "-n", "1", *arguments)
    assert state["findings"] == []
    return state["nodes"][0]


@pytest.mark.parametrize("name", CAPTURES)
def test_capture(offline, real_data, tmp_path, name):
    node = read_tree(offline, unpack(real_data / f"nodes/hwloc-{name}.tar.bz2", tmp_path))
    assert {socket["id"]: (socket["cpus"], socket["mhz_min"], socket["mhz_max"], socket["mhz_nominal"])
            for socket in node["sockets"]} == CAPTURES[name]
    assert len(node["cores"]) == node["cpus"]
    assert node["load_percent"] is None
    assert node["system"]["cpu_model"].startswith(("Intel", "Arm", "POWER7"))


def test_hybrid_capture(offline, real_data, tmp_path):
    root = unpack(real_data / "nodes/hwloc-20em64t-hybrid-1p6c2t+2ca4co1t.tar.bz2", tmp_path)
    node = read_tree(offline, root)
    assert [(socket["cpus"], socket["governor"], socket["driver"]) for socket in node["sockets"]] == [
        (20, "powersave", "intel_pstate")]
    assert [core["mhz_nominal"] for core in node["cores"]] == [1900] * 12 + [1400] * 8
    for core in node["cores"]:
        khz = int((root / f"sys/devices/system/cpu/cpu{core['cpu']}/cpufreq/scaling_cur_freq").read_text())
        assert abs(core["mhz"] - khz / 1000) <= 0.5


def test_h100_capture(offline, real_data, tmp_path):
    unpack(real_data / "nodes/h100-sys-class-infiniband.tar.gz", tmp_path / "sys/class/infiniband")
    node = offline.snapshot("--sysroot", tmp_path, "-n", "1")["nodes"][0]
    ports = [(port["state"], port["link_layer"], port["width"], port["speed"], port["rate_gbps"])
             for hca in node["hcas"] for port in hca["ports"]]
    assert ports == [("active", "InfiniBand", "4x", "NDR", 400)] * 8 + [("active", "Ethernet", "2x", "NDR", 200)]
    assert node["cpus"] is None and node["sockets"] == []


def test_hca_has_what_ibstat_shows(offline, tmp_path):
    Hardware(tmp_path).add_hca(0x0002C90300000160, lid=12)
    hca = read_tree(offline, tmp_path)["hcas"][0]
    assert (hca["guid"], hca["type"], hca["firmware"], hca["driver"]) == (
        "0x0002c90300000160", "MT4123", "20.39.1002", "mlx5_core")
    port = hca["ports"][0]
    assert (port["guid"], port["lid"], port["sm_lid"], port["physical_state"], port["capability_mask"]) == (
        "0x0002c90300000161", 12, 1, "LinkUp", "0xa651e848")


def gaps(node):
    return {gap["rule"]: gap["reason"] for gap in node["unchecked"]}


def test_amd_base_frequency_is_not_the_boost(offline, tmp_path):
    tree = Hardware(tmp_path, sockets=1, cores=1)
    cpu = "sys/devices/system/cpu/cpu0"
    (tmp_path / cpu / "cpufreq/base_frequency").unlink()
    tree.write("proc/cpuinfo", "processor\t: 0\ncpu family\t: 25\nmodel name\t: AMD EPYC 7763 64-Core Processor")
    tree.write_all(f"{cpu}/cpufreq", cpuinfo_max_freq=3529052, scaling_available_frequencies="2450000 1500000 ")
    assert read_tree(offline, tmp_path)["sockets"][0]["mhz_nominal"] == 2450
    tree.write(f"{cpu}/cpufreq/scaling_driver", "amd-pstate-epp")
    tree.write(f"{cpu}/acpi_cppc/nominal_freq", 2451)
    assert read_tree(offline, tmp_path)["sockets"][0]["mhz_nominal"] == 2451


def test_a_tree_of_two_files_says_what_it_cannot_judge(offline, tmp_path):
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/stat").write_text("cpu 9 0 0 1\ncpu0 9 0 0 1\ncpu1 9 0 0 1\n")
    (tmp_path / "proc/cpuinfo").write_text("".join(
        f"processor\t: {cpu}\ncpu MHz\t\t: {mhz}.000\nphysical id\t: {cpu}\n\n"
        for cpu, mhz in enumerate([2501, 1200])))
    node = read_tree(offline, tmp_path)
    assert [(socket["id"], socket["mhz_mean"]) for socket in node["sockets"]] == [(0, 2501), (1, 1200)]
    assert "load is unknown" in gaps(node)["socket-slow"]
    assert "cannot be identified" in gaps(node)["uniformity"]


def test_a_missing_sysroot_is_said(offline, tmp_path):
    assert "sysroot cannot be read" in read_tree(offline, tmp_path / "nothing")["agent"]["lacks"]


def test_only_the_busy_slow_socket_is_a_finding(own):
    nodes = own(Nodes(["busy", "idle", "tickless"]))
    for node in nodes:
        node.hardware.set_mhz(1200, socket=1)
        node.hardware.set_cpufreq("scaling_max_freq", 1200000, socket=1)
        node.hardware.set_load(0.02 if node.name == "idle" else 1)
    nodes["tickless"].hardware.write("sys/devices/system/cpu/nohz_full", "6-11")
    state = own(Fabtop(nodes=nodes, config="slow_socket_after = 0.4\n")).snapshot("-n", "6")
    [finding] = state["findings"]
    assert (finding["rule"], finding["where"]) == ("socket-slow", "busy socket 1")
    assert "scaling_max_freq" in finding["next_step"]


def busy_tree(runner, root, **shape):
    hardware = Hardware(root, **shape)
    hardware.set_load(1)
    runner.space.every(0.05, hardware.tick)
    runner.config.write_text("slow_socket_after = 1\n")
    return hardware


def test_arm_is_judged_by_the_measured_frequency(offline, tmp_path):
    hardware = busy_tree(offline, tmp_path)
    hardware.set_cpufreq("cpuinfo_avg_freq", 2490000)
    hardware.set_cpufreq("cpuinfo_avg_freq", 900000, socket=1)
    hardware.write("proc/cpuinfo", "\n".join(f"processor\t: {cpu}\nCPU implementer\t: 0x41\n" for cpu in hardware.cpus))
    state = offline.snapshot("--sysroot", tmp_path, "-d", 0.5, "-n", 8)
    assert [socket["mhz_mean"] for socket in state["nodes"][0]["sockets"]] == [2490, 900]
    assert [finding["rule"] for finding in state["findings"]] == ["socket-slow"]


def test_a_node_whose_busy_cpus_are_all_nohz_full_is_unchecked(offline, tmp_path):
    hardware = busy_tree(offline, tmp_path)
    hardware.write("sys/devices/system/cpu/nohz_full", "1-11")
    hardware.set_load(0.02, cpus=[0])
    hardware.set_mhz(1200, socket=1)
    node = offline.snapshot("--sysroot", tmp_path, "-d", 0.5, "-n", 5)["nodes"][0]
    assert "socket-slow" in [entry["rule"] for entry in node["unchecked"]]


@pytest.mark.parametrize("job_cpus, status", [("0-1", 0), ("2-3", 1)])
def test_a_governor_that_a_job_has_set_on_its_own_cpus_is_no_fault(offline, tmp_path, job_cpus, status):
    hardware = Hardware(tmp_path)
    for cpu in 0, 1:
        hardware.write(f"sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_governor", "userspace")
    hardware.add_rank(901, "solver", 5001, job_cpus)
    hardware.write_all("proc/901", environ="SLURM_JOB_ID=41\0SLURM_CPU_FREQ_REQ=2000000\0",
                       cgroup="0::/system.slice/slurmstepd.scope/job_41/step_0/user/task_0")
    offline.space.every(0.05, hardware.tick)
    hardware.tick()
    done = offline.run("check", "--sysroot", tmp_path, check=False)
    assert (done.returncode, "governors" in done.stdout) == (status, bool(status)), done.stdout


def test_a_node_with_no_nominal_frequency_is_compared_with_its_like(own):
    nodes = own(Nodes(4, cores=1))
    for node in nodes:
        node.hardware.set_load(1)
        node.hardware.set_mhz(400 if node.name == "node04" else 3100)
        for path in node.hardware.root.glob("sys/devices/system/cpu/cpu*/cpufreq"):
            shutil.rmtree(path)
        node.hardware.write("proc/cpuinfo", node.hardware.read("proc/cpuinfo").replace(" @ 2.50GHz", ""))
    runner = own(Fabtop(nodes=nodes, config="slow_socket_after = 1\n"))
    state = runner.snapshot("--sysroot", str(nodes["node01"].hardware.root).replace("node01", "%h"), "-d", 0.5, "-n", 8)
    assert {(found["node"], found["message"]) for found in state["findings"] if found["rule"] == "socket-slow"} == {
        ("node04", "400 MHz under load; like nodes run 3100")}


def test_two_sizes_of_a_virtual_machine_are_no_failed_parts(own):
    nodes = own(Nodes(5, cores=1))
    for node in nodes:
        node.hardware.set_memory((32 if node.name > "node03" else 64) << 20, 30 << 20)
        node.hardware.write("proc/cpuinfo", node.hardware.read("proc/cpuinfo").replace(
            "model name", "flags\t\t: fpu hypervisor\nmodel name"))
    state = own(Fabtop(nodes=nodes)).snapshot("--sysroot", str(nodes["node01"].hardware.root).replace("node01", "%h"))
    assert [found["message"] for found in state["findings"] if found["severity"] != "watch"] == []
