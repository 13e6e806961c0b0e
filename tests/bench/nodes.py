"""What watching nodes costs, over real sshd, beside clush."""

import os
import sys
import time

from lab import Fabtop, LabError, Nodes, servers, usage, wait_for
from lab.workspace import descendants

from .common import DELAY_SECONDS, Row, duration, last_samples

PEER_COMMAND = "grep MHz /proc/cpuinfo; w -h"


def cpu_of_both_ends():
    """Everything below this process: the nodes' processes, and the clients, living or collected."""
    return usage.cpu_seconds(descendants(os.getpid())) + sum(os.times()[2:4])


def start_watching(fabtop):
    """Starts a recorder, and returns it once every agent has settled."""
    recorder = fabtop.start("record", "run.ftr")
    wait_for(lambda: all(node.agents() for node in fabtop.nodes), recorder.output, 600, 1)
    time.sleep(3 * DELAY_SECONDS)
    return recorder


def stop_watching(fabtop, recorder):
    recorder.terminate()
    recorder.wait()
    if sum(next(last_samples(fabtop, "run.ftr", 1)).values("node_up")) != len(fabtop.nodes.names):
        raise LabError("not every node was up at the end")
    wait_for(lambda: not any(node.agents() for node in fabtop.nodes), "the agents to leave")


def fabtop_refresh_seconds(nodes, sizes):
    with Fabtop(nodes=nodes) as fabtop:
        recorder = start_watching(fabtop)
        before, began = cpu_of_both_ends(), time.monotonic()
        time.sleep(sizes.window_seconds)
        seconds = (cpu_of_both_ends() - before) / ((time.monotonic() - began) / DELAY_SECONDS)
        stop_watching(fabtop, recorder)
    return seconds


def clush_refresh_seconds(nodes, sizes):
    sockets = nodes.space.dir / "masters"
    sockets.mkdir()
    for node in nodes:
        nodes.space.spawn(node.ssh_argv("-MN", "-S", sockets / node.name), "masters")
        wait_for((sockets / node.name).exists, lambda: nodes.space.log("masters"), interval=0.005)
    peers = servers.root("peers")
    argv = [sys.executable, peers / "usr/bin/clush", "-w", ",".join(nodes.names),
            "-o", f"-F {nodes.ssh_config} -S {sockets}/%%n", PEER_COMMAND]

    def run():
        output = nodes.space.run(argv, {"PYTHONPATH": str(peers / "usr/lib/python3/dist-packages")}, timeout=600)
        if len({line.partition(":")[0] for line in output.stdout.splitlines()}) != len(nodes.names):
            raise LabError(f"clush did not reach every node:\n{output.stderr}")

    run()
    before = cpu_of_both_ends()
    for _ in range(2 * sizes.repeats):
        run()
    return (cpu_of_both_ends() - before) / (2 * sizes.repeats)


def refresh(sizes):
    """CPU for one refresh of many nodes, both ends together, beside clush"""
    for count in sizes.ssh_nodes:
        with Nodes(count) as nodes:
            own = fabtop_refresh_seconds(nodes, sizes)
            peer = clush_refresh_seconds(nodes, sizes)
        yield Row(f"CPU for one refresh of {count} nodes", duration(own), f"clush, warm: {duration(peer)}",
                  f"40 times less; is {peer / own:.0f}", peer >= 40 * own)


def agent(sizes):
    """the agent's CPU and memory on a node of 128 CPUs"""
    with Nodes(1, sockets=2, cores=64) as nodes, Fabtop(nodes=nodes) as fabtop:
        nodes["node01"].hardware.set_load(1)
        recorder = start_watching(fabtop)
        pids = nodes["node01"].agents()
        before = usage.cpu_seconds(pids)
        time.sleep(sizes.window_seconds)
        percent = 100 * (usage.cpu_seconds(pids) - before) / sizes.window_seconds
        memory = sum(usage.resident_mb(pid, peak=True) for pid in pids)
        stop_watching(fabtop, recorder)
    yield Row("The agent on 128 CPUs", f"{percent:.3f}% of a core, {memory:.2f} MB", "",
              "under 0.1% and 2 MB", percent < 0.1 and memory < 2)
