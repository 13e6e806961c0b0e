"""Port actions, from keys to ibsim."""

from dialogs import choose
from lab import Fabric, Fabtop, wait_for
from lab.topology import Topology


def confirm(console, *shown):
    for text in (*shown, "Do it?"):
        console.wait_for(text)
    console.keys("y")
    console.wait_for("1 of 1 succeeded")
    console.keys("Escape")
    console.wait_until_gone("1 of 1 succeeded")


def test_acknowledge_clear_repair_and_disable(own):
    fabric = own(Fabric(8))
    fabtop = own(Fabtop(fabric=fabric))
    fabtop.snapshot()
    fabric.set_counter("leaf02", 2, "SymbolErrorCounter", 900)
    console = fabtop.console("-d", "0.2", columns=160)
    console.wait_for("node06 mlx5_0 ↔ leaf02/2")

    choose(console, "Acknowledge the finding")
    confirm(console, "Quiet for 1 day")
    assert fabtop.snapshot()["findings"][0]["acknowledged_until"]
    choose(console, "Withdraw the acknowledgement")
    confirm(console)
    assert fabtop.snapshot()["findings"][0]["acknowledged_until"] is None

    choose(console, "Clear the port's error counters")
    confirm(console, "leaf02/2")
    assert fabric.perfquery("leaf02", 2)["SymbolErrorCounter"] == 0

    choose(console, "Disable the switch port")
    confirm(console, "Cuts off node06")
    assert "PhysLinkState:...................Disabled" in fabric.run("smpquery", "portinfo", fabric.lid("leaf02"), 2)
    console.wait_for("the link is disabled")

    choose(console, "Mark the link repaired")
    confirm(console)
    assert [finding["message"] for finding in fabtop.snapshot()["findings"]] == ["the link is disabled"]
    console.wait_for("selected problem has closed")
    console.keys("Down")
    choose(console, "Enable the switch port")
    confirm(console)
    port_info = fabric.run("smpquery", "portinfo", fabric.lid("leaf02"), 2)
    assert "PhysLinkState:...................Disabled" not in port_info
    assert (fabtop.state_dir / "audit.log").read_text().count("disable-port") >= 2


def test_vital_links_are_refused(own):
    topology = Topology.fat_tree(4)
    fabric = own(Fabric(topology, subnet_manager=False))
    fabric.start_opensm("node02")
    fabric.unlink("leaf02", 20)
    wait_for(lambda: "Symbol" in fabric.run("perfquery", fabric.lid("node04"), 1, check=False), "routes")
    fabtop = own(Fabtop(fabric=fabric))
    for device, port, reason in [("node01", 1, "fabtop itself"), ("node02", 1, "master subnet manager"),
                                 ("leaf02", 19, "last uplink of the switch leaf02; it would cut off node[03-04]")]:
        fabtop.snapshot()
        fabric.set_counter(device, port, "SymbolErrorCounter", 900)
        console = fabtop.console("-d", "0.2", columns=200)
        console.wait_for("900")
        console.wait_for("master on")
        choose(console, "Reset the switch port", then=reason)
        choose(console, "Mark the link repaired")
        confirm(console)
        console.keys("q")
        console.wait_for_exit()
        assert fabric.state(device, port) == "Active"
