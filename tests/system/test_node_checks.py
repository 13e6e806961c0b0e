"""The passive checks, from the files and processes of a node to a finding."""

import json
import os
import re
import shutil
import socket

import pytest

from lab import DAY, Fabtop, Hardware, Nodes, wait_for

HCA = "sys/class/infiniband/mlx5_0"
DEVINFO = "sos_commands/infiniband/ibv_devinfo"
ABI_WARNING = ("libibverbs: Warning: Driver mlx5 does not support the kernel ABI of 2 (supports 1 to 1) "
               "for device /sys/class/infiniband/mlx5_0\nNo IB devices found")
GOOD_DEVINFO = "hca_id:\tmlx5_0\n\t\tport:\t1\n\t\t\tmax_mtu:\t\t4096 (5)\n\t\t\tactive_mtu:\t\t2048 (4)"


def findings(state):
    return sorted((finding["rule"], *finding["nodes"]) for finding in state["findings"])


def by_name(state):
    return {node["name"]: node for node in state["nodes"]}


def test_faults_in_files(own):
    nodes = own(Nodes(["good", "abi", "mixed", "pcie", "selinux", "usb", "aspm", "governor", "unbound"]))
    trees = {node.name: node.hardware for node in nodes}
    for name, tree in trees.items():
        tree.write("sys/fs/selinux/enforce", int(name == "selinux"))
        tree.write("sys/class/dmi/id/product_serial", name)
        tree.set_memory((64 << 20) - 4 * len(name), 60 << 20)
        tree.add_interface("usb0", "cdc_ether", bus="usb")
    trees["usb"].write("proc/net/route", "Iface\tDestination\nusb0\t005FFEA9")
    trees["good"].write("proc/net/if_inet6", "fe80000000000000089400fffe000001 03 40 20 80     usb0")
    trees["good"].write(DEVINFO, GOOD_DEVINFO)
    trees["abi"].write(DEVINFO, ABI_WARNING)
    trees["mixed"].write("sys/module/mlx5_ib/taint", "OE")
    trees["pcie"].write(f"{HCA}/device/current_link_width", 8)
    trees["aspm"].write("sys/module/pcie_aspm/parameters/policy", "default [powersave]")
    trees["governor"].set_governor("ondemand", socket=1)
    trees["unbound"].write("sys/bus/pci/devices/0000:81:00.0/class", "0x020700")

    state = own(Fabtop(nodes=nodes)).snapshot("--sysroot", nodes.space.dir / "%h")
    assert findings(state) == [
        *[("driver-mismatch", name) for name in ("abi", "mixed", "pcie", "unbound")],
        ("governor", "governor"), ("selinux", "selinux"), ("uniformity", "aspm"), ("usb-network", "usb")]
    assert by_name(state)["good"]["hcas"][0]["ports"][0]["active_mtu"] == 2048
    assert {"limits", "driver-mismatch"} <= {gap["rule"] for gap in by_name(state)["usb"]["unchecked"]}


@pytest.mark.namespaces
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_faults_in_processes(own):
    nodes = own(Nodes(["good", "limits", "zombies", "binding"]))
    daemon = shutil.copy(shutil.which("sleep"), nodes.space.dir / "slurmd")
    nodes["good"].launch(daemon, "600")
    nodes["limits"].launch("prlimit", "--memlock=16384", daemon, "600")
    nodes["zombies"].launch("sh", "-c", "sleep 0.1 & exec sleep 600")
    cpu = min(os.sched_getaffinity(0))
    for _ in range(2):
        nodes["binding"].launch("taskset", "-c", cpu, "sh", "-c", "while :; do :; done")
    runner = own(Fabtop(nodes=nodes, config="min_locked_memory = 32K\n"))
    expected = [("binding", "binding"), ("limits", "limits"), ("zombies", "zombies")]
    state = wait_for(lambda: findings(found := runner.snapshot()) == expected and found, "the three findings", 30)
    assert [(row["cpu_list"], row["processes"]) for row in by_name(state)["binding"]["bindings"]] == [(str(cpu), 2)]
    assert by_name(state)["zombies"]["zombies"][0]["parent"] == "sleep"
    assert "limits" not in [gap["rule"] for gap in by_name(state)["good"]["unchecked"]]


@pytest.mark.namespaces
def test_missing_verbs_count_only_where_the_modules_show(own):
    nodes = own(Nodes(["unloaded", "container"]))
    for node in nodes:
        shutil.rmtree(node.dir / "sys/class/infiniband_verbs")
    shutil.rmtree(nodes["container"].dir / "sys/module")
    assert findings(own(Fabtop(nodes=nodes)).snapshot()) == [("driver-mismatch", "unloaded")]


def test_site_checks(own, tmp_path):
    (tmp_path / "motd").write_text("first\nversion 7\n")
    checks = {
        "matches": (f"file = {tmp_path}/motd\nmatches = ^version [0-9]+$", "passed"),
        "differs": (f"file = {tmp_path}/motd\nequals = first", "failed"),
        "missing": (f"file = {tmp_path}/none", "failed"),
        "no-shell": ("command = echo '$HOME' a\nequals = $HOME a", "passed"),
        "exits": ("command = false", "failed"),
        "absent": ("command = no-such-program", "not-run"),
        "hangs": ("command = sleep 600\ntimeout = 0.2", "failed"),
    }
    nodes = own(Nodes([], login_nodes=["login1"]))
    config = "".join(f"[check {name}]\n{keys}\n" for name, (keys, _) in checks.items())
    config += "[check elsewhere]\ncommand = false\nnodes = node99\n"
    state = own(Fabtop(nodes=nodes, config=config)).snapshot()
    assert {row["name"]: row["result"] for row in state["nodes"][0]["site_checks"]} == {
        name: result for name, (_, result) in checks.items()}
    assert sorted(finding["severity"] for finding in state["findings"] if finding["rule"] == "site-check") == [
        "warning"] * 4 + ["watch"]


def test_a_site_command_runs_only_where_node_files_say(own, tmp_path):
    nodes = own(Nodes([], login_nodes=["chosen", "excluded", "other"]))
    (tmp_path / "only").write_text("chosen\nexcluded\n")
    (tmp_path / "never").write_text("# fragile\nexcluded\n")
    config = (f"[rule site-check]\nexclude = ^{tmp_path}/never\n[check all]\ncommand = true\n"
              f"[check some]\ncommand = true\nnodes = ^{tmp_path}/only\n")
    state = by_name(own(Fabtop(nodes=nodes, config=config)).snapshot())
    assert {name: [check["name"] for check in node["site_checks"]] for name, node in state.items()} == {
        "chosen": ["all", "some"], "excluded": [], "other": ["all"]}


@pytest.mark.parametrize("section", ["", "[rule site-check]\n"])
def test_a_list_that_names_no_node_runs_a_site_command_nowhere(own, tmp_path, section):
    runner = own(Fabtop(config=f"[check a]\ncommand = mkdir {tmp_path}/ran\n{section}nodes = ,\n"))
    assert runner.snapshot("-w", socket.gethostname())["nodes"][0]["site_checks"] == []
    assert not (tmp_path / "ran").exists()


def test_a_site_command_runs_when_read_only_and_never_with_a_sysroot(own, tmp_path):
    runner = own(Fabtop(config=f"read_only = yes\n[check a]\ncommand = mkdir {tmp_path}/ran\n"))
    Hardware(tmp_path / "tree")
    [check] = runner.snapshot("--sysroot", tmp_path / "tree")["nodes"][0]["site_checks"]
    assert check["result"] == "not-run" and not (tmp_path / "ran").exists()
    [check] = runner.snapshot("-w", socket.gethostname())["nodes"][0]["site_checks"]
    assert check["result"] == "passed"


@pytest.mark.namespaces
@pytest.mark.root
@pytest.mark.skipif(not os.path.exists("/etc/debian_version"), reason="needs Debian's PAM")
def test_roots_own_locked_memory_is_not_taken_for_the_users(own):
    nodes = own(Nodes(["raised", "low"], start=False))
    for node in nodes:
        node.hardware.write("etc/security/limits.conf", f"{'#' * (node.name == 'low')}* - memlock unlimited")
        node.setup.append("ulimit -S -l 64")
    nodes.start()
    state = by_name(own(Fabtop(nodes=nodes)).snapshot())
    assert [state[name]["limits"]["login_locked_bytes"] for name in nodes.names] == [None, 65536]


@pytest.mark.parametrize("keys, cause", [
    ("equals = a", "either a file or a command"), ("file = motd", "must start with /"),
    ("file = /etc/motd\nmatches = (", "matches:"), ("command = true\nnodes = ^/no/such/list", "/no/such/list")])
def test_a_wrong_site_check_is_refused(own, tmp_path, keys, cause):
    result = own(Fabtop(config=f"[check a]\n{keys}\n")).run("snapshot", "--sysroot", tmp_path, check=False)
    assert result.returncode == 2
    assert "[check a]" in result.stderr and cause in result.stderr


@pytest.mark.namespaces
@pytest.mark.root
def test_anonymizing_leaves_no_names(own):
    nodes = own(Nodes(["secret1", "secret2", "secret3"], start=False))
    odd = nodes["secret3"]
    odd.hardware.write("proc/cmdline", "ro quiet site=secretoption")
    odd.hardware.write("sys/class/dmi/id/bios_version", "2.1")
    nodes.start()
    shell = shutil.copy("/bin/sh", nodes.space.dir / "secretparent")
    odd.launch(shell, "-c", "sleep 0.1 & kill -STOP $$")
    odd.login("carol", idle_seconds=3 * DAY)
    config = "zombie_after = 0\n[check secretcheck]\ncommand = echo secretoutput\nequals = secretvalue\n"
    runner = own(Fabtop(nodes=nodes, config=config))
    runner.run("record", "all.ftr", "-d", "0.2", "-n", "5")
    runner.run("cut", "all.ftr", "anonymous.ftr", "--anonymize")
    state = runner.snapshot("--from", "anonymous.ftr")
    assert {"uniformity", "site-check", "stale-session"} <= {finding["rule"] for finding in state["findings"]}
    assert re.findall(r"\w*(?:secret|carol|127\.0\.0\.1)\w*", json.dumps(state)) == []
