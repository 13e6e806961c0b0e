"""The agent program by itself: how gently it reads, and the governor action."""

import os
import signal
import time

import pytest

from agent_client import Agent
from lab import Hardware, Nodes, wait_for


def test_a_quiet_node_sends_only_heartbeats(own, offline, bin_dir, tmp_path):
    Hardware(tmp_path).add_hca(1)
    agent = own(Agent(offline.space, bin_dir, sysroot=tmp_path))
    before = len(agent.output().splitlines())
    agent.wait_for_samples(20)
    assert [line for line in agent.output().splitlines()[before:]
            if line and not line.startswith(("sample ", "node agent."))] == []
    assert os.getpriority(os.PRIO_PROCESS, agent.process.pid) >= 10


@pytest.mark.parametrize("kernel, in_turn", [("4.18.0", True), ("6.1.0", False)])
def test_old_kernels_get_one_core_in_turn(own, offline, bin_dir, tmp_path, kernel, in_turn):
    tree = Hardware(tmp_path, sockets=1, cores=4)
    tree.write("proc/sys/kernel/osrelease", kernel)
    for cpu in tree.cpus:
        tree.write(f"sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_cur_freq", 1000000 * (cpu + 1))
    agent = own(Agent(offline.space, bin_dir, sysroot=tmp_path))
    assert agent.lines("socket")[0]["mhz_max"] == ("1000" if in_turn else "4000")
    wait_for(lambda: agent.row("socket")["mhz_max"] == "4000", agent.output)
    assert agent.lines("core") == []
    agent.set(cores=1)
    wait_for(lambda: agent.row("core", cpu=3).get("mhz") == "4000", agent.output)
    assert agent.row("node")["agent.one_core_in_turn"] == "0"


def test_a_slow_reading_from_cpuinfo_is_soon_taken_again(own, offline, bin_dir):
    tree = own(Nodes(1, start=False))["node01"].hardware
    tree.set_mhz(1200, socket=1)
    tree.set_load(1)
    for path in tree.root.glob("sys/devices/system/cpu/*/cpufreq/scaling_cur_freq"):
        path.unlink()
    agent = own(Agent(offline.space, bin_dir, sysroot=tree.root))
    wait_for(lambda: agent.row("socket", id=1)["busy_mhz"] == "1200", agent.output)
    assert agent.output().partition("busy_mhz=1200")[0].count("\nsample ") < 30


def test_a_launcher_beside_its_ranks_is_no_crowd(own, offline, bin_dir):
    nodes = own(Nodes(1, start=False))
    tree = nodes["node01"].hardware
    sets = ["0-3"] * 5 + ["4-7"] * 6

    def run():
        for pid, cpus in enumerate(sets, 100):
            ticks = int(time.monotonic() * 100)
            tree.write_all(f"proc/{pid}", status=f"Cpus_allowed_list:\t{cpus}",
                           stat=f"{pid} (rank) R 1 1 1 0 -1 0 0 0 0 0 {ticks} 0 0 0 20 0 1 0 5")

    run()
    nodes.space.every(0.05, run)
    agent = own(Agent(offline.space, bin_dir, sysroot=tree.root, cores=1))
    wait_for(lambda: agent.row("binding", cpu_list="4-7").get("idle_cpus"), agent.output)
    ranks = agent.row("binding", cpu_list="0-3")
    assert (ranks["processes"], ranks["idle_cpus"]) == ("5", "")


def test_it_backs_off_and_keeps_its_heartbeat(own, offline, bin_dir, tmp_path):
    tree = Hardware(tmp_path)
    hca = tmp_path / tree.add_hca(1)
    for index in range(1, 200):
        (hca.parent / f"mlx5_{index}").symlink_to(hca.name)
    agent = own(Agent(offline.space, bin_dir, sysroot=tmp_path, delay=0.02, all_counters=1))
    agent.wait_for_samples(50)
    assert 0 < agent.output().count("counters hca=mlx5_0 ") < len(agent.lines("sample")) / 2


def test_held_files_leave_room_under_a_low_limit(own, offline, bin_dir, tmp_path):
    tree = Hardware(tmp_path)
    for index in range(4):
        tree.add_hca(index + 1, index)
    agent = own(Agent(offline.space, bin_dir, ["prlimit", "--nofile=48"], sysroot=tmp_path, all_counters=1))
    assert agent.lines("counters")[-1].keys() == agent.lines("counters")[0].keys()
    assert agent.row("node")["system.bios"] == "2.4.1"


def test_a_counter_that_comes_late_is_found(own, offline, bin_dir, tmp_path):
    tree = Hardware(tmp_path)
    port = f"{tree.add_hca(1)}/ports/1"
    agent = own(Agent(offline.space, bin_dir, sysroot=tmp_path, all_counters=1))
    assert "out_of_buffer" not in wait_for(lambda: agent.row("counters"), agent.output)
    tree.write(f"{port}/hw_counters/out_of_buffer", 9)
    wait_for(lambda: agent.row("counters").get("out_of_buffer") == "9", agent.output)


@pytest.mark.parametrize("number, reason", [(255, ""), (256, "ports numbered past the limit of 255 are left out")])
def test_a_port_past_the_limit_is_owned_up_to(own, offline, bin_dir, tmp_path, number, reason):
    ports = tmp_path / Hardware(tmp_path).add_hca(1) / "ports"
    (ports / str(number)).symlink_to("1")
    agent = own(Agent(offline.space, bin_dir, sysroot=tmp_path))
    assert agent.row("unchecked", rule="link-errors")["reason"] == reason


def test_changes_are_followed(own, offline, bin_dir, tmp_path):
    tree = Hardware(tmp_path)
    port = f"{tree.add_hca(1)}/ports/1"
    agent = own(Agent(offline.space, bin_dir, sysroot=tmp_path))
    assert agent.lines("counters") == []
    tree.write(f"{port}/counters/symbol_error", 7)
    tree.write(f"{port}/counters/link_downed", "N/A (no PMA)")
    tree.write(f"{port}/state", "1: DOWN")
    tree.write("sys/devices/system/cpu/online", "0-4")
    agent.set(all_counters=1)
    wait_for(lambda: (agent.row("port")["state"], agent.row("node")["cpus"]) == ("down", "5"), agent.output)
    counters = wait_for(lambda: agent.row("counters"), agent.output)
    assert counters["symbol_error"] == "7" and "link_downed" not in counters


def test_actions_are_refused(own, offline, bin_dir, tmp_path):
    assert "sysroot" in own(Agent(offline.space, bin_dir, sysroot=tmp_path)).ask("end-login", pid=0)[1]
    agent = own(Agent(offline.space, bin_dir, read_only=1))
    assert agent.ask("end-login", pid=0) == (False, "fabtop is read-only")
    assert agent.ask("invented") == (False, "this agent does not know the request")


@pytest.mark.namespaces
def test_the_governor_is_set_and_read_back(own, bin_dir):
    nodes = own(Nodes(1))
    node = nodes["node01"]
    node.hardware.set_governor("userspace", socket=1)
    agent = own(Agent(nodes.space, bin_dir, node.ssh_argv()))
    assert not agent.ask("set-governor", governor="a b")[0]
    assert agent.ask("set-governor", governor="ondemand") == (True, "12 of 12 CPUs read back ondemand")
    assert set(node.hardware.governors()) == {"ondemand"}
    wait_for(lambda: agent.row("node")["system.governor"] == "ondemand", agent.output)


@pytest.mark.namespaces
@pytest.mark.root
def test_an_ordinary_user_needs_sudo(own, bin_dir):
    nodes = own(Nodes(1))
    node = nodes["node01"]
    # A stand-in for sudo, which refuses and shows its arguments.
    sudo = nodes.space.write("bin/sudo", '#!/bin/sh\necho "refused: $*" >&2\nexit 1\n')
    sudo.chmod(0o755)
    login = node.login("bob")
    agent = own(Agent(nodes.space, bin_dir, [*node.ssh_argv("-l", "alice"), "exec", "env", f"PATH={sudo.parent}"]))
    session = agent.row("session", pid=login.pid)
    assert (session["user"], session["tty"]) == ("bob", login.tty)
    identity = {key: session[key] for key in ("pid", "start_ticks", "input_mark")}
    assert "permission is missing" in agent.ask("set-governor", governor="ondemand")[1]
    assert "permission is missing" in agent.ask("end-login", **identity)[1]
    agent.set(sudo=1)
    assert "refused: -n tee /sys/devices/system/cpu/cpu0/" in agent.ask("set-governor", governor="ondemand")[1]
    assert f"refused: -n kill -HUP {login.pid}" in agent.ask("end-login", **identity)[1]
    assert login.answers()


@pytest.mark.namespaces
def test_a_hung_check_stops_no_heartbeat_and_dies_with_the_agent(own, bin_dir):
    nodes = own(Nodes(1))
    node = nodes["node01"]
    agent = own(Agent(nodes.space, bin_dir, node.ssh_argv(), check_seconds=0.1))
    agent.send("site-check", name="hung", command="sh -c 'sleep 605 & wait'", timeout=600)
    wait_for(lambda: "sleep 605" in node.processes().values(), "the check")
    agent.wait_for_samples(3)
    programs = node.processes("fabtop-agent")
    [first] = [pid for pid in programs if os.getsid(pid) == pid]
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: not node.processes("sleep 605") and not node.processes("fabtop-agent"), node.processes)
