"""fabtop check remembers the links and cards that it has seen."""

import shutil

import pytest

from lab import Hardware

GUID = 0x0002C90300000100


@pytest.fixture
def hardware(offline):
    """Four rails, a card that was never cabled, and a virtual function that is in use."""
    node = Hardware(offline.dir / "gpu01", "gpu01")
    for index in range(5):
        node.add_hca(GUID + 16 * index, index)
    node.set_link(4, up=False)
    node.add_virtual_function(GUID + 1, 5, of=0, slot="0000:41:00.1")
    node.set_link(5, up=True)
    return node


@pytest.fixture
def check(offline, hardware):
    def run(*arguments):
        done = offline.run("check", "--name", "gpu01", "--sysroot", hardware.root, *arguments, check=False)
        return done.returncode, done.stdout

    assert run()[0] == 0
    return run


def test_a_link_that_dies_is_critical_until_it_is_back(hardware, check):
    hardware.set_link(5, up=False)
    assert check()[0] == 0
    hardware.set_link(2, up=False)
    for arguments in [], ["--repaired"], []:
        status, said = check(*arguments)
        assert status == 2 and "link-down: gpu01 mlx5_2: the link is down" in said and "mlx5_4" not in said
        hardware.reboot()
    assert check("--format", "torque")[1].startswith("ERROR")
    hardware.set_link(2, up=True)
    assert check()[0] == 0


def test_a_card_that_goes_is_found_though_the_others_are_renamed(hardware, check):
    for index in 5, 4, 3, 2, 1:
        hardware.remove_hca(index)
    hardware.add_hca(GUID + 32, 1, slot="0000:43:00.0")
    hardware.add_hca(GUID + 48, 2, slot="0000:44:00.0")
    hardware.add_hca(GUID + 64, 3, slot="0000:45:00.0")
    hardware.set_link(3, up=False)
    hardware.reboot()
    status, said = check()
    assert status == 2 and "the card at 0000:42:00.0 has gone" in said and "more)" not in said
    shutil.rmtree(hardware.root / "sys/class/infiniband")
    assert check()[1].count("\ncritical: link-down") == 4


def test_a_replaced_card_is_no_finding(hardware, check):
    hardware.remove_hca(1)
    hardware.add_hca(GUID + 0x999, 1)
    assert check()[0] == 0
    hardware.set_link(1, up=False)
    assert check()[0] == 2


def test_what_is_on_purpose_can_be_forgotten(hardware, check):
    hardware.write("sys/class/infiniband/mlx5_1/ports/1/rate", "100 Gb/sec (2X HDR)")
    status, said = check()
    assert status == 1 and "link is 100 Gb/s; it was 200" in said and "--forget mlx5_1" in said
    hardware.set_link(2, up=False)
    hardware.remove_hca(3)
    status, said = check("--forget", "mlx5_0")
    assert status == 3 and "mlx5_3, mlx5_2, mlx5_1" in said
    assert check("--forget", "all", "--read-only")[0] == 3
    status, said = check("--forget", "mlx5_2")
    assert status == 2 and "mlx5_2" not in said
    assert check("--forget", "all")[0] == check()[0] == 0
    hardware.set_link(2, up=True)
    check()
    hardware.set_link(2, up=False)
    assert check()[0] == 2


def test_a_counter_that_another_tool_clears(hardware, check):
    counter = "sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error"
    hardware.write(counter, 5200)
    assert check("--repaired")[0] == 0
    hardware.write(counter, 300)
    hardware.reboot()
    assert check()[0] == 0
    hardware.write(counter, 290)
    assert check()[0] == 2


def test_efa_is_no_infiniband(offline):
    node = Hardware(offline.dir / "cloud")
    card = node.add_hca(0, link_layer="Unknown")
    shutil.rmtree(node.root / card / "ports/1/counters")
    assert [offline.run("check", "--sysroot", node.root, check=False).returncode for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("files, status, said", [
    ({"current_link_speed": "8.0 GT/s PCIe"}, 1, "above the PCIe switch at 0000:48:00.0"),
    ({"current_link_width": 4}, 1, "PCIe path to the CPU is 16 GT/s x4"),
    ({"current_link_width": 8, "max_link_width": 8}, 0, "That link can do no more"),
    ({"current_link_speed": "32.0 GT/s PCIe", "max_link_speed": "32.0 GT/s PCIe", "current_link_width": 8}, 0,
     "no findings"),
])
def test_pcie_is_judged_up_to_the_cpu(offline, files, status, said):
    node = Hardware(offline.dir / "node")
    node.add_hca(GUID, bridges=["0000:40:01.0", "0000:48:00.0", "0000:49:00.0", "0000:50:00.0", "0000:51:00.0"])
    for end in "0000:40:01.0", "0000:40:01.0/0000:48:00.0":
        node.write_all(f"sys/devices/pci0000:40/{end}", **files)
    done = offline.run("check", "--sysroot", node.root, check=False)
    assert done.returncode == status and said in done.stdout
