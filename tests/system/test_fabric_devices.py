"""What real devices do: their counters, their silences, and the bytes and keys that they must be sent."""

import csv
import lzma
import re
import signal
import struct
from pathlib import Path

import pytest

from dialogs import choose
from lab import Fabric, Fabtop, Hardware, Lab, wait_for

ERRORS = """SymbolErrorCounter LinkErrorRecoveryCounter LinkDownedCounter PortRcvErrors PortRcvRemotePhysicalErrors
    PortRcvSwitchRelayErrors PortXmitDiscards PortXmitConstraintErrors PortRcvConstraintErrors
    LocalLinkIntegrityErrors ExcessiveBufferOverrunErrors VL15Dropped""".split()


def faults(state):
    return [(f["severity"], f["rule"], f["where"]) for f in state["findings"] if f["severity"] != "watch"]


def section(text, name):
    return list(csv.DictReader(text.split(f"START_{name}\n")[1].split(f"END_{name}\n")[0].splitlines()))


def serve_counters(fabric, lids, rows, scale):
    """Makes the ports answer with the captured error counters, or with `scale` 0 as they were when new."""
    for row in rows:
        lid, port = lids[row["NodeGUID"]], int(row["PortNumber"])
        narrow, wide = ([scale * int(row[name + form]) for name in ERRORS] for form in ("", "Ext"))
        nibbles = narrow[9] << 4 | narrow[10]
        replies = {"0-1": struct.pack(">2xHI", 1 << 9, 2 << 5),
                   f"{port}-18": struct.pack(">xB2xH2B4H2BxB2xH", port, *narrow[:9], nibbles, narrow[11]),
                   f"{port}-29": struct.pack(">xB70x12Q", port, *wide)}
        for name, data in replies.items():
            (fabric.devices / f"reply-{lid}-{name}").write_bytes(data.ljust(192, b"\0"))


def test_the_counters_and_labels_of_a_real_ndr_fabric(own, offline, real_data):
    def capture(kind):
        return lzma.decompress((real_data / f"fabrics/ndr-ibdiagnet2.{kind}.xz").read_bytes()).decode()

    dump = capture("db_csv")
    fabric = own(Fabric(offline.space.write("ndr", capture("ibnetdiscover")), real_devices=True))
    lids = {device.guid_text: fabric.lid(device) for device in fabric.topology.devices.values()}
    rows = section(dump, "PM_INFO")
    bad = {row["NodeGUID"]: int(row["SymbolErrorCounter"]) for row in rows if row["SymbolErrorCounter"] != "0"}
    assert len(bad) == 14

    serve_counters(fabric, lids, rows, 1)
    state = own(Fabtop(fabric=fabric)).snapshot()
    totals = {port["guid"]: port["counters"]["SymbolErrorCounter"]["value"] for port in state["ports"]}
    assert {guid: total for guid, total in totals.items() if total} == bad
    # Five full symbol counters, and the one of damaged packets whose wide form has underflowed.
    assert [fault[:2] for fault in faults(state)] == [("warning", "counter-saturated")] * 6
    labels = {(row["NodeGUID"], int(row["PortNum"])): row["Label"] for row in section(dump, "PORT_HIERARCHY_INFO")}
    labelled = [port for port in state["ports"] if port["label"]]
    assert len(labelled) > 250 and all(port["label"] == labels[port["guid"], port["port"]] for port in labelled)

    fabtop = own(Fabtop(fabric=fabric))
    serve_counters(fabric, lids, rows, 0)
    assert not fabtop.snapshot()["findings"]
    serve_counters(fabric, lids, [row for row in rows if row["NodeGUID"] in bad], 1)
    findings = fabtop.snapshot()["findings"]
    assert {f["port"]["guid"]: f["severity"] for f in findings if f["rule"] == "symbol-errors"} == {
        guid: "critical" if count >= 120 else "warning" if count >= 50 else "watch" for guid, count in bad.items()}
    assert not any("18,446" in finding["message"] for finding in findings)


def test_every_page_reads_well_with_real_names(own, real_data):
    fabric = own(Fabric(real_data / "fabrics/topograph-ndr.topo"))
    fabtop = own(Fabtop(fabric=fabric))
    fabtop.snapshot()
    fabric.set_counter("MF0;B09-P1-IBLEAF-04-08:MQM9701/U1", 1, "SymbolErrorCounter", 9000)
    fabtop.run("record", "run.ftr", "-d", "0.2", "-n", "4")
    for columns, rows in (80, 60), (160, 45):
        console = fabtop.console("replay", "run.ftr", "--at", "-0s", columns=columns, rows=rows)
        assert "b08-p1-dgx-08-c01 HCA-5 ↔" in console.line("▶ CRIT")
        assert "1 crit" in console.line("REPLAY") and "2,228 ports" in console.screen()
        console.type("\r\r")
        console.wait_for(re.compile(r"SymbolErrorCounter +9,000 +0/s +0 +0/s"))
        console.keys("2")
        assert re.search(r"B09-P1-IBLEAF-04-08/1 +b08-p1-dgx-08-c01 HCA-5", console.line(re.compile("▶ B09")))
        console.type("7/level=critical\r")
        assert "SPINE" not in console.wait_for(" 2 lines")
        console.keys("Enter")
        console.wait_for(re.compile(r"PORT +PEER +LEVEL +LINK +TX +RX.*\n +1 1/1/1 +b08-p1-dgx-08-c01 HCA-5 +CRIT"))


def test_a_far_end_that_hung_before_the_first_run(own):
    fabric = own(Fabric(4))
    fabric.drop_mads("node04", 100)
    assert faults(own(Fabtop(fabric=fabric)).snapshot()) == [("warning", "port-silent", "leaf02/2")]


def test_a_master_that_is_busy_is_no_finding(own):
    fabric = own(Fabric(4))
    fabtop = own(Fabtop(fabric=fabric))
    fabtop.snapshot()
    fabric.opensm.send_signal(signal.SIGSTOP)
    threads = list(Path(f"/proc/{fabric.opensm.pid}/task").glob("*/status"))
    wait_for(lambda: all("(stopped)" in thread.read_text() for thread in threads))
    state = fabtop.snapshot()
    assert not state["findings"] and state["subnet_managers"][0]["priority"] is None


def test_ports_are_set_with_the_bytes_of_ibportstate(own):
    def sets(smps):
        return [smp for smp in smps() if smp[0] == "02"]

    theirs, ours = (own(Fabric(4, real_devices=True)) for _ in range(2))
    fabtop = own(Fabtop(fabric=ours))
    console = fabtop.console("-d", "0.2", columns=160)
    console.wait_for("master on")
    for port, operation in (1, "Reset"), (2, "Disable"), (2, "Enable"):
        expected, sent = theirs.tap_smps(), ours.tap_smps()
        # By the helper's own route, since PortInfo holds the port that the query arrived at.
        theirs.run("ibportstate", "-D", "0,1,19,2", port, operation.lower())
        console.type(f"2/\x15name=leaf02/{port}\r")
        console.wait_for(re.compile(f"▶ leaf02/{port} .*{'disabled' if operation == 'Enable' else 'HDR'}"))
        choose(console, f"{operation} the switch port", then="Do it?")
        console.keys("y")
        console.wait_for("1 of 1 succeeded")
        console.keys("Escape")
        console.wait_until_gone("1 of 1 succeeded")
        assert sets(sent) == sets(expected) and sets(sent)[0][2] == f"8000000{port}"


def test_an_idle_fabric_gets_few_smps(own):
    fabric = own(Fabric(36, real_devices=True))
    fabtop = own(Fabtop(fabric=fabric))
    smps = fabric.tap_smps()
    fabtop.start("record", "run.ftr")

    def polls():
        return [at for at, smp in enumerate(smps()) if smp[1] == "0020"]

    # The master is asked every 3.8 s at the most, which measures the time. The start is left out.
    wait_for(lambda: len(polls()) > 5, "five polls of the master", timeout=90, interval=0.5)
    assert (polls()[5] - polls()[1]) / (4 * 3.8) / 72 <= 0.3


def test_m_keys_come_from_opensm(own):
    """ibsim keeps no keys, so OpenSM's own file is given some: each port's GUID."""
    fabric = own(Fabric(4, real_devices=True))
    path = fabric.space.dir / "opensm1/guid2mkey"
    guids = wait_for(lambda: path.exists() and re.findall(r"^0x(\w+) ", path.read_text(), re.M), "OpenSM's keys")
    fabric.stop_opensm()
    path.write_text(re.sub(r"(0x\w+) 0x0+", r"\1 \1", path.read_text()))
    fabtop = own(Fabtop(fabric=fabric))
    fabtop.snapshot()
    smps = fabric.tap_smps()
    assert all(port["answered"] for port in fabtop.snapshot()["ports"])
    assert {smp[3] for smp in smps()} == set(guids)

    fabtop.config.write_text(f"guid2mkey = {fabtop.space.write('keys', 'secret words')}\n")
    [source] = [source for source in fabtop.snapshot()["sources"] if source["name"] == "fabric"]
    assert source["status"] == "failed" and "has no line of" in source["problem"] and "secret" not in source["problem"]


def test_a_limited_member_says_so(own):
    fabric = own(Fabric(4))
    console = own(Fabtop(fabric=fabric)).console("-d", "0.2", columns=200)
    console.wait_for("master on")
    # ibsim's library keeps each client's sysfs in a folder.
    for table in fabric.space.dir.glob("sys-*/sys/class/infiniband/*/ports/1/pkeys/0"):
        table.write_text("0x7fff")
    console.wait_for("no full member of the default partition")


@pytest.mark.namespaces
def test_the_nvswitch_bridge_is_not_swept(offline):
    """The real libibumad on a private /sys. There is no umad device, so the helper only names its choice."""
    node = Hardware(offline.dir / "b200")
    for index, slot in enumerate(["0000:05:00.0", "0000:05:00.2", "0000:18:00.0", "0000:19:00.0"]):
        card = node.add_hca(0x0002C90300000100 + 16 * index, index, slot=slot)
        node.write(f"{card}/ports/1/pkeys/0", "0xffff")
        node.write(f"{card}/device/vpd", "VA MLX:SMDL=SW_MNG" if index == 0 else "VA MLX:MODL=C7")
    node.write("sys/class/infiniband/mlx5_2/ports/1/cap_mask", "0xa651ec48")
    node.write("sys/class/infiniband_mad/abi_version", 5)
    via = f"unshare -rm sh -c 'mount -n --bind {node.root}/sys /sys && exec $0'"
    assert "umad device of mlx5_3 " in offline.snapshot("--fabric-via", via)["sources"][0]["problem"]


def test_a_power_cut_is_one_finding(own):
    lab = own(Lab(hosts=36, nodes=False, slurm=dict(slurmd=False)))
    fabtop = lab.fabtop("scheduler_nodes_interval = 0.3\n")
    dead = lab.names[18:32]
    console = fabtop.console("-d", "0.2", "--record", "run.ftr", "-w", ",".join(lab.names), "--no-nodes", rows=60)
    console.wait_for("master on")
    lab.fabric.command(*(f'Unlink "{host}"[1]' for host in dead))
    console.wait_for(re.compile(r"CRIT +node19 and 13 more +14 links to hosts are down"))
    console.wait_for(" 1 problem")
    console.keys("Enter")
    console.wait_for("node32 mlx5_0 ↔ leaf02/14")
    console.keys("Escape")

    lab.slurm.drain("node[19-32]", "power")
    console.wait_for(re.compile(r"WATCH +node19 and 13 more +14 links are down, to hosts that are out of service"))
    console.wait_until_gone("CRIT")
    console.keys("q")
    console.wait_for_exit()
    state = fabtop.snapshot("--from", "run.ftr")
    [finding] = state["findings"]
    assert finding["nodes"] == dead
    assert [member["where"] for member in finding["members"]] == [
        f"{host} mlx5_0 ↔ leaf02/{port}" for port, host in enumerate(dead, 1)]
    assert sum(port["severity"] == "watch" for port in state["ports"]) == 28
    assert len(state["events"]) < 25
