"""A recording server on a very large cluster: ibsim made busy, and stand-ins for the nodes and for Slurm."""

import signal
import time

from lab import Fabric, Fabtop, servers, usage, wait_for
from lab.workspace import descendants
from standins.crowd import Crowd, play_slurm

from .common import DELAY_SECONDS, LATENCY_US, Row, built, duration, last_samples
from .console import FABTOP_KEYS, fewest_fresh_nodes, percentile
from .screen import Screen
from .typist import time_keys


def counts(fabtop):
    """The nodes that are up, and the ports that answered, in the last sample."""
    if not fabtop.run("export", "--from", "run.ftr", check=False).stdout:
        return 0, 0
    sample = next(last_samples(fabtop, "run.ftr", 1))
    return sum(sample.values("node_up")), sum(sample.values("port_answered"))


def longest_hold(fabtop, case, seconds):
    """Judged by CPU time, since the lab takes the cores from the server."""
    began = time.monotonic()
    time.sleep(seconds)
    holds = [tuple(map(float, line.split())) for line in (fabtop.dir / "holds").read_text().splitlines()]
    wall, cpu = (max([hold[column] for hold in holds if hold[0] > began], default=0.005) for column in (1, 2))
    return Row(f"The longest that its loop is held, {case}", f"{duration(cpu)} of CPU time, {duration(wall)} in all",
               "", "50 ms", cpu <= 0.05)


def serve(sizes):
    """a recording server on 10,000 nodes and their fabric: cost, keys, and how long its loop is held"""
    built("crowd")
    with Fabric(sizes.crowd, latency_us=LATENCY_US) as fabric, Crowd(fabric.topology) as crowd:
        fabric.make_busy()
        with Fabtop(fabric, crowd, config="scheduler_jobs_interval = 10\n") as fabtop:
            yield from watch(sizes, fabric, crowd, fabtop)


def watch(sizes, fabric, crowd, fabtop):
    ports, seconds = len(fabric.topology.ends()), sizes.window_seconds / 2
    play_slurm(fabtop, sizes.crowd, 0)
    server = fabtop.serve("--record", "run.ftr", "-d", DELAY_SECONDS / (4 if sizes.small else 1),
                          "--scheduler", "slurm", "-w", f"node[{crowd.names[0][4:]}-{crowd.names[-1][4:]}]",
                          env={"FABTOP_LAB_HOLDS": "holds", "LD_PRELOAD": str(servers.preload("holds"))})
    wait_for(lambda: counts(fabtop) == (sizes.crowd, ports), lambda: f"{counts(fabtop)}\n{server.output()}", 900,
             seconds / 10)
    time.sleep(seconds / 4)
    helpers = [pid for pid in descendants(server.pid) if usage.program(pid) == "fabtop-fabric"]
    before, began = (usage.own_cpu_seconds(server.pid), usage.cpu_seconds(helpers)), time.monotonic()
    healthy = longest_hold(fabtop, "in health", seconds)
    own, helper = ((now - then) / (time.monotonic() - began) for now, then in zip(
        (usage.own_cpu_seconds(server.pid), usage.cpu_seconds(helpers)), before))
    memory = usage.resident_mb(server.pid, peak=True)
    yield Row(f"A recording server on {sizes.crowd:,} nodes and {ports:,} ports, half of them busy",
              f"{own:.0%} of a core, {memory:.0f} MB (its helper: {helper:.0%}, "
              f"{sum(usage.resident_mb(pid, True) for pid in helpers):.0f} MB)", "", "under 50% and 1 GB",
              own < 0.5 and memory < 1000)
    fresh = fewest_fresh_nodes(fabtop, 2 if sizes.small else 20)
    yield Row("Nodes with a fresh reading, in the worst interval", f"{fresh:,}", "", "all", fresh == sizes.crowd)
    with Screen(fabtop.space, fabtop.argv(*fabtop.attach), fabtop.env) as screen:
        screen.wait_until_drawn()
        keys = time_keys(screen, FABTOP_KEYS, sizes.key_presses)
    yield Row("A key in an attached console", f"median {duration(percentile(keys, 50))}, 99% within "
              f"{duration(percentile(keys, 99))}", "", "99% within 30 ms", percentile(keys, 99) <= 0.03)
    yield healthy
    play_slurm(fabtop, sizes.crowd, 4 * sizes.crowd)
    yield longest_hold(fabtop, f"with {4 * sizes.crowd:,} jobs", seconds)
    play_slurm(fabtop, sizes.crowd, 0)
    time.sleep(seconds / 2)
    fabric.spoil_every_link()
    yield longest_hold(fabtop, "with errors on every link", seconds / 2)
    crowd.process.send_signal(signal.SIGSTOP)
    # Pulling every cable would keep ibsim busy for minutes. From this leaf it looks the same.
    leaf = fabric.device(fabric.peer(fabric.attach)[0])
    for port in [port for port, (far, _) in leaf.links.items() if far.is_switch]:
        fabric.unlink(leaf, port)
    yield longest_hold(fabtop, "after a power cut on top of that", seconds)
