"""The console on a whole cluster: its cost, how that grows, and how fast it answers keys, beside htop."""

import dataclasses
import itertools
import math
import time

from lab import Lab, servers, usage
from lab.workspace import descendants

from .common import DELAY_SECONDS, LATENCY_US, Row, duration, last_samples
from .screen import Screen
from .typist import time_keys

DOWN, PAGE_DOWN, HOME, F4, CTRL_U = "\033OB", "\033[6~", "\033OH", "\033OS", "\025"
# Each changes the screen. fabtop's go through the Ports and Nodes views, sorting and filtering both.
FABTOP_KEYS = [key for view in "23" for key in (view, DOWN, PAGE_DOWN, ">", "I", HOME + DOWN, "/", "n", "o", "1",
                                                CTRL_U, "\r")]
HTOP_KEYS = [DOWN, "M", "I", "P", F4, "s", "s", "h", "\177", "\177", "\177", "\r"]


@dataclasses.dataclass
class Cost:
    percent: float
    helper_percent: float
    mb: float
    helper_mb: float
    bytes_per_refresh: float
    key_seconds: list
    peer_key_seconds: dict
    fewest_fresh: int


def percentile(values, percent):
    return sorted(values)[math.ceil(percent * len(values) / 100) - 1]


def keep_memory_changing(nodes):
    """A node whose memory use is the same in two samples has then missed one."""
    steps = itertools.cycle(range(8, 56))

    def step():
        available_kb = next(steps) << 20
        for node in nodes:
            node.hardware.set_memory(64 << 20, available_kb)

    nodes.space.every(DELAY_SECONDS / 4, step)


def fewest_fresh_nodes(fabtop, count):
    readings = [{labels["node"]: value for labels, value in sample.series("node_memory_used_bytes")}
                for sample in last_samples(fabtop, "run.ftr", count)]
    return min(sum(value != older.get(node) for node, value in newer.items())
               for newer, older in zip(readings, readings[1:]))


def wait_for_agents(screen, nodes):
    deadline = time.monotonic() + 600
    for node in nodes:
        while not node.agents() and time.monotonic() < deadline:
            screen.watch(1)
    screen.watch(3 * DELAY_SECONDS)


def peer_key_seconds(space, count):
    """The echo shows what the machine alone adds to a key under this load."""
    peers = {"htop": ([servers.program("htop", "peers")], HTOP_KEYS),
             "a bare echo": (["sh", "-c", "stty raw -echo && exec cat"], ["x"])}
    seconds = {}
    for name, (argv, keys) in peers.items():
        with Screen(space, argv, servers.env("peers")) as screen:
            screen.watch(3)
            seconds[name] = time_keys(screen, keys, count)
    return seconds


def measure(hosts, sizes, with_peers):
    with Lab(hosts, fabric=dict(latency_us=LATENCY_US), nodes=dict(cores=2), slurm=False) as lab:
        fabtop = lab.fabtop()
        keep_memory_changing(lab.nodes)
        with Screen(fabtop.space, fabtop.argv("--record", "run.ftr"), fabtop.env) as screen:
            wait_for_agents(screen, lab.nodes)
            pid, helpers = screen.process.pid, descendants(screen.process.pid)
            screen.press("2")
            before = usage.own_cpu_seconds(pid), usage.cpu_seconds(helpers)
            sent = screen.watch(sizes.window_seconds)
            used = usage.own_cpu_seconds(pid) - before[0], usage.cpu_seconds(helpers) - before[1]
            with screen.watched():
                peers = peer_key_seconds(fabtop.space, sizes.key_presses // 6) if with_peers else {}
            screen.press("1")
            keys = time_keys(screen, FABTOP_KEYS, sizes.key_presses)
            memory = usage.resident_mb(pid, peak=True), sum(usage.resident_mb(each, True) for each in helpers)
        return Cost(*(100 * seconds / sizes.window_seconds for seconds in used), *memory,
                    sent * DELAY_SECONDS / sizes.window_seconds, keys, peers,
                    fewest_fresh_nodes(fabtop, min(30, sizes.window_seconds // DELAY_SECONDS)))


def console(sizes):
    """the recording console on every node and the fabric: cost, key presses and growth"""
    tenth, full = measure(sizes.hosts // 10, sizes, False), measure(sizes.hosts, sizes, True)
    yield Row(f"The console with {sizes.hosts:,} SSH connections and the fabric, recording",
              f"{full.percent:.1f}% of a core, {full.mb:.0f} MB (its helper: {full.helper_percent:.1f}%, "
              f"{full.helper_mb:.0f} MB)", "", "under 15% and 300 MB", full.percent < 15 and full.mb < 300)
    yield Row("Nodes with a fresh reading, in the worst interval", f"{full.fewest_fresh:,}", "", "all",
              full.fewest_fresh == sizes.hosts)
    yield Row("Sent to a 200x50 terminal for each refresh", f"{full.bytes_per_refresh / 1000:.1f} KB")
    for name, percent, target in ("median", 50, None), ("99th percentile", 99, 0.05):
        own = percentile(full.key_seconds, percent)
        peers = "; ".join(f"{peer}: {duration(percentile(seconds, percent))}"
                          for peer, seconds in full.peer_key_seconds.items())
        yield Row(f"Key press to repaint under that load, {name}", duration(own), peers,
                  f"under {duration(target)}" if target else "", target and own < target)
    time_growth, memory_growth = full.percent / tenth.percent, full.mb / tenth.mb
    yield Row(f"From {sizes.hosts // 10:,} to {sizes.hosts:,} nodes",
              f"{time_growth:.1f} times the CPU, {memory_growth:.1f} times the memory", "",
              "no worse than linear", max(time_growth, memory_growth) <= 10)
