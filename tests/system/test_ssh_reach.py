"""Nodes that fail and return, and what is said about them."""

import signal

import pytest

from lab import Fabtop, Nodes, wait_for
from reach_watch import Watch, by_name, source, unreachable

POWER_SAVING = ["SuspendProgram=/bin/true", "ResumeProgram=/bin/true", "SuspendTime=86400", "SuspendTimeout=1"]
LAB = dict(hosts=6, fabric=False, nodes=dict(cores=1), slurm=dict(slurmd=False, lines=POWER_SAVING))


@pytest.fixture
def broken(lab):
    """broken(names) makes those nodes refuse the key for one test."""
    yield lambda *names: [lab.nodes[name].break_key() for name in names]
    for node in lab.nodes:
        node.mend_key()


def test_this_host_needs_no_ssh(offline):
    [node] = offline.snapshot("--no-fabric", "--scheduler", "none", "--sysroot", "/", env={"PATH": "/bin"})["nodes"]
    assert (node["reach"], node["transport"], node["local"]) == ("ok", "local", True)


def test_a_broken_key_on_a_healthy_node_is_critical(lab, fabtop, broken):
    assert unreachable(fabtop.snapshot()) == []
    broken("node02", "node03")
    lab.slurm.drain("node03", "known")
    findings = {finding["node"]: finding for finding in unreachable(fabtop.snapshot())}
    lab.slurm.resume("node03")
    assert {name: found["severity"] for name, found in findings.items()} == {
        "node02": "critical", "node03": "warning"}
    assert findings["node02"]["message"] == "SSH key refused; the scheduler says idle"


def test_many_that_fail_alike_are_one_finding(fabtop, broken):
    broken("node02", "node03", "node04")
    state = fabtop.snapshot()
    [finding] = unreachable(state)
    assert (finding["where"], finding["severity"]) == ("node[02-04]", "critical")
    assert source(state)["status"] == "ok"


def test_dialling_stops_when_all_refuse(lab, own, broken):
    node = lab.nodes["node01"]
    broken(node.name)
    config = lab.nodes.write_ssh_config("aliases", ["Host n?*", f"HostName {node.address}",
                                                    "KexAlgorithms curve25519-sha256"])
    before = node.log().count("[preauth]")
    state = own(Fabtop(config="ssh_parallel = 4\n")).snapshot("-w", "n[1-500]", "-F", config)
    assert source(state)["status"] == "failed"
    assert "refuse the login" in source(state)["problem"]
    assert len(unreachable(state)) == 1
    assert sum(seen["reach"] == "auth" for seen in state["nodes"]) < 40
    assert node.log().count("[preauth]") - before < 120


def test_dialling_resumes_once_the_key_is_mended(lab, own, broken):
    node = lab.nodes["node01"]
    broken(node.name)
    config = lab.nodes.write_ssh_config("aliases", ["Host n?", f"HostName {node.address}",
                                                    "KexAlgorithms curve25519-sha256"])
    watch = Watch(own(Fabtop(config="ssh_refusal_wait = 1\n")), "-w", "n[1-4]", "-F", config)
    watch.until(lambda state: "dialling has stopped" in (source(state)["problem"] or ""), "the notice")
    node.mend_key()
    state = watch.until(lambda state: {seen["reach"] for seen in state["nodes"]} == {"ok"}, "every node")
    assert source(state)["status"] == "ok" and unreachable(state) == []
    assert [seen["transport"] for seen in state["nodes"]].count("libssh2") >= 2


def test_opening_a_node_tries_it_again(lab, own, broken):
    node = lab.nodes["node01"]
    broken(node.name)
    console = own(Fabtop(nodes=lab.nodes, config="ssh_refusal_wait = 3600\n")).console("-d", "0.2", "-w", node.name)
    console.wait_for("SSH key refused")
    node.mend_key()
    console.keys("3")
    wait_for(lambda: console.keys("Enter") or node.agents() or console.keys("Escape"), console.screen, interval=0.5)
    console.wait_for("2501")


def test_a_node_that_is_off_is_not_dialled(lab, fabtop):
    lab.slurm.run("scontrol", "update", "NodeName=node06", "State=POWER_DOWN_FORCE")
    wait_for(lambda: by_name(fabtop.snapshot("--no-nodes"))["node06"]["scheduler"]["state"] == "off", "node06 off")
    before = lab.nodes["node06"].log()
    state = fabtop.snapshot()
    assert lab.nodes["node06"].log().count("Accepted") == before.count("Accepted")
    assert by_name(state)["node06"]["reach"] is None
    assert "off" in by_name(state)["node06"]["reach_detail"]
    assert unreachable(state) == []


@pytest.mark.parametrize("ssh_lines", [[], ["SetEnv BY=openssh"]], ids=["libssh2", "openssh"])
def test_silence_death_and_return(lab, own, broken, ssh_lines):
    node, refusing = lab.nodes["node01"], lab.nodes["node02"]
    broken(refusing.name)
    watch = Watch(own(Fabtop(nodes=lab.nodes)), "-w", "node[01-02]", "-F",
                  lab.nodes.write_ssh_config("watched", ssh_lines))
    watch.until_reach(refusing.name, "auth")
    assert watch.until_reach(node.name, "ok")["mhz_mean"] == 2501
    attempts = refusing.log().count("[preauth]")

    node.signal(signal.SIGSTOP)
    silent = watch.until_reach(node.name, "silent")
    node.signal(signal.SIGCONT)
    assert silent["mhz_mean"] is None and silent["sockets"][0]["mhz_mean"] is None
    watch.until(lambda state: by_name(state)[node.name]["mhz_mean"] == 2501, "fresh data")

    node.stop()
    assert watch.until_reach(node.name, "refused")["mhz_mean"] is None
    node.start()
    assert watch.until_reach(node.name, "ok")["mhz_mean"] == 2501
    assert refusing.log().count("[preauth]") == attempts


def test_a_busy_sshd_is_tried_again(own):
    nodes = own(Nodes(1, cores=1, start=False))
    nodes.sshd_config.append("MaxStartups 3")
    nodes.start()
    config = nodes.write_ssh_config("aliases", ["Host n?", f"HostName {nodes['node01'].address}"])
    state = own(Fabtop()).snapshot("-w", "n[1-8]", "-F", config)
    assert [node["reach"] for node in state["nodes"]] == ["ok"] * 8
    assert "MaxStartups" in nodes["node01"].log()


def test_one_ssh_G_serves_the_hosts_that_are_alike(lab, own):
    config = lab.nodes.space.write("template", "\n".join([
        "Host 4", "Port 1", "Host *", "HostName 127.1.0.%h", f"Include {lab.nodes.ssh_config}", ""]))
    state = own(Fabtop()).snapshot("-w", "[1-4]", "-F", config)
    assert [node["reach"] for node in state["nodes"]] == ["ok", "ok", "ok", "refused"]
    assert len({node["hcas"][0]["guid"] for node in state["nodes"][:3]}) == 3


def test_more_hosts_than_lookups_in_progress_each_get_their_turn(lab, own):
    config = lab.nodes.write_ssh_config("apart", ["Host " + " ".join(f"n{number}" for number in range(1, 81)),
                                                  f"Port {lab.nodes.space.reserve_port()}"])
    state = own(Fabtop()).snapshot("-w", "n[1-80]", "-F", config)
    assert [node["reach"] for node in state["nodes"]] == ["refused"] * 80


def test_hung_proxies_are_few_and_hold_up_no_other_node(lab, own, tmp_path):
    config = lab.nodes.write_ssh_config("proxied", [
        "Host n? n?? n???", f"ProxyCommand sh -c 'touch {tmp_path}/%n; exec sleep 600'", "ConnectTimeout 600"])
    watch = Watch(own(Fabtop()), "-w", "n[1-300],node[01-02]", "-F", config)
    for name in "node01", "node02":
        watch.until_reach(name, "ok")
    wait_for(lambda: len(list(tmp_path.iterdir())) >= 8, "the proxies")
    assert len(list(tmp_path.iterdir())) == 8


def test_a_wrong_ssh_config_is_named(fabtop):
    missing = fabtop.run("snapshot", "-F", "absent", check=False)
    assert missing.returncode == 2 and "absent" in missing.stderr
    state = fabtop.snapshot("-F", fabtop.space.write("typo", "Hots node01\n"))
    assert source(state)["status"] == "failed"
    assert "hots" in source(state)["problem"].lower()
    assert unreachable(state) == []
