"""Memory, PCIe, mounts, RoCE and clocks, on generated nodes."""

import glob
import shutil
import time

import pytest

from lab import Fabtop, Nodes, wait_for
from machine import unchecked, verdicts

DRIVE = dict(speed="16.0 GT/s PCIe", lanes=4, vendor="0x144d", device="0xa80a", **{"class": "0x010802"})
PORT = "sys/class/infiniband/mlx5_1/ports/1"


@pytest.mark.parametrize("counts, expected", [
    (dict(uncorrected=1, age_seconds=10**7), [("memory-errors", "critical")]), (dict(corrected=9), []),
    (dict(corrected=10), [("memory-errors", "watch")]), (dict(corrected=100), [("memory-errors", "warning")]),
    (dict(corrected=5000, age_seconds=10**7), [])])
def test_memory_errors(machine, counts, expected):
    machine.hardware.set_dimm_errors(**counts)
    assert machine.look() == expected
    assert all("DIMM CPU_SrcID#0_Ha#0_Chan#0_DIMM#0" in finding["message"] for finding in machine.findings)


def test_corrected_errors_are_judged_by_what_they_gain_between_checks(machine):
    for corrected, status in (5000, 0), (5003, 0), (5200, 1):
        machine.hardware.set_dimm_errors(corrected, age_seconds=10**7)
        assert machine.check().returncode == status


def test_no_memory_controller_is_not_ok(machine):
    shutil.rmtree(machine.hardware.root / "sys/devices/system/edac")
    assert machine.look() == [] and "memory-errors" in unchecked(machine.node)


def test_the_path_of_a_drive(machine):
    hardware = machine.hardware
    folder = hardware.add_pci("0000:73:00.0", ["0000:70:01.0", "0000:71:00.0", "0000:72:00.0"], **DRIVE)
    hardware.set_pcie_errors("0000:73:00.0", corrected=120)
    assert machine.look() == []
    hardware.write(f"{folder}/../../current_link_width", 2)
    assert machine.look() == [("pcie", "warning")] and "0000:71:00.0" in machine.findings[0]["seen"]
    hardware.write(f"{folder}/../../current_link_width", 4)
    assert machine.check().returncode == 0
    hardware.set_pcie_errors("0000:73:00.0", corrected=900)
    assert "corrected PCIe errors a minute" in machine.check().stdout
    hardware.write(f"{folder}/../../../aer_rootport_total_err_fatal", 1)
    assert machine.look() == [("pcie", "critical")]


def test_an_idle_gpu_may_be_slow_but_not_narrower_than_its_twin(machine):
    gpus = machine.add_gpus(2)
    folder = f"sys/bus/pci/devices/{gpus.address(1)}"
    machine.hardware.write(f"{folder}/current_link_speed", "2.5 GT/s PCIe")
    assert machine.look() == []
    machine.hardware.write(f"{folder}/current_link_width", 8)
    assert machine.look() == [("pcie", "warning")] and "GPU 1" in machine.findings[0]["message"]


def test_a_disk_gone_read_only_and_a_lustre_target_away(machine):
    hardware = machine.hardware
    machine.configure("mount_slow_after = 1\nmount_warning_percent = 0\nmount_critical_percent = 0\n")
    hardware.add_mount("/lustre", "lustre", "10.0.0.1@o2ib:/scratch")
    for number, state in enumerate(["FULL", "IDLE", "DISCONN\tDEACTIVATED"]):
        hardware.write(f"proc/fs/lustre/osc/scratch-OST{number}-osc/ost_server_uuid", f"scratch-OST{number}\t{state}")
    assert machine.look() == []
    hardware.write("proc/fs/lustre/osc/scratch-OST0-osc/ost_server_uuid", "scratch-OST0_UUID\tDISCONN")
    hardware.add_mount("/local disk", "xfs", "/dev/sdb", "rw", "ro")
    machine.look()
    assert sorted(f["message"] for f in machine.findings) == ["/local disk has gone read-only",
                                                              "/lustre has targets that are away"]


@pytest.fixture
def roce(machine):
    machine.hardware.add_hca(0x0002C90300000200, 1, 0, "Ethernet")
    machine.hardware.write(f"{PORT}/gid_attrs/ndevs/0", "eth1")
    machine.configure("roce_after = 0\n")
    return machine


def count(hardware, **counters):
    """Those that the port has no file for are ethtool's."""
    own = {"local_ack_timeout_err": 0, "np_cnp_sent": 0, "rp_cnp_handled": 0, "np_ecn_marked_roce_packets": 0}
    other = {"rx_crc_errors_phy": 0, "link_down_events_phy": 0, "tx_pause_storm_error_events": 0,
             "rx_corrected_bits_phy": 0}
    hardware.write_all(f"{PORT}/hw_counters", **{name: 7000 + counters.get(name, 0) for name in own})
    hardware.write("sos_commands/networking/ethtool_-S_eth1", "NIC statistics:\n" + "\n".join(
        f"     {name}: {70 + counters.get(name, 0)}" for name in other))


@pytest.mark.parametrize("gains, status, words", [
    (dict(np_cnp_sent=10**9, rp_cnp_handled=10**9, np_ecn_marked_roce_packets=10**9, rx_corrected_bits_phy=10**9), 0,
     "OK"),
    (dict(local_ack_timeout_err=5000), 1, "roce-errors"), (dict(tx_pause_storm_error_events=1), 2, "pause storms"),
    (dict(rx_crc_errors_phy=9000), 2, "mlx5_1"), (dict(link_down_events_phy=9), 2, "link-flapping")])
def test_roce_counters(roce, gains, status, words):
    count(roce.hardware)
    assert roce.check().returncode == 0
    count(roce.hardware, **gains)
    done = roce.check()
    assert done.returncode == status and words in done.stdout, done.stdout


def test_a_real_roce_port(roce, real_data):
    shutil.copytree(real_data / "health/roce/mlx5_bond_0/ports/1", roce.hardware.root / PORT, dirs_exist_ok=True,
                    copy_function=shutil.copyfile)
    assert roce.look("-n", 8) == [] and "ethtool" in unchecked(roce.node)["roce-errors"]


def test_a_mount_that_like_nodes_have(own):
    nodes = own(Nodes(4, cores=1))
    for node in nodes:
        node.hardware.add_mount("/home", "autofs", "auto.home")
        if node.name != "node03":
            node.hardware.add_mount("/scratch", "gpfs", "scratch", "ro", "ro")
    fabtop = own(Fabtop(nodes=nodes))
    [finding] = fabtop.snapshot("--sysroot", nodes.space.dir / "%h")["findings"]
    assert (finding["node"], finding["message"]) == ("node03", "/scratch is not mounted")


@pytest.mark.namespaces
@pytest.mark.parametrize("option, fill, words", [("size=64k", "head -c 64k /dev/zero >/dev/shm/x", "/dev/shm is full"),
                                                 ("nr_inodes=2", ": >/dev/shm/x", "/dev/shm is out of inodes")])
def test_a_file_system_that_is_really_full(own, option, fill, words):
    nodes = own(Nodes(1, cores=1, start=False))
    nodes["node01"].setup += [f"mount -n -t tmpfs -o {option} small /dev/shm", fill]
    nodes.start()
    state = own(Fabtop(nodes=nodes)).snapshot()
    assert verdicts(state) == [("mount", "critical")] and state["findings"][0]["message"] == words


def test_a_clock_that_differs(own):
    """The console's own clock is set back, since the agent is static and takes no preload."""
    nodes = own(Nodes(3, cores=1))
    fabtop = own(Fabtop(nodes=nodes))
    library = glob.glob("/usr/lib/*/faketime/libfaketime.so.1")[0]
    wrong = dict(LD_PRELOAD=library, FAKETIME="-300", FAKETIME_DONT_FAKE_MONOTONIC="1")
    began = time.time()
    state = fabtop.snapshot(env=wrong)
    assert verdicts(state) == [], "three nodes outvote this host"
    assert all(abs(node["clock_offset_seconds"] - 300) < time.time() - began for node in state["nodes"])
    state = wait_for(lambda: fabtop.snapshot("-w", "node01", env=wrong))
    assert verdicts(state) == [("clock-skew", "critical")]
