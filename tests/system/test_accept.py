"""fabtop accept, and the probes between many nodes. perftest is a stand-in."""

import json
import re
import shutil

import pytest

from lab import wait_for
from lab.workspace import HERE

LAB = dict(hosts=7)
RACK = "node[03-07]"
TABLE = " #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n 65536 5000 0.00 {} 0.37\n"


@pytest.fixture(autouse=True)
def perftest(lab):
    for node in lab.nodes:
        home = node.home()
        (home / "bin").mkdir(exist_ok=True)
        (home / ".bashrc").write_text("PATH=~/bin:$PATH\n")
        shutil.copy(HERE.parent / "standins/perftest.py", home / "bin/ib_write_bw")
        for name in "perftest.slow", "perftest.args":
            (home / name).unlink(missing_ok=True)
        for name, text in {"perftest.out": TABLE.format(196), "perftest.err": "",
                           **{f"{other.name}.address": other.address for other in lab.nodes}}.items():
            (home / name).write_text(text)


@pytest.fixture
def fabtop(lab):
    with lab.fabtop("[rule limits]\nenabled = no\n") as runner:
        yield runner


def failures(done):
    result = json.loads(done.stdout)
    failed = {node["name"]: " ".join(node["reasons"]) for node in result["nodes"] if node["verdict"] == "fail"}
    assert done.returncode == 4 * bool(failed) and result["passed"] == (not failed)
    return failed


def accept(fabtop, nodes, *options):
    return failures(fabtop.run("accept", "-w", nodes, "--json", "-d", 0.1, *options, check=False))


def loaded(lab):
    return [node.name for node in lab.nodes if (node.home() / "perftest.args").exists()]


def test_nothing_is_loaded_without_confirmation(lab, fabtop):
    text = fabtop.run("accept", "-w", RACK, "-d", 0.1).stdout
    assert "node03  pass\n" in text and "The links were not loaded" in text and not loaded(lab)
    terminal = fabtop.console("accept", "-w", "node[03-04]", "-d", 0.1)
    terminal.wait_for("Load the links of 2 nodes now?")
    assert not loaded(lab)
    terminal.keys("y", "Enter")
    terminal.wait_for("round 1")
    assert terminal.wait_for_exit() == 0 and "98% of the link's 200 Gb/s" in terminal.screen()


def test_a_rack_that_is_wrong_throughout_fails(lab, fabtop):
    rack = [lab.nodes[name] for name in lab.names[2:]]
    for node in rack:
        node.hardware.write("sys/class/dmi/id/bios_version", "2.1.0")
    try:
        assert accept(fabtop, RACK) == {node.name: "bios is 2.1.0; the rest of the cluster has 2.4.1" for node in rack}
        fabtop.config.write_text("accept_expect = bios=2.1.0 firmware=28.1.1\n" + fabtop.config.read_text())
        assert set(accept(fabtop, RACK).values()) == {"firmware is 20.39.1002; the config expects 28.1.1"}
    finally:
        for node in rack:
            node.hardware.write("sys/class/dmi/id/bios_version", "2.4.1")


def test_the_cabling_counts(fabtop):
    plan = fabtop.space.write("plan.csv", fabtop.run("plan").stdout.replace("leaf01,4\n", "leaf01,9\n"))
    assert list(accept(fabtop, RACK, "--plan", plan)) == ["node04"]


def test_a_slow_node_is_told_from_its_partner_and_errors_are_counted(lab, fabtop):
    (lab.nodes["node04"].home() / "perftest.slow").write_text(TABLE.format(98))
    run = fabtop.start("accept", "-w", RACK, "--json", "--yes", "-d", 0.1)
    wait_for(lambda: loaded(lab))
    lab.fabric.set_counter(*lab.fabric.peer("node06"), "SymbolErrorCounter", 3)
    assert run.wait() == 4
    nodes = json.loads(run.output()[run.output().index("{"):])["nodes"]
    failed = {node["name"]: " ".join(node["reasons"]) for node in nodes if node["reasons"]}
    assert list(failed) == ["node04", "node06"] and loaded(lab) == lab.names[2:]
    assert re.search("49% of the link's 200 Gb/s; that partner does well with others", failed["node04"])
    assert failed["node06"] == "leaf02/2 gained 3 errors under load"


def test_a_node_with_a_job_is_not_loaded_and_one_alone_gets_an_idle_partner(lab, fabtop):
    job = lab.slurm.start_job("node[01,03]")
    try:
        assert accept(fabtop, "node[03-04]", "--yes") == {"node03": "jobs run or may run on it, so it was not loaded"}
        assert loaded(lab) == ["node02", "node04"]
    finally:
        lab.slurm.run("scancel", job)
        wait_for(lambda: lab.slurm.state("node01") == lab.slurm.state("node03") == "idle")


def test_a_probe_takes_many_nodes_a_limit_and_json(lab, fabtop):
    (lab.nodes["node05"].home() / "perftest.slow").write_text(TABLE.format(170))
    done = fabtop.run("probe", "bandwidth", "-w", RACK, "--json", "--min-gbps", 180, check=False)
    nodes = json.loads(done.stdout)["nodes"]
    assert done.returncode == 4 and [node["name"] for node in nodes if node["outcome"] == "failed"] == ["node05"]
    assert [round(node["bytes_per_second"] * 8e-9) for node in nodes] == [196, 196, 170, 196, 196]
