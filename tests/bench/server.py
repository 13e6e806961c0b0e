"""What attaching to a server costs, for the client and for the server."""

import contextlib
import statistics
import time

from lab import Lab, usage, wait_for
from lab.workspace import descendants

from .common import DELAY_SECONDS, LATENCY_US, Row, duration, last_samples, timed
from .screen import Screen

CONSOLES = 20


def seconds_to_first_screen(fabtop, hosts):
    began = time.monotonic()
    console = fabtop.console(*fabtop.attach, columns=200, rows=50)
    wait_for(lambda: f"{hosts:,} up" in console.screen(), console.screen, 60, 0.005)
    seconds = time.monotonic() - began
    console.close()
    return seconds


def load_on_cluster(lab, fabtop):
    """The MADs of a sweep, and the SSH logins so far."""
    mads = statistics.median(sample.value("sweep_mads") for sample in last_samples(fabtop, "run.ftr", 5))
    return mads, sum(node.log().count("Accepted publickey") for node in lab.nodes)


def cpu_percent(server, seconds, pass_time):
    pids = [server.pid, *descendants(server.pid)]
    before, began = sum(map(usage.own_cpu_seconds, pids)), time.monotonic()
    pass_time(seconds)
    return 100 * (sum(map(usage.own_cpu_seconds, pids)) - before) / (time.monotonic() - began)


def attach(sizes):
    """consoles and snapshots that attach to a server, beside runs of their own"""
    with Lab(sizes.hosts, fabric=dict(latency_us=LATENCY_US), nodes=dict(cores=2), slurm=False) as lab:
        fabtop = lab.fabtop()
        alone = timed(lambda: fabtop.run("snapshot", timeout=900))
        server = fabtop.serve("--record", "run.ftr", "-d", DELAY_SECONDS)
        wait_for(lambda: sum(next(last_samples(fabtop, "run.ftr", 1)).values("node_up")) == sizes.hosts
                 if fabtop.run("export", "--from", "run.ftr", check=False).stdout else False, server.output, 900, 2)
        time.sleep(6 * DELAY_SECONDS)
        seconds = sizes.window_seconds / 2
        quiet, quiet_load = cpu_percent(server, seconds, time.sleep), load_on_cluster(lab, fabtop)
        first = statistics.median(seconds_to_first_screen(fabtop, sizes.hosts) for _ in range(sizes.repeats))
        snapshot = statistics.median(timed(lambda: fabtop.run("snapshot", *fabtop.attach))
                                     for _ in range(sizes.repeats))
        with contextlib.ExitStack() as stack:
            for _ in range(CONSOLES):
                screen = stack.enter_context(Screen(fabtop.space, fabtop.argv(*fabtop.attach), fabtop.env))
                screen.wait_until_drawn()
                stack.enter_context(screen.watched())
            busy, busy_load = cpu_percent(server, seconds, time.sleep), load_on_cluster(lab, fabtop)
    yield Row(f"An attached console's first full screen, {sizes.hosts:,} nodes", duration(first), "", "under 1 s",
              first < 1)
    yield Row("An attached snapshot", duration(snapshot), f"one of its own: {duration(alone)}",
              f"10 times faster; is {alone / snapshot:.0f}", alone >= 10 * snapshot)
    yield Row(f"The server and its helper with {CONSOLES} consoles",
              f"{busy:.1f}% of a core, {busy_load[0]:,.0f} MADs a sweep, {busy_load[1] - quiet_load[1]} more logins",
              f"with none: {quiet:.1f}%, {quiet_load[0]:,.0f} MADs", "at most a quarter more CPU, and no more load",
              busy <= 1.25 * quiet and busy_load <= quiet_load and busy_load[1] == quiet_load[1])
