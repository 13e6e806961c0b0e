"""Routes beside ibtracert, the jobs that cross a link, and the root of a congestion."""

import json
import random
import re

import pytest

from lab import Fabric, Fabtop, Lab, Topology, wait_for

HOP = re.compile(r"^\[(\d+)\] -> (?:switch|ca) port \{(0x\w+)\}", re.M)


def traced(fabric, source, target):
    """Each switch with the port by which ibtracert leaves it."""
    steps = HOP.findall(fabric.run("ibtracert", source, target))
    return [(int(guid, 16), int(port)) for (_, guid), (port, _) in zip(steps, steps[1:])]


def route(fabtop, *ends):
    return json.loads(fabtop.run("route", *ends, "--json", *fabtop.attach, check=False).stdout)


def hops(way):
    return [(int(hop["guid"], 16), hop["port"]) for hop in way["hops"]]


def assert_agrees(fabtop, pairs=5, offset=0):
    fabric = fabtop.fabric
    cards = [(card, min(card.links)) for card in fabric.topology.hcas() if card.links]
    for ends in (random.Random(seed).sample(cards, 2) for seed in range(pairs)):
        source, target = (fabric.lid(*end) + offset for end in ends)
        way = route(fabtop, source, target)
        assert not way["problem"] and hops(way) == traced(fabric, source, target) != []
        assert hops(way["back"]) == traced(fabric, target, source)


def serve(own, topology, *options):
    fabric = own(Fabric(topology, subnet_manager=False))
    fabric.opensm = fabric.start_opensm(options=options)
    fabtop = own(Fabtop(fabric))
    fabtop.serve("-d", "0.1")
    return fabtop


@pytest.mark.parametrize("options", [["-R", "minhop"], ["-R", "updn"], ["-R", "ftree"], ["-r", "-l", "2"]],
                         ids=" ".join)
def test_routes_agree_with_ibtracert(own, options):
    assert_agrees(serve(own, Topology.fat_tree(24, hosts_per_leaf=4), *options), offset=3 * ("-l" in options))


def test_routes_agree_on_a_real_fabric(own, real_data):
    assert_agrees(serve(own, real_data / "fabrics/loginoff.topo"))


def test_a_route_follows_a_failed_link(own):
    fabtop = serve(own, Topology.fat_tree(12, hosts_per_leaf=4))
    fabric = fabtop.fabric
    before = route(fabtop, "node05", "node09")
    assert [hop["name"] for hop in before["hops"]][::2] == ["leaf02", "leaf03"]
    assert [link["from"]["state"] for link in before["links"]] == ["active"] * 4
    fabric.unlink("leaf02", before["hops"][0]["port"])
    wait_for(lambda: (way := route(fabtop, "node05", "node09"))["hops"] != before["hops"] and not way["problem"])
    assert hops(route(fabtop, "node05", "node09")) == traced(fabric, fabric.lid("node05"), fabric.lid("node09"))
    assert any("rerouted" in event["message"] for event in fabtop.snapshot(*fabtop.attach)["events"])


def test_a_loop_a_missing_entry_and_an_unknown_name_are_said(own):
    fabric = own(Fabric(4, subnet_manager=False))
    lid = {name: fabric.device(name).lid for name in fabric.topology.devices}
    # leaf01 and spine01 send node03's packets to each other, and leaf01 knows nothing of node04.
    tables = {"leaf01": {"node01": 1, "node02": 2, "node03": 19, "leaf01": 0, "spine01": 19, "leaf02": 19},
              "spine01": {"node01": 1, "node02": 1, "node03": 1, "leaf01": 1, "spine01": 0, "leaf02": 2}}
    fabric.start_opensm(options=["-R", "file,no_fallback", "-U", fabric.space.write("tables", "".join(
        f"Unicast lids [0-9] of switch Lid {lid[name]} guid {fabric.device(name).guid_text} ('{name}'):\n"
        + "".join(f"{lid[target]:#06x} {port:03}\n" for target, port in entries.items())
        for name, entries in tables.items()))])
    fabtop = own(Fabtop(fabric, config="mad_retries = 0"))
    for target, problem in ("node03", "the route loops: it comes back to leaf01"), ("node04", "leaf01 has no entry"):
        done = fabtop.run("route", "node01", target, check=False)
        assert done.returncode == 1 and f"It does not arrive: {problem}" in done.stdout
    assert "no host, switch or LID node77" in fabtop.run("route", "node01", "node77", check=False).stderr


@pytest.fixture(scope="module")
def busy():
    """Three leaves of four hosts. One job spans the first two, and the others stay inside a leaf."""
    with Lab(12, fabric=dict(topology=Topology.fat_tree(12, hosts_per_leaf=4)), nodes=False) as lab:
        lab.jobs = [lab.slurm.start_job(nodes) for nodes in ("node[02,05]", "node[03-04]", "node06", "node[09-12]")]
        yield lab


def path(lab, source, target):
    return [(lab.fabric.device(guid).name, port)
            for guid, port in traced(lab.fabric, lab.fabric.lid(source), lab.fabric.lid(target))]


def test_a_bad_uplink_names_only_the_jobs_that_can_cross_it(busy):
    used = [end for pair in (("node02", "node05"), ("node05", "node02")) for end in path(busy, *pair)[:2]]
    spare = next(("leaf01", port) for port in range(19, 23)
                 if not {("leaf01", port), busy.fabric.peer("leaf01", port)} & set(used))
    fabtop = busy.fabtop("scheduler_jobs_interval = 0.2")
    fabtop.serve()
    wait_for(lambda: len(fabtop.snapshot(*fabtop.attach)["jobs"]) == 4)
    for end in used[0], spare, ("leaf03", 19):
        busy.fabric.set_counter(*end, "SymbolErrorCounter", 500)

    def named():
        return {(busy.fabric.device(finding["port"]["guid"]).name, finding["port"]["port"]):
                (finding["job_ids"], finding["possible_job_ids"])
                for finding in fabtop.snapshot(*fabtop.attach)["findings"] if finding["rule"] == "symbol-errors"}
    spanning = busy.jobs[:1]
    wait_for(lambda: named() == {used[0]: (spanning, []), spare: ([], spanning), ("leaf03", 19): ([], [])}, named)
    assert [job["severity"] for job in fabtop.snapshot(*fabtop.attach)["jobs"]] == ["critical", "ok", "ok", "ok"]

    console = fabtop.console(*fabtop.attach, "--view", "problems", "--filter", f"job={spanning[0]}", columns=160)
    screen = console.wait_for(f"leaf01/{used[0][1]}")
    assert "leaf03/19" not in screen
    console = fabtop.console(*fabtop.attach, "--view", "ports", "--filter", "leaf01/%d" % used[0][1], columns=160)
    console.wait_for("leaf01/")
    console.keys("Enter")
    console.wait_for(re.compile(r"static route"))


def test_congestion_is_one_finding_on_its_root(busy):
    way = [("node02", 1), *path(busy, "node02", "node05")]
    for end in way:
        busy.fabric.set_rate(*end, "PortXmitWait", 5e7)
    state = busy.fabtop("congestion_time = 0.2").snapshot("-n", 4)
    [finding] = [finding for finding in state["findings"] if finding["rule"] == "congestion"]

    def place(row):
        return busy.fabric.device(row["port"]["guid"]).name, row["port"]["port"]
    assert [place(finding), *map(place, finding["victims"])] == way[::-1]
    assert finding["job_ids"] == busy.jobs[:1]
