"""--ibdiagnet, on dumps of a real NDR fabric and on a small one that is made here."""

import json
import lzma

import pytest

SMALL = """START_NODES
NodeDesc,NumPorts,NodeType,NodeGUID,DeviceID
"n1 mlx5_0",1,1,0x11,4129
"MF0;leaf:MQM9700/U1",65,2,0x22,54002
END_NODES
START_PORTS
NodeGuid,PortNum,MKey,LID,PortState,PortPhyState,LinkWidthActv,LinkSpeedActv
0x11,1,0x00000000deadbeef,2,4,5,2,2052
0x22,6,0x00000000deadbeef,0,4,5,2,2052
END_PORTS
START_LINKS
NodeGuid1,PortNum1,NodeGuid2,PortNum2
0x11,1,0x22,6
END_LINKS
START_SM_INFO
NodeGUID,PortNumber,Sm_Key,SmState,Priority
0x11,1,0x00000000deadbeef,3,0
END_SM_INFO
START_PM_INFO
NodeGUID,PortNumber,SymbolErrorCounter, SymbolErrorCounterExt
0x11,1,900,0
END_PM_INFO
START_PM_DELTA
NodeGUID,PortNumber,SymbolErrorCounter
0x11,1,300
END_PM_DELTA
"""


def test_a_dump_is_shown_and_nothing_is_kept_or_changed(offline):
    path = offline.space.write("dump/ibdiagnet2.db_csv", SMALL)
    text = offline.run("snapshot", "--json", "--ibdiagnet", path.parent, "--record", "run.ftr", bare=True).stdout
    state = json.loads(text)
    assert [(row["severity"], row["message"]) for row in state["findings"]] == [
        ("critical", "symbol errors 300/s while ibdiagnet ran, 900 in all")]
    assert [(port["label"], port["speed"]) for port in state["ports"]] == [(None, "NDR"), ("1/3/2", "NDR")]
    assert [device["model"] for device in state["devices"]] == ["ConnectX-7", "Quantum-2"]
    assert not state["nodes"] and not offline.state_dir.exists()
    assert "deadbeef" not in text and str(0xDEADBEEF) not in text
    assert "read-only" in offline.run("do", "disable-port", "leaf/6", "--yes", "--ibdiagnet", path, check=False).stderr
    assert offline.run("plan", "--ibdiagnet", path).stdout.endswith("n1 mlx5_0,1,leaf,6\n")


@pytest.mark.parametrize("text, complaint", [
    (SMALL[:-30], "truncated: the section PM_DELTA has no end"), (SMALL[:150], "truncated"),
    (SMALL[:SMALL.index("START_LINKS")], "no LINKS"), ("# INDEX_TABLE offset: 9\n" + SMALL, "truncated"),
    ("hello\n", "no db_csv file"), (SMALL.replace("1,0x22,6", "1,0x33,6"), "line 13: the link has an end")])
def test_a_bad_dump_says_so(offline, text, complaint):
    done = offline.run("snapshot", "--ibdiagnet", offline.space.write("dump.db_csv", text), check=False)
    assert done.returncode == 2 and complaint in done.stderr


@pytest.fixture
def dump(offline, real_data):
    def unpack(*names):
        for name in names:
            text = lzma.open(real_data / f"fabrics/{name}.xz", "rt").read()
            folder = offline.space.write(f"dump/ibdiagnet2.{name.split('.')[1]}", text).parent
        return ["--ibdiagnet", folder]
    return unpack


def test_the_real_dump(offline, dump):
    options = dump("ndr-ibdiagnet2.db_csv", "ndr-ibdiagnet2.cables")
    state = offline.snapshot(*options)
    erring = {port["guid"] for port in state["ports"] if port["counters"]["SymbolErrorCounter"]["value"]}
    assert len(state["ports"]) == 542 and len(erring) == 14
    assert erring <= {finding["port"]["guid"] for finding in state["findings"] if finding["port"]}
    assert {finding["rule"] for finding in state["findings"]} <= {"symbol-errors", "counter-saturated"}
    switch = next(device for device in state["devices"] if device["short_name"] == "ib-switch-sequoia")
    assert (switch["model"], switch["firmware"], switch["temperature_celsius"]) == ("Quantum-2", "31.2012.1024", 46)
    port = next(port for port in state["ports"] if (port["guid"], port["port"]) == ("0xb0cf0e0300e5b940", 1))
    assert (port["label"], port["cable"]["serial"], port["cable"]["temperature_celsius"]) == (
        "1/1/1", "G2430283435", 58)
    cables = [port["cable"] for port in state["ports"] if port["cable"]]
    assert {cable["temperature_celsius"] for cable in cables if cable["passive"]} == {None}

    ticket = offline.run("ticket", "0xb0cf0e0300e5b940/1/1/1", *options).stdout
    assert "G2430283435" in ticket and "also holds port 2 (1/1/2)" in ticket and "rack unknown" in ticket
    for name in "ndr-ibdiagnet2.ibnetdiscover", "site-spreadsheet-ndt.csv":
        plan = dump(name)[1] / f"ibdiagnet2.{name.split('.')[1]}"
        wrong = [row["message"] for row in offline.snapshot(*options, "--plan", plan)["findings"]
                 if row["rule"] == "miswired"]
        assert wrong == (["400 planned links are missing"] if "site" in name else [])
    assert "fabtop_port_answered" in offline.run("export", *options).stdout
    offline.console(*options).wait_for("DUMP")


def test_a_dump_without_counters_is_not_called_healthy(offline, dump):
    state = offline.snapshot(*dump("ndr-earlier-with-vports.db_csv"))
    [source] = [source for source in state["sources"] if source["name"] == "fabric"]
    assert source["status"] == "degraded" and "no counters" in source["problem"] and not state["findings"]
