"""Counters, names and history, through the real libraries and ibsim."""

import json
import random
import tarfile

import pytest

from lab import Fabric, Fabtop, Lab
from lab.topology import Topology

LIMITS = {"SymbolErrorCounter": 65535, "LinkErrorRecoveryCounter": 255, "LinkDownedCounter": 255,
          "PortRcvErrors": 65535, "PortRcvRemotePhysicalErrors": 65535, "PortRcvSwitchRelayErrors": 65535,
          "PortXmitDiscards": 65535, "PortXmitConstraintErrors": 255, "PortRcvConstraintErrors": 255,
          "LocalLinkIntegrityErrors": 15, "ExcessiveBufferOverrunErrors": 15, "VL15Dropped": 65535,
          "PortXmitWait": 2**32 - 1}


def port_of(state, fabric, device, number=1):
    key = (fabric.device(device).guid_text, number)
    return next(port for port in state["ports"] if (port["guid"], port["port"]) == key)


def verdicts(state):
    return sorted((finding["rule"], finding["severity"], finding["node"]) for finding in state["findings"])


@pytest.mark.parametrize("name, ends", [("topograph-ndr.topo", 2228), ("loginoff.topo", 384)])
def test_production_fabrics_equal_perfquery(own, real_data, name, ends):
    fabric = own(Fabric(real_data / "fabrics" / name))
    chooser = random.Random(4)
    chosen = chooser.sample(fabric.topology.ends(), 6)
    for device, number in chosen:
        for counter, limit in LIMITS.items():
            fabric.set_counter(device, number, counter, chooser.randrange(1, limit))
        fabric.set_counter(device, number, "PortXmitData", 2**50)
    fabtop = own(Fabtop(fabric=fabric))
    cables = {(device.guid_text, number, device.links[number][0].guid_text, device.links[number][1])
              for device, number in fabric.topology.ends()}

    for _ in ("discovered", "from the cache"):
        state = fabtop.snapshot()
        assert len(state["ports"]) == ends
        assert {(p["guid"], p["port"], p["peer"]["guid"], p["peer"]["port"]) for p in state["ports"]} == cables
        assert all(port["answered"] and port["state"] == "active" for port in state["ports"])
        assert {finding["severity"] for finding in state["findings"] if finding["rule"] != "miswired"} <= {"watch"}
        assert not any(device["node"] for device in state["devices"] if "Mellanox" in device["description"])
        for device, number in chosen:
            counters, truth = port_of(state, fabric, device, number)["counters"], fabric.perfquery(device, number)
            assert {name: counters[name]["value"] for name in LIMITS} == {name: truth[name] for name in LIMITS}
            assert 2**50 <= counters["PortXmitData"]["value"] <= truth["PortXmitData"]


def test_history_counts_what_was_gained_between_runs(own):
    fabric = own(Fabric(8))
    fabtop = own(Fabtop(fabric=fabric))
    fabric.set_counter("node06", 1, "SymbolErrorCounter", 30000)
    assert verdicts(fabtop.snapshot()) == [("symbol-errors", "watch", "node06")]

    fabric.set_counter("node06", 1, "SymbolErrorCounter", 0)
    fabric.set_counter("node02", 1, "SymbolErrorCounter", 2)
    fabric.set_counter("leaf01", 3, "SymbolErrorCounter", 60)
    fabric.set_counter("leaf01", 4, "SymbolErrorCounter", 65535)
    fabric.set_counter("leaf02", 1, "PortRcvRemotePhysicalErrors", 5000)
    racers = [fabtop.start("snapshot", "-d", "0.1") for _ in range(3)]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    state = fabtop.snapshot()
    assert verdicts(state) == [("counter-saturated", "warning", "node04"), ("symbol-errors", "critical", "node04"),
                               ("symbol-errors", "warning", "node03")]
    assert port_of(state, fabric, "leaf01", 3)["history"]["symbol_errors_hour"] == 60
    assert port_of(state, fabric, "leaf01", 3)["bit_error_rate"] > 0
    assert port_of(state, fabric, "leaf01", 4)["counters"]["SymbolErrorCounter"]["saturated"]
    assert "node03 mlx5_0 ↔ leaf01/3" in [finding["where"] for finding in state["findings"]]


def test_economy_reads_the_same_in_fewer_mads(own):
    fabric = own(Fabric(36))
    fabric.set_traffic("node05", 1, 4e9, 1e9)
    fabric.set_rate("leaf02", 7, "SymbolErrorCounter", 400)
    full = own(Fabtop(fabric=fabric)).snapshot()
    thrifty = own(Fabtop(fabric=fabric, config="sweep_economy = always\n")).snapshot("-d", "0.7", "-n", "3")
    assert thrifty["sweep"]["mads"] < 0.7 * full["sweep"]["mads"]
    assert verdicts(thrifty) == [("symbol-errors", "critical", "node25")]
    assert all(port["answered"] and port["tx_bytes_per_second"] is not None for port in thrifty["ports"])
    sent = port_of(thrifty, fabric, "node05")["tx_bytes_per_second"]
    assert sent > 1e8
    assert port_of(thrifty, fabric, "leaf01", 5)["rx_bytes_per_second"] == sent


def test_degraded_links(own):
    topology = Topology.fat_tree(12)
    topology.set_link_rate("node03", 1, "1xHDR")
    fabric = own(Fabric(topology))
    assert verdicts(own(Fabtop(fabric=fabric)).snapshot()) == [("link-degraded", "watch", "node03")]
    state = own(Fabtop(fabric=fabric, config="host_link_rate = 4xHDR\n")).snapshot()
    assert verdicts(state) == [("link-degraded", "warning", "node03")]
    assert "enabled" in state["findings"][0]["next_step"]


def test_names_and_the_local_port(own):
    fabric = own(Fabric(4))
    fabtop = own(Fabtop(fabric=fabric))
    names = fabtop.dir / "names"
    names.write_text(f'# switches\n{fabric.device("leaf02").guid_text} "rack 7 top"\n')
    state = fabtop.snapshot("--node-name-map", names, "-C", "ibsim0", "-P", "1")
    assert port_of(state, fabric, "node03")["peer"]["name"] == "rack 7 top"
    assert state["subnet_manager"]["name"] == "node01 mlx5_0"

    source = next(source for source in fabtop.snapshot("-C", "mlx9_9")["sources"] if source["name"] == "fabric")
    assert source["status"] == "failed" and "mlx9_9" in source["problem"] and "ibstat" in source["fix"]
    names.write_text("leaf02 rack\n")
    refused = fabtop.run("snapshot", "--node-name-map", names, check=False)
    assert refused.returncode == 2 and "names:1" in refused.stderr


@pytest.mark.parametrize("options, problem", [
    (["--fabric-helper", "/nonexistent"], "did not start"),
    (["--fabric-via", "sh -c 'echo Welcome to the head node; exec $0'"], "cannot be understood"),
    # A greeting, then the header of a sweep of 64 MiB and a byte.
    (["--fabric-via", r"""sh -c 'printf "\22\0\0\0H\15fabtop-fabric\1\0\0\0\1\0\0\4S"; exec cat >/dev/null'"""],
     "past the limit of 67108864"),
])
def test_a_helper_that_cannot_run_is_explained(offline, options, problem):
    output = offline.run("snapshot", "--json", "-d", "0.1", "--no-nodes", "--scheduler", "none", *options, bare=True)
    source = next(source for source in json.loads(output.stdout)["sources"] if source["name"] == "fabric")
    assert source["status"] == "failed" and problem in source["problem"] and source["fix"]


def test_ports_come_from_sysfs_without_a_sweep(offline, real_data):
    with tarfile.open(real_data / "nodes" / "h100-sys-class-infiniband.tar.gz") as capture:
        capture.extractall(offline.dir / "capture")
    cards = next((offline.dir / "capture").rglob("mlx5_0")).parent
    (offline.dir / "root/sys/class").mkdir(parents=True)
    cards = cards.rename(offline.dir / "root/sys/class/infiniband")
    up = sorted(port for port in cards.glob("*/ports/1") if "DOWN" not in (port / "state").read_text())

    def snapshot():
        return json.loads(offline.run("snapshot", "--json", "-d", "0.2", "--no-fabric", "--scheduler", "none",
                                      "--sysroot", offline.dir / "root", bare=True).stdout)

    state = snapshot()
    assert sorted(port["counters"]["PortXmitData"]["value"] for port in state["ports"]) == sorted(
        int((port / "counters/port_xmit_data").read_text()) for port in up)
    counter = up[0] / "counters/symbol_error"
    counter.write_text(f"{int(counter.read_text()) + 500}\n")
    assert [(f["severity"], f["node"]) for f in snapshot()["findings"] if f["rule"] == "symbol-errors"] == [
        ("critical", state["nodes"][0]["name"])]


def test_agents_read_counters_only_without_a_sweep(own):
    lab = own(Lab(hosts=3, slurm=False))
    fabtop = own(lab.fabtop())
    swept = fabtop.snapshot()
    assert {port["origin"] for port in swept["ports"]} == {"sweep"}
    assert [device["node"] for device in swept["devices"] if device["verified"]] == lab.names

    fallback = fabtop.snapshot("--fabric-via", "false")
    assert [(port["node"], port["origin"]) for port in fallback["ports"]] == [(name, "sysfs") for name in lab.names]
    assert all(port["tx_bytes_per_second"] is not None for port in fallback["ports"])


@pytest.mark.root
@pytest.mark.namespaces
@pytest.mark.parametrize("with_hca, problem, fix", [(False, "no HCA", "ssh HOST"), (True, "no permission", "sudo -n")])
def test_no_hca_and_no_rights_are_explained(offline, with_hca, problem, fix):
    """The real libibumad, on a private /sys/class and /dev, without root's right to open any file."""
    card, umad = "class/infiniband/mlx5_0/", "class/infiniband_mad/"
    files = {umad + "abi_version": 5, umad + "umad0/ibdev": "mlx5_0", umad + "umad0/port": 1,
             card + "node_type": "1: CA", card + "node_guid": "0002:c903:0000:0010",
             card + "sys_image_guid": "0002:c903:0000:0010"}
    files.update({card + "ports/1/" + name: value for name, value in {
        "lmc": 0, "lid_mask_count": 0, "sm_lid": 1, "sm_sl": 0, "lid": 1, "state": "4: ACTIVE", "rate": 200,
        "phys_state": "5: LinkUp", "cap_mask": 0, "link_layer": "InfiniBand", "pkeys/0": "0xffff",
        "gids/0": "fe80:0000:0000:0000:0002:c903:0000:0011"}.items()})
    (offline.dir / "class").mkdir()
    for name, value in files.items() if with_hca else ():
        (offline.dir / name).parent.mkdir(parents=True, exist_ok=True)
        (offline.dir / name).write_text(f"{value}\n")
    via = (f"unshare -m sh -c 'mount --bind {offline.dir}/class /sys/class && mount -t tmpfs none /dev && "
           "install -D -m 0 /etc/passwd /dev/infiniband/umad0 && exec setpriv --bounding-set -all $0'")
    output = offline.run("snapshot", "--json", "-d", "0.1", "--no-nodes", "--scheduler", "none", "--fabric-via", via,
                         bare=True)
    source = next(source for source in json.loads(output.stdout)["sources"] if source["name"] == "fabric")
    assert source["status"] == "failed" and problem in source["problem"] and fix in source["fix"]
