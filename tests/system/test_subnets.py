"""Several subnets in one run, each with its own ibsim and OpenSM."""

import pytest

from lab import Fabric, Fabtop, Topology, wait_for

HOSTS = ["node01", "node02", "node03", "node04"]


def storage_topology():
    """The same hosts, by their second cards."""
    topology = Topology()
    switch = topology.add_switch("store")
    for port, host in enumerate(HOSTS, 1):
        topology.connect(topology.add_hca(host, 1), 1, switch, port)
    for device in topology.devices.values():
        device.guid += 0x100000
    return topology


def sections(**vias):
    return "".join(f"[fabric {name}]\nfabric_via = {via}\n" for name, via in vias.items())


def statuses(state):
    return {source["name"]: source["status"] for source in state["sources"] if source["name"].startswith("fabric")}


def places(state):
    return sorted((finding["rule"], finding["where"]) for finding in state["findings"])


@pytest.fixture
def fabrics(own):
    return own(Fabric(4)), own(Fabric(storage_topology()))


def test_each_has_its_manager_findings_routes_and_actions(own, fabrics):
    compute, storage = fabrics
    fabtop = own(Fabtop(compute, config=sections(compute=compute.via(), storage=storage.via())))
    state = fabtop.snapshot()
    assert statuses(state) == {"fabric": "ok", "fabric storage": "ok"} and not state["findings"]
    assert [(subnet["name"], subnet["subnet_manager"]["name"]) for subnet in state["subnets"]] == [
        ("compute", "node01 mlx5_0"), ("storage", "node01 mlx5_1")]
    assert all(state[key] == state["subnets"][0][key] for key in ("subnet_manager", "local_port", "sweep"))
    assert sum(port["subnet"] == "storage" for port in state["ports"]) == 8
    assert "store" in fabtop.run("route", "node02 mlx5_1", "node03").stdout
    assert "swept 8 ports of the subnet storage" in fabtop.run("doctor", "-d", 0.1, check=False).stdout

    fabtop.run("do", "disable-port", "store/3", "--yes", "--count", 1)
    assert ".Disabled" in storage.run("smpquery", "portinfo", storage.lid("store"), 3)
    assert ".Disabled" not in compute.run("smpquery", "portinfo", compute.lid("leaf01"), 3)
    storage.stop_opensm()
    state = fabtop.snapshot()
    assert [place for place in places(state) if place[0] == "subnet-manager"] == [("subnet-manager", "subnet storage")]
    assert state["subnet_manager"]["masters"] == 1


def test_one_that_fails_does_not_touch_the_other(own, fabrics):
    compute, storage = fabrics
    fabtop = own(Fabtop(compute))
    gate = fabtop.space.write("gate", '#!/bin/sh\n[ -e "$0.shut" ] && exit 1\necho $$ >"$0.pid"\nexec "$@"\n', 0o755)
    fabtop.config.write_text(sections(storage=f"{gate} {storage.via()}", compute=compute.via()))
    fabtop.serve()

    def now():
        return fabtop.snapshot(*fabtop.attach)
    wait_for(lambda: set(statuses(now()).values()) == {"ok"})
    storage.unlink("node02-1", 1)
    [known] = wait_for(lambda: places(now()))
    fabtop.space.write("gate.shut", "")
    fabtop.space.run(["kill", (fabtop.dir / "gate.pid").read_text().strip()])
    wait_for(lambda: statuses(now()) == {"fabric": "failed", "fabric compute": "ok"}, lambda: statuses(now()))

    compute.unlink("leaf02")
    wait_for(lambda: places(now()) == sorted([known, ("link-down", "leaf02")]), lambda: places(now()))
    console = fabtop.console(*fabtop.attach, columns=160)
    console.wait_for("in compute, storage not seen")
    compute.relink("leaf02")
    wait_for(lambda: ("link-down", "leaf02") not in places(now()) and known in places(now()), lambda: places(now()))
    (fabtop.dir / "gate.shut").unlink()
    wait_for(lambda: set(statuses(now()).values()) == {"ok"})


def test_two_sections_on_one_subnet_are_said(own):
    fabric = own(Fabric(4))
    state = own(Fabtop(fabric, config=sections(a=fabric.via(), b=fabric.via(at="node03")))).snapshot()
    assert sorted(statuses(state).values()) == ["failed", "ok"] and not state["findings"]
    assert any("are the same subnet" in (source["problem"] or "") for source in state["sources"])
