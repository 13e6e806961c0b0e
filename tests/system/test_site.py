"""The lab's site, which is as awkward as a real one: in health, and with one thing wrong at a time."""

import pytest

from lab import Site, wait_for
from lab.site import STORAGE


@pytest.fixture(scope="module")
def lab():
    with Site(cpu_nodes=6, gpu_nodes=4) as site:
        yield site


def faults(state):
    return [(f["severity"], f["rule"], f["where"]) for f in state["findings"] if f["severity"] != "watch"]


@pytest.fixture
def fabtop(lab):
    """The nodes inherit this machine's limit on locked memory, which is not the site's fault."""
    with lab.fabtop("min_locked_memory = 1\n") as runner:
        yield runner


def test_the_healthy_site_raises_nothing(lab, fabtop):
    for _ in "discovered", "remembered":
        state = fabtop.snapshot()
        assert state["findings"] == []
        assert {node["reach"] for node in state["nodes"]} == {"ok"}
        assert all(port["answered"] for port in state["ports"])
        for name in lab.cpu_names[0], *lab.gpu_names[:2]:
            said = fabtop.run("check", "--name", name, "--sysroot", lab.nodes[name].dir).stdout
            assert said.startswith(f"OK: {name}: no findings")
    devices = state["devices"]
    assert len({device["short_name"] for device in devices}) == len(devices)
    assert {"R07-P1-IBLEAF-01", "Quantum-2 000004", "r12-p1-dgx-node01 mlx5_3"} < {d["short_name"] for d in devices}
    assert "MF0;R07-P1-IBLEAF-01:MQM9700/U1" in {device["name"] for device in devices}
    assert [device["node"] for device in devices if device["type"] == "aggregation"] == [None] * 5


def test_a_card_that_counts_only_in_16_bits(lab, fabtop):
    host = lab.cpu_names[2]
    fabtop.snapshot()
    lab.fabric.set_counter(host, 1, "SymbolErrorCounter", 20000)
    state = fabtop.snapshot()
    lab.fabric.set_counter(host, 1, "SymbolErrorCounter", 0)
    assert faults(state) == [("critical", "symbol-errors", f"{host} mlx5_0 ↔ R07-P1-IBLEAF-01/3")]
    assert "is 1/2/1." in state["findings"][0]["next_step"]
    [port] = [port for port in state["ports"] if port["node"] == host]
    assert port["wide_counters"] and port["counters"]["SymbolErrorCounter"]["value"] == 20000


def test_a_module_holds_two_links(lab, fabtop):
    fabtop.snapshot()
    lab.fabric.set_counter("leaf03", 5, "SymbolErrorCounter", 900)
    state = fabtop.snapshot()
    lab.fabric.set_counter("leaf03", 5, "SymbolErrorCounter", 0)
    assert (f"R12-P1-IBLEAF-01/5 is 1/3/1; pulling that module also drops port 6, to {lab.gpu_names[1]} mlx5_1."
            in state["findings"][0]["next_step"])


def test_a_port_on_a_subnet_that_is_not_swept(lab, fabtop):
    node = lab.nodes[lab.gpu_names[2]]
    counter = f"sys/class/infiniband/mlx5_{STORAGE}/ports/1/counters/symbol_error"
    fabtop.snapshot()
    node.hardware.write(counter, 9000)
    state = fabtop.snapshot()
    node.hardware.write(counter, 0)
    assert faults(state) == [("critical", "symbol-errors", f"{node.name} mlx5_{STORAGE}")]


def test_a_card_that_goes_while_it_is_watched(lab, fabtop):
    node = lab.nodes[lab.gpu_names[3]]
    card = node.hardware.root / f"sys/class/infiniband/mlx5_{STORAGE}"
    console = fabtop.console("-d", "0.2", columns=160)
    console.wait_for("No problems found.")
    console.type(f"2/{node.name} mlx5_{STORAGE}\r")
    console.wait_for(" 1 of ")
    card.rename(node.dir / "pulled")
    try:
        console.keys("1")
        console.wait_for(f"{node.name} mlx5_{STORAGE}: the link is down")
        console.wait_for(" 1 problem")
        wait_for(lambda: ("critical", "link-down", node.name) in faults(fabtop.snapshot()), "its like to show it")
    finally:
        (node.dir / "pulled").rename(card)
