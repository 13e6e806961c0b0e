"""Successive snapshots that share a state folder, and the rarer ways to reach a fabric."""

import json
import shlex

from lab import Fabric, Fabtop, Nodes, wait_for
from lab.hardware import Hardware
from lab.topology import Topology


def findings(state):
    return sorted((finding["rule"], finding["severity"], finding["message"]) for finding in state["findings"])


def test_a_dead_spine_is_blamed_though_nothing_reroutes(own):
    fabric = own(Fabric(24, subnet_manager=False))
    fabric.start_opensm(options=["-o"], wait=False).wait()
    fabtop = own(Fabtop(fabric=fabric))
    state = fabtop.snapshot()
    assert findings(state) == [("subnet-manager", "critical", "no master subnet manager")]
    assert all(port["answered"] for port in state["ports"])

    fabric.unlink("spine01")
    found = [finding for finding in fabtop.snapshot()["findings"] if finding["rule"] != "subnet-manager"]
    assert [(finding["rule"], finding["where"], finding["message"]) for finding in found] == [
        ("link-down", "spine01", "the switch is down, and 1 more is silent until traffic is routed round it")]


def test_a_dead_spine_does_not_hide_a_hung_leaf(own):
    fabric = own(Fabric(Topology.fat_tree(6, hosts_per_leaf=2)))
    fabtop = own(Fabtop(fabric=fabric, config="init_time = 1\n[rule link-errors]\nenabled = no\n"))

    def places():
        return sorted((finding["rule"], finding["where"]) for finding in fabtop.snapshot()["findings"])

    assert places() == []
    fabric.unlink("spine01")
    wait_for(lambda: places() == [("link-down", "spine01")], "new routes")
    fabric.drop_mads("leaf02", 100)
    wait_for(lambda: places() == [("link-down", "spine01"), ("port-silent", "leaf02")], places)


def test_other_fabrics_and_replaced_switches_leave_no_ghosts(own):
    fabtop = own(Fabtop())
    topology = Topology.fat_tree(8)
    for replaced in [], ["leaf02"], ["leaf01"], [name for name in topology.devices if name != "node01"]:
        for name in replaced:
            topology.find(name).guid += 0x100000
        with Fabric(topology) as fabric:
            # The same words each time, so that each run finds the topology of the one before.
            env = fabric.env()
            state = fabtop.snapshot("--fabric-via", f"env LD_PRELOAD={env.pop('LD_PRELOAD')}", env=env)
        assert findings(state) == []
        assert {(port["guid"], port["port"]) for port in state["ports"]} == {
            (device.guid_text, number) for device, number in topology.ends()}
    assert len(list(fabtop.state_dir.glob("topology-*"))) == 1


def test_two_masters(own):
    fabric = own(Fabric(4))
    fabtop = own(Fabtop(fabric=fabric))
    fabric.unlink("leaf02", 19)
    fabric.unlink("leaf02", 20)
    # With another SM key, neither gives way once the halves are joined.
    fabric.start_opensm("node03", options=["-k", "0x77"])
    fabric.relink("leaf02", 19)
    fabric.relink("leaf02", 20)
    expected = ("subnet-manager", "critical", "2 subnet managers claim to be the master")
    wait_for(lambda: expected in findings(fabtop.snapshot()), "two masters")


def test_a_failover_between_runs(own):
    fabric = own(Fabric(4))
    recent, long_ago = own(Fabtop(fabric=fabric)), own(Fabtop(fabric=fabric, config="failover_window = 0.1\n"))
    assert findings(recent.snapshot()) == findings(long_ago.snapshot()) == []
    fabric.stop_opensm()
    fabric.start_opensm("node03")
    first, second = recent.snapshot(), recent.snapshot()
    assert findings(first) == findings(second) == [
        ("subnet-manager", "warning", "failover: the master subnet manager moved from node01 mlx5_0 to node03 mlx5_0")]
    assert first["subnet_manager"]["changed"] == second["subnet_manager"]["changed"]
    assert long_ago.snapshot()["subnet_manager"]["previous"] is None


def test_a_router_is_no_host(own):
    topology = Topology.fat_tree(4)
    router = topology.add_hca("gate1", description="gate1 port1")
    topology.connect(router, 1, topology.find("leaf02"), 9)
    net = own(Fabtop()).dir / "router.net"
    net.write_text(topology.text().replace(f"caguid={router.guid:#x}\nCa", f"rtguid={router.guid:#x}\nRt"))
    fabric = own(Fabric(net))
    fabtop = own(Fabtop(fabric=fabric))
    state = fabtop.snapshot()
    assert [(device["type"], device["node"]) for device in state["devices"] if device["guid"] == router.guid_text] == [
        ("router", None)]
    assert all(port["answered"] for port in state["ports"])

    fabric.unlink("leaf02", 9)
    [finding] = fabtop.snapshot()["findings"]
    assert (finding["rule"], finding["node"]) == ("link-down", None)
    assert "gate1" in finding["where"] and "router" in finding["next_step"]


def test_the_helper_runs_through_ssh(own):
    fabric = own(Fabric(4))
    nodes = own(Nodes([], login_nodes=["head"], start=False))
    head = nodes["head"]
    head.start()
    fabtop = own(Fabtop(fabric=fabric))
    # ssh passes no variables on, and a sanitized helper needs these to start with ibsim's preload.
    sanitizers = {name: value for name, value in fabtop.env.items() if name.endswith("SAN_OPTIONS")}
    via = f"{shlex.join(head.ssh_argv())} {fabric.via(env=sanitizers)}"
    fabtop.snapshot("--fabric-via", via)
    fabric.set_counter("leaf02", 1, "SymbolErrorCounter", 500)
    state = fabtop.snapshot("--fabric-via", via)
    assert len(state["ports"]) == 16 and all(port["answered"] for port in state["ports"])
    assert [(finding["rule"], finding["node"]) for finding in state["findings"]] == [("symbol-errors", "node03")]
    assert head.log().count("Accepted publickey") == 2
    wait_for(lambda: not head.processes("fabtop-fabric"), "the helper to end with its connection")

    head.break_key()
    [source] = [each for each in fabtop.snapshot("--fabric-via", via)["sources"] if each["name"] == "fabric"]
    assert source["status"] == "failed" and "Permission denied" in source["problem"]


def test_roce_ports_are_read_beside_a_sweep(own):
    fabric = own(Fabric(4))
    fabtop = own(Fabtop(fabric=fabric))
    hardware = Hardware(fabtop.dir / "root", "node02", 1, 2)
    hardware.add_hca(fabric.device("node02").guid)
    port = hardware.add_hca(0xB8CEF60300000010, 1, lid=0, link_layer="Ethernet") + "/ports/1"
    hardware.write_all(f"{port}/counters", port_xmit_data=1234)

    def snapshot():
        return json.loads(fabtop.run("snapshot", "--json", "-d", "0.2", "--scheduler", "none", "--sysroot",
                                     hardware.root, "--fabric-via", fabric.via(), bare=True).stdout)

    state = snapshot()
    [roce] = [each for each in state["ports"] if each["origin"] == "sysfs"]
    assert (roce["guid"], roce["state"], roce["peer"]) == ("0xb8cef60300000010", "active", None)
    assert roce["counters"]["PortXmitData"]["value"] == 1234
    assert len(state["ports"]) == 17
    assert not [finding for finding in state["findings"] if finding["port"]]


def test_check_lists_equal_findings_by_name(offline):
    hardware = Hardware(offline.dir / "root", "node01", 1, 2)
    for index in range(11):
        card = hardware.add_hca(0x0002C90300001000 - 16 * index, index)
        hardware.write_all(f"{card}/ports/1/counters", symbol_error=65535)
    lines = offline.run("check", "--sysroot", hardware.root, check=False).stdout.splitlines()
    names = [line.split(": ")[2].split()[-1] for line in lines if line.startswith("warning: counter-saturated")]
    assert names == [f"mlx5_{index}" for index in range(11)]
