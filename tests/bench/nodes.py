"""What watching nodes costs, over real sshd, beside clush."""

import os
import pathlib
import shutil
import statistics
import sys
import time

from lab import Fabtop, Gpus, LabError, Nodes, servers, usage, wait_for
from lab.gpus import tool_path
from lab.metrics import Metrics
from lab.workspace import descendants

from .common import DELAY_SECONDS, Row, built, duration, last_samples

PEER_COMMAND = "grep MHz /proc/cpuinfo; w -h"
PROCESSES = 500


def cpu_of_both_ends():
    """Everything below this process: the nodes' processes, and the clients, living or collected.
    The sleepers stand for the nodes' own work, and are left out."""
    pids = descendants(os.getpid(), lambda pid: usage.program(pid) != "sleepers")
    return usage.cpu_seconds(pids) + sum(os.times()[2:4])


def start_watching(fabtop, sizes, *options):
    """Starts a recorder, and returns it once every agent has settled."""
    recorder = fabtop.start("record", "run.ftr", *options)
    wait_for(lambda: all(node.agents() for node in fabtop.nodes), recorder.output, 600, 1)
    time.sleep(DELAY_SECONDS * (1 if sizes.small else 3))
    return recorder


def stop_watching(fabtop, recorder):
    recorder.terminate()
    recorder.wait()
    if sum(next(last_samples(fabtop, "run.ftr", 1)).values("node_up")) != len(fabtop.nodes.names):
        raise LabError("not every node was up at the end")
    wait_for(lambda: not any(node.agents() for node in fabtop.nodes), "the agents to leave")


def fabtop_refresh_seconds(nodes, sizes):
    """The median of three windows, each of which holds a whole round of the process scan."""
    with Fabtop(nodes=nodes) as fabtop:
        recorder = start_watching(fabtop, sizes)
        marks = [(cpu_of_both_ends(), time.monotonic())]
        for _ in range(1 if sizes.small else 3):
            time.sleep(sizes.window_seconds / 3)
            marks.append((cpu_of_both_ends(), time.monotonic()))
        stop_watching(fabtop, recorder)
    return statistics.median((cpu - earlier_cpu) / (now - then) * DELAY_SECONDS
                             for (earlier_cpu, then), (cpu, now) in zip(marks, marks[1:]))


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

    marks = []
    for _ in range(sizes.repeats + 1):
        run()
        marks.append(cpu_of_both_ends())
    return statistics.median(now - then for then, now in zip(marks, marks[1:]))


def refresh(sizes):
    """CPU for one refresh of many nodes with 500 processes each, both ends together, beside clush"""
    # All nodes' processes share this kernel's pids.
    count = min(sizes.ssh_nodes, int(pathlib.Path("/proc/sys/kernel/pid_max").read_text()) * 4 // 5 // PROCESSES)
    for processes in PROCESSES, 0:
        with Nodes(count) as nodes:
            sleepers = shutil.copy(built("sleepers"), nodes.space.dir)
            for node in nodes if processes else []:
                node.launch(sleepers, processes)
                wait_for(lambda: len(node.processes("sleepers")) == processes, "the node's processes")
            own = fabtop_refresh_seconds(nodes, sizes)
            peer = clush_refresh_seconds(nodes, sizes)
        if processes:
            yield Row(f"CPU for one refresh of {count} nodes with {processes} processes each", duration(own),
                      f"clush, warm: {duration(peer)}", f"40 times less; is {peer / own:.0f}", peer >= 40 * own)
        else:
            yield Row("The same with a handful of processes", duration(own), f"clush, warm: {duration(peer)}",
                      f"none; is {peer / own:.0f} times less")


def equip(node):
    """Makes it 8 GPUs, 8 HCAs and 20 mounts, all read from its tree."""
    node.hardware.set_load(1)
    for index in range(1, 8):
        node.hardware.add_hca(0x0002C90400000000 + 16 * index, index, lid=index)
    for number in range(19):
        node.hardware.add_mount(f"/data{number}", "nfs4", f"filer:/data{number}")
    gpus = Gpus(node.hardware)
    gpus.set_work(97)
    return gpus


def forks_and_all(pids):
    """The CPU time of the agent, its workers, and those that have ended. nvidia-smi is a worker's child."""
    agent_pid = next(pid for pid in pids if not usage.is_worker(pid))
    return usage.cpu_seconds([agent_pid]) + sum(map(usage.own_cpu_seconds, set(pids) - {agent_pid}))


def agent(sizes):
    """the agent's CPU and memory on a node of 128 CPUs, 8 GPUs, 8 HCAs and 20 mounts"""
    with Nodes(1, sockets=2, cores=64) as nodes, Fabtop(nodes=nodes) as fabtop:
        node = nodes["node01"]
        gpus = equip(node)
        fabtop.config.write_text(f"nvidia_smi = {tool_path(nodes.space.dir)}\n")
        recorder = start_watching(fabtop, sizes, "--sysroot", node.dir)
        pids, runs = node.programs(), len(gpus.calls())
        before = forks_and_all(pids)
        time.sleep(sizes.window_seconds)
        percent = 100 * (forks_and_all(pids) - before) / sizes.window_seconds
        memory = sum(map(usage.proportional_mb, pids))
        runs = 60 * (len(gpus.calls()) - runs) / sizes.window_seconds
        stop_watching(fabtop, recorder)
    yield Row("The agent with its workers, on 128 CPUs, 8 GPUs, 8 HCAs and 20 mounts",
              f"{percent:.3f}% of a core, {memory:.2f} MB; and {runs:.0f} runs of nvidia-smi a minute", "",
              "under 0.1% and 2 MB", percent < 0.1 and memory < 2)


def storm(sizes):
    """a node whose kernel logs 10,000 lines a second, and then an Xid 79"""
    with Nodes(1) as nodes, Fabtop(nodes=nodes) as fabtop:
        node = nodes["node01"]
        recorder = start_watching(fabtop, sizes, "--sysroot", node.dir, "--textfile", "run.prom")
        pids, ups, seen_at = node.programs(), [], None
        began, before, seconds = time.monotonic(), usage.cpu_seconds(pids), sizes.window_seconds // 4 + 8
        for tenth in range(10 * seconds):
            node.hardware.log(*(f"NVRM: Xid (PCI:0000:38:00): 13, pid=7, Warp Exception {n}" if n % 2 else
                                f"I/O error, dev sd{n}, sector {tenth} op 0x0:(READ)" for n in range(1000)))
            if tenth == 10 * (seconds - 6):
                node.hardware.log("NVRM: Xid (PCI:0000:91:00): 79, GPU has fallen off the bus.")
                logged_at = time.monotonic()
            metrics = Metrics((fabtop.dir / "run.prom").read_text())
            ups.append(metrics.value("node_up"))
            if not seen_at and metrics.values("finding_open", rule="gpu-fault", severity="critical"):
                seen_at = time.monotonic()
            time.sleep(max(0, began + (tenth + 1) / 10 - time.monotonic()))
        percent = 100 * (usage.cpu_seconds(pids) - before) / seconds
        stop_watching(fabtop, recorder)
    shown = f"shown after {duration(seen_at - logged_at)}" if seen_at else "not shown"
    yield Row("An Xid 79 among 10,000 kernel lines a second", f"{shown}; the agent takes {percent:.1f}% of a core", "",
              "it is shown, and the node stays up", bool(seen_at) and all(ups))
