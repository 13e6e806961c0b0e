"""Plans, and what is wrong with the cabling with and without one."""

import csv
import io
import lzma
import re

import pytest

from lab import Fabric, Fabtop, Topology, wait_for
from lab.topology import QUANTUM_2

LAB = dict(hosts=8, nodes=False, slurm=False)


def found(state, *rules):
    return [finding for finding in state["findings"] if finding["rule"] in (rules or ("miswired", "uplinks"))]


def messages(state):
    return sorted(f"{finding['where']}: {finding['message']}" for finding in found(state))


def look(fabtop, plan, *options):
    (fabtop.dir / "plan.csv").write_bytes(plan if isinstance(plan, bytes) else plan.encode())
    return fabtop.snapshot("--plan", "plan.csv", "-n", 1, *options)


@pytest.fixture(scope="module")
def plan(lab):
    return lab.fabtop().run("plan").stdout


def test_the_saved_plan_and_ibnetdiscover_find_nothing(lab, fabtop, plan):
    assert plan.startswith("StartDevice,StartPort,EndDevice,EndPort\n") and "node02 mlx5_0,1,leaf01,2\n" in plan
    for text in plan, lab.fabric.run("ibnetdiscover"):
        state = look(fabtop, text)
        assert not found(state) and state["plan"] == {"host_links": 8, "switch_links": 8, "unchecked_links": 0}


def swap(text, one, other):
    return re.sub(f"{one}|{other}", lambda match: other if match[0] == one else one, text)


def test_each_mistake_is_one_finding_that_says_what_to_move(fabtop, plan):
    [finding] = found(look(fabtop, swap(plan, "node02", "node06")))
    assert finding["message"] == "the cables of node06 mlx5_0 and node02 mlx5_0 are swapped"
    assert finding["nodes"] == ["node02", "node06"]
    assert "Move the cable of node02 mlx5_0 from leaf01/2 to leaf02/2." in finding["next_step"]
    [finding] = found(look(fabtop, swap(plan, "leaf01,19", "leaf02,20")))
    assert "swapped" in finding["message"]
    assert messages(look(fabtop, plan + "leaf02,30,spine01,30\n")) == [
        "leaf02/30: the planned link to spine01/30 is missing"]
    assert messages(look(fabtop, plan.replace("node03 mlx5_0,1,leaf01,3\n", ""))) == [
        "leaf01/3 ↔ node03 mlx5_0: the plan does not have this link"]
    [finding] = found(look(fabtop, plan.replace("leaf01,3\n", "leaf01,9\n")))
    assert finding["next_step"].startswith("Move the cable of node03 mlx5_0 from leaf01/3 to leaf01/9.")
    assert messages(look(fabtop, plan.replace("leaf0", "other0"))) == ["spine01/1 and 15 more: 16 places are cabled "
                                                                       "otherwise than planned"]


def resaved(plan, header, delimiter=",", change=list, title=()):
    out = io.StringIO()
    rows = [change(row) for row in csv.reader(plan.splitlines()[1:])]
    csv.writer(out, delimiter=delimiter).writerows([*title, header, *rows[:3], [], [""] * 4, *rows[3:], ["Total"]])
    return out.getvalue()


def by_host(row):
    host, _, card = row[0].partition(" ")
    return [host, card or row[1], *row[2:]]


HEADER = ["StartDevice", "StartPort", "EndDevice", "EndPort"]
SHEETS = {
    "semicolons, a BOM and a title": lambda plan: "\ufeff" + resaved(plan, HEADER, ";", title=[["Hall 2, row 7"], []]),
    "tabs and capitals": lambda plan: resaved(plan, HEADER, "\t").upper().replace("\r\n", "\r"),
    "more columns": lambda plan: resaved(plan, ["Note", "End Port", "end device", "Start port", "Start Device"],
                                         change=lambda row: ['a "long",\nnote', *(f" {cell} " for cell in row[::-1])]),
    "NDT": lambda plan: resaved(plan, ["#Fields:StartDevice", *HEADER[1:]], change=lambda row: [
        row[0].split()[0], row[0] if " " in row[0] else f"Port {row[1]}", row[2], f"Port {row[3]}"]),
    "links": lambda plan: resaved(plan, ["A-Node", "A-Port", "Z-Node", "Z-Port"], change=by_host),
    "point to point": lambda plan: resaved(plan, "Rack U Name HCA/Port Rack U Name Port".split(), change=lambda row: [
        "R1", 3, row[0].split()[0], row[1], "R2", 40, row[2], f"1/{row[3]}"]),
}


@pytest.mark.parametrize("sheet", SHEETS)
def test_a_sheet_as_people_save_it_gives_the_clean_result(fabtop, plan, sheet):
    assert messages(look(fabtop, SHEETS[sheet](swap(plan, "node02", "node06")))) == [
        "leaf01/2 and leaf02/2: the cables of node06 mlx5_0 and node02 mlx5_0 are swapped"]


@pytest.mark.parametrize("text, complaint", [
    ("", "no line has the headings"), (",".join(HEADER), "it has no link"),
    (",".join(HEADER) + "\n\na,1,b,\n", "line 3: a link needs a device and a port at each end"),
    (",".join(HEADER) + "\na,1,b,1/3/2001\n", "line 2: the port '1/3/2001' looks like a date"),
    (",".join(HEADER) + '\na,1,b,2\n"c,1,d,2\ne,1,f,2\n', "line 3: a quote is not closed"),
    ('Switch 36 "S-1" # "a"\n[1] "H-2"[1]\n', "line 2: it leads to H-2, which the file lacks")])
def test_a_bad_plan_is_refused_with_its_line(offline, text, complaint):
    done = offline.run("snapshot", "--plan", offline.space.write("plan.csv", text), check=False)
    assert done.returncode == 2 and f"plan.csv: {complaint}" in done.stderr


def test_it_holds_live_and_a_replaced_card_is_no_difference(own):
    topology = Topology.fat_tree(4)
    spare = topology.add_hca("spare", description="node02 mlx5_0")
    topology.connect(spare, 1, topology.find("leaf02"), 9)
    fabric = own(Fabric(topology))
    fabric.unlink("spare", 1)
    fabtop = own(Fabtop(fabric))
    fabtop.serve("--plan", fabtop.space.write("plan.csv", fabtop.run("plan").stdout))

    def cable(*links):
        fabric.command(*(f'Unlink "{switch}"[{port}]' for _, switch, port in links),
                       *(f'Link "{card}"[1] "{switch}"[{port}]' for card, switch, port in links))

    def now():
        return fabtop.snapshot(*fabtop.attach)
    cable(("node03", "leaf02", 2), ("node04", "leaf02", 1))
    wait_for(lambda: ["swapped" in message for message in messages(now())] == [True], lambda: messages(now()))
    cable(("node03", "leaf02", 1), ("node04", "leaf02", 2), ("spare", "leaf01", 2))
    wait_for(lambda: spare.guid_text in [port["guid"] for port in now()["ports"]] and not found(now()),
             lambda: messages(now()))


def test_panel_labels_and_names_that_look_like_formulas(own):
    topology = Topology("4xHDR")
    switch = topology.add_switch("leaf", "=1+cmd,x", QUANTUM_2)
    for port in 1, 6:
        topology.connect(topology.add_hca(f"n{port}"), 1, switch, port)
    fabtop = own(Fabtop(own(Fabric(topology))))
    plan = fabtop.run("plan").stdout
    assert plan.endswith("""n6 mlx5_0,1,"'=1+cmd,x",6\n""")
    for label in "6", "1/3/2", "3/2", "sw3p2", "Port 1/3/2":
        assert not found(look(fabtop, plan.replace(",6\n", f",{label}\n"))), label
    assert found(look(fabtop, plan.replace(",6\n", ",1/3/1\n")))


def railed(leaves, uplinks, crossed=()):
    """Each leaf has one rail of six hosts, and so many uplinks."""
    topology = Topology()
    switches = [topology.add_switch(f"leaf{rail}") for rail in range(leaves)]
    spine = topology.add_switch("spine")
    for host in range(6):
        for rail in range(leaves):
            wrong = 1 - rail if host in crossed and rail < 2 else rail
            topology.connect(topology.add_hca(f"gpu{host}", rail), 1, switches[wrong], host + 1)
    for switch, count in zip(switches, uplinks):
        for port in range(19, 19 + count):
            topology.connect(switch, port, spine, len(spine.links) + 1)
    return topology


def test_with_no_plan_a_missing_uplink_and_a_wrong_rail_are_found(own):
    fabtop = own(Fabtop(own(Fabric(railed(4, [4, 4, 3, 4], crossed=[2])))))
    assert messages(fabtop.snapshot("-n", 1)) == [
        "gpu2 mlx5_0 ↔ leaf1/3: the cables of mlx5_0 and mlx5_1 are on each other's rail",
        "leaf2: has 3 uplinks, where its peers have 4"]
    assert not found(look(fabtop, fabtop.run("plan").stdout))


@pytest.mark.parametrize("topology", [railed(4, [1, 2, 3, 4]), Topology.fat_tree(41)], ids=["uneven", "part-filled"])
def test_what_is_uneven_by_design_is_no_finding(own, topology):
    assert not found(own(Fabtop(own(Fabric(topology, subnet_manager=False)))).snapshot("-n", 1))


def unpacked(real_data, name):
    return lzma.open(real_data / f"fabrics/{name}.xz", "rt", errors="replace").read()


def test_the_four_known_discrepancies_of_a_real_director_fabric(own, real_data, offline):
    text = re.sub(r"^(Switch|Ca) *(\d+) ", r"\1\t\2 ", unpacked(real_data, "hdr-director.ibnetdiscover"), flags=re.M)
    lines = [re.sub(r' ?# ', "\t# ", line, 1).replace(']"', ']\t"').replace("lid 65535", "lid 0")
             for line in text.splitlines()[1:-1] if not line.startswith("#")]
    fabtop = own(Fabtop(own(Fabric(offline.space.write("net", "\n".join(lines) + "\n"), subnet_manager=False)),
                        config="mad_retries = 0"))
    plans = [word for name in ("hosts", "switches")
             for word in ("--plan", fabtop.space.write(name, unpacked(real_data, f"hdr-director-{name}.ndt")))]
    state = fabtop.snapshot("-n", 1, *plans)
    assert state["plan"]["switch_links"] == 6390 // 2
    assert sorted(finding["where"].lower() for finding in found(state) if finding["severity"] == "warning") == [
        "sat11-0101-0902-01ib0/15", "sat11-0101-0902-01ib0/17",
        "sat11-0102-0903-05ib0 port 10", "sat11-0102-0903-05ib0 port 9"]
    assert [finding["message"] for finding in found(state) if finding["severity"] == "watch"] == [
        "106 links are not in the plan"]
    assert not found(look(fabtop, unpacked(real_data, "hdr-director.ibnetdiscover")))
    assert [finding["rule"] for finding in found(fabtop.snapshot("-n", 1))] == ["uplinks"]


def test_a_real_fabrics_short_leaves_are_one_finding(own, real_data):
    fabric = own(Fabric(real_data / "fabrics/topograph-ndr.topo", subnet_manager=False))
    state = own(Fabtop(fabric, config="mad_retries = 0")).snapshot("-n", 1)
    assert [finding["message"] for finding in found(state)] == [
        "the cables of HCA-5 and HCA-6 are on each other's rail", "12 leaves have fewer uplinks than their peers"]
