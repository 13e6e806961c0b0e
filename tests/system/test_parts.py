"""Cables, the memory of parts, and tickets. mlxlink is a stand-in."""

import pytest

from lab import Lab, wait_for
from lab.cables import COPPER, plug
from machine import unchecked


@pytest.fixture
def cabled(machine):
    machine.configure(f"mlxlink = {machine.hardware.root}/mlxlink\n")
    plug(machine.hardware, "SN1")
    return machine


def test_the_real_capture_is_read_with_no_option_that_clears(cabled, real_data):
    cabled.hardware.write("mlx5_0.json", (real_data / "fabrics/mlxlink-cx7-ethernet-excerpt.json").read_text())
    cabled.hardware.add_virtual_function(0x0002C90300000200, 1, 0, "0000:41:00.1")
    assert cabled.look() == []
    cable = cabled.state["ports"][0]["cable"]
    assert [cable[key] for key in ("part_number", "temperature_celsius", "rx_power_dbm", "raw_bit_error_rate",
                                   "effective_bit_error_rate")] == ["OSFP-400G-DR4", 62, 3.608, 5e-10, 0]
    assert cabled.hardware.read("calls") == "-d mlx5_0 -m -c --json"


@pytest.mark.parametrize("module, message", [
    ({"Temperature [C]": "83 [-10..80]"}, "temperature is 83 C, above its limit of 80"),
    ({"Rx Power Current [dBm]": "1,-12.5,1,1 [-8..6]"}, "received power is -12.5 dBm, below its limit of -8"),
    ({"Temperature [C]": "N/A", "Rx Power Current [dBm]": "-40"}, None), (COPPER, None)])
def test_a_module_is_judged_by_its_own_limits(cabled, module, message):
    plug(cabled.hardware, "SN1", **module)
    assert cabled.look() == [("cable", "warning")] * bool(message)
    assert not message or message in cabled.findings[0]["message"] and "serial SN1" in cabled.findings[0]["seen"]
    assert cabled.check().returncode == bool(message)


def test_a_tool_that_fails_leaves_the_cable_unchecked(cabled):
    cabled.hardware.write("mlx5_0.json", "-E- Failed to open device")
    assert cabled.look() == [] and "mlxlink" in unchecked(cabled.node)["cable"]
    assert cabled.state["ports"][0]["cable"] is None


def test_a_node_that_keeps_coming_back_is_named(machine):
    gpus = machine.add_gpus(2)
    sysroot = ["--sysroot", machine.hardware.root, "-d", 0.1, "-n", 1]
    machine.look()
    gpu = f"{machine.node['name']}:gpu1"
    for fault in range(3):
        machine.hardware.reboot()
        assert machine.look() == []
        gpus.xid(1, 48, "An uncorrectable double bit error (DBE) has been detected on GPU")
        assert ("gpu-fault", "critical") in machine.look()
        if fault < 2:
            machine.runner.run("do", "mark-repaired", gpu, "--note", f"RMA-{fault}", "--yes", *sysroot)
    assert machine.look() == [("gpu-fault", "critical"), ("repeat-offender", "watch")]
    assert machine.findings[0]["past"] == "third fault here since two repairs"
    ticket = machine.runner.run("ticket", gpu, *sysroot).stdout
    assert "RMA-0" in ticket and "RMA-1" in ticket and machine.node["gpus"][1]["serial"] in ticket
    assert machine.node["gpus"][0]["serial"] not in ticket

    (machine.runner.state_dir / "parts").write_text("damaged")
    machine.look()
    assert (machine.runner.state_dir / "parts.damaged").read_text() == "damaged"


def test_errors_that_move_with_a_cable_and_its_ticket(own):
    lab = own(Lab(4, slurm=False))
    for node in lab.nodes:
        plug(node.hardware, f"CABLE-{node.name}")
    fabtop = lab.fabtop(f"mlxlink = {lab.nodes.space.dir}/%h/mlxlink\nlocations = racks.csv\n")
    fabtop.space.write("racks.csv", "Hall 2\nName;Rack;U\nNODE[01-04];R07;12\nleaf01;R08;40\n")

    def spoil(node, total):
        lab.fabric.set_counter(node, 1, "SymbolErrorCounter", total)
        return next(finding for finding in fabtop.snapshot()["findings"] if finding["node"] == node)
    fabtop.snapshot()
    first = spoil("node02", 500)
    assert "serial CABLE-node02" in first["seen"] and first["past"] is None

    plug(lab.nodes["node02"].hardware, "CABLE-node03")
    plug(lab.nodes["node03"].hardware, "CABLE-node02")
    done = fabtop.run("do", "mark-repaired", "node02", "--note", "swapped", "--yes", "--json", "-d", 0.1)
    assert "the cable has changed from CABLE-node02 to CABLE-node03" in done.stdout
    assert spoil("node03", 500)["past"] == "the errors moved with the cable, from leaf01/2"
    assert spoil("node02", 1000)["past"].startswith("second fault here since one repair")

    fabtop.serve("--record", "run.ftr")
    wait_for(lambda: "CABLE" in fabtop.run("ticket", "leaf01/2", *fabtop.attach, check=False).stdout)
    ticket = " ".join(fabtop.run("ticket", "leaf01/2", *fabtop.attach).stdout.split())
    for expected in ("symbol errors", "rack R07, unit 12", "rack R08, unit 40", "Model ConnectX-6",
                     "Firmware 20.39.1002", "serial CABLE-node03", "Firmware unknown", "node02 loses this port",
                     "swapped; the cable has changed", "fabtop accept -w node02"):
        assert expected in ticket
    assert "rack R07" in fabtop.run("ticket", "node02", "--from", "run.ftr").stdout
    assert "no such node" in fabtop.run("ticket", "leaf09/1", *fabtop.attach, check=False).stderr
    console = fabtop.console(*fabtop.attach, "--filter", "node03", rows=70)
    console.wait_for("moved with the cable")
    console.keys("w")
    console.wait_for("To tell that the repair worked")
