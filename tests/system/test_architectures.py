"""The agents for other architectures. They run under qemu-user, which stands in for such nodes."""

import platform
import shutil

import pytest

from lab import DAY, Fabtop, Gpus, Nodes, wait_for
from lab.runner import bin_dir

pytestmark = pytest.mark.namespaces


@pytest.fixture(scope="module", params=["aarch64", "ppc64le"])
def machine(request):
    if not (bin_dir() / f"fabtop-agent-{request.param}").exists() or not shutil.which(f"qemu-{request.param}"):
        pytest.skip(f"needs the cross compiler for {request.param}, and qemu-user")
    return request.param


@pytest.fixture(scope="module")
def nodes(machine):
    with Nodes(["native", "foreign"], cores=2, start=False) as nodes:
        programs = {"uname": f"echo {machine}",
                    "head": f'[ "$3" = /dev/zero ] || dd bs="$2" count=1 iflag=fullblock of={nodes.space.dir}/pushed'}
        for name, script in programs.items():
            path = nodes.space.write(f"bin/{name}", f"#!/bin/sh\n{script}\n", 0o755)
            nodes["foreign"].setup += [f"mount -n --bind {path} /usr/bin/{name}"]
        for suffix in "", f"-{machine}":
            shutil.copy(bin_dir() / f"fabtop-agent{suffix}", nodes.space.dir)
        shutil.copy(bin_dir() / "fabtop-agent", nodes.space.dir / f"agent-{platform.machine()}")
        nodes.space.write(f"agent-{machine}",
                          f"#!/bin/sh\nexec qemu-{machine} {nodes.space.dir}/fabtop-agent-{machine}\n", 0o755)
        nodes.start()
        yield nodes


@pytest.fixture
def fabtop(nodes, own):
    return own(Fabtop(nodes=nodes, config=f"agent_path = {nodes.space.dir}/agent\n"
                                          f"nvidia_smi = {nodes['native'].dir}/nvidia-smi\n"))


def test_each_node_is_sent_its_own(nodes, machine, own):
    seen = {node["name"]: node["agent"]["kind"] for node in own(Fabtop(nodes=nodes)).snapshot()["nodes"]}
    assert seen["native"] == "binary"
    assert (nodes.space.dir / "pushed").read_bytes() == (bin_dir() / f"fabtop-agent-{machine}").read_bytes()


def test_it_and_its_workers_read_what_the_native_agent_reads(nodes, fabtop):
    tree = nodes["native"]
    tree.hardware.set_mhz(1200, socket=1)
    tree.hardware.add_mount("/data", "nfs4", "filer:/data")
    Gpus(tree.hardware)
    fabtop.serve("--sysroot", tree.dir)
    wait_for(lambda: [gpu["serial"] for node in fabtop.snapshot(*fabtop.attach)["nodes"] for gpu in node["gpus"]
                      if gpu["serial"]][15:], lambda: fabtop.snapshot(*fabtop.attach)["nodes"][0])
    foreign, native = fabtop.snapshot(*fabtop.attach)["nodes"]
    assert (foreign["agent"]["kind"], len(foreign["gpus"]), foreign["sockets"][1]["mhz_mean"]) == ("binary", 8, 1200)
    for key in "cpus", "memory_total_bytes":
        assert foreign[key] == native[key]
    for rows, key in ("gpus", "serial"), ("gpus", "memory_total_bytes"), ("hcas", "guid"), ("mounts", "path"):
        assert [row[key] for row in foreign[rows]] == [row[key] for row in native[rows]] != []


def test_it_acts(nodes, fabtop):
    node = nodes["foreign"]
    stale, live = node.login("alice", idle_seconds=22 * DAY), node.login("bob")
    [seen] = fabtop.snapshot("-w", "foreign")["nodes"]
    assert {login["pid"]: (login["user"], login["activity"], login["origin"]) for login in seen["sessions"]} == {
        stale.pid: (stale.user, "stale", "127.0.0.1"), live.pid: (live.user, "active", "127.0.0.1")}
    fabtop.run("do", "end-login", "--filter", "stale", "-w", "foreign", "--yes", "-d", 0.2)
    wait_for(lambda: [login["pid"] for login in fabtop.snapshot("-w", "foreign")["nodes"][0]["sessions"]] == [live.pid])
    node.hardware.set_governor("userspace", socket=1)
    fabtop.run("do", "set-governor", "foreign", "-w", "foreign", "--yes", "-d", 0.2)
    assert set(node.hardware.governors()) == {"performance"}
