"""The benchmarks that need no lab: the C programs beside this file, on generated clusters."""

import json
import math
import re
import statistics

from lab import Fabtop, Workspace, usage

from .common import Row, built, duration, timed
from .console import FABTOP_KEYS
from .screen import Screen

STAGES = {"model": "updating the model, a sample", "rules": "history and rules, a sample",
          "power cut": "the same after a power cut", "errors everywhere": "the same with errors on every link",
          "recording": "recording, a sample", "screen": "the screen, a key"}


def recording(sizes):
    """the size of a recording, and the time to open it and seek"""
    with Workspace("bench") as space:
        done = space.run([built("bench_record"), *(["--small"] if sizes.small else [])], timeout=3600)
    for line in done.stdout.splitlines():
        yield Row("A generated recording", line.removeprefix("recording: "))


def cost_at(nodes):
    with Fabtop() as fabtop:
        cost = json.loads(fabtop.space.run([built("bench_scale"), nodes, "run.ftr"], timeout=3600).stdout)
        with Screen(fabtop.space, fabtop.argv("replay", "run.ftr", "--at", "-10s"), fabtop.env) as screen:
            screen.wait_until_drawn()
            keys = [*FABTOP_KEYS, *"4781"]
            before = usage.own_cpu_seconds(screen.process.pid)
            cost["slowest key"] = max(map(screen.press, keys))
            cost["screen"] = (usage.own_cpu_seconds(screen.process.pid) - before) / len(keys)
    return cost


def scale(sizes):
    """model, rules and screen at ten times the size, from a generated recording"""
    runs = [(cost_at(sizes.hosts), cost_at(10 * sizes.hosts)) for _ in range(sizes.repeats)]
    small, large = ({stage: statistics.median_low(cost[stage] for cost in costs) for stage in costs[0]}
                    for costs in zip(*runs))
    for stage, work in STAGES.items():
        growth = large[stage] / small[stage]
        allowed = 10 * (math.log(10 * sizes.hosts, sizes.hosts) if stage == "screen" else 1)  # it sorts
        yield Row(f"CPU at {10 * sizes.hosts:,} nodes: {work}", duration(large[stage]),
                  f"at {sizes.hosts:,}: {duration(small[stage])}", f"linear; is {growth:.1f} times", growth <= allowed)
    yield Row("The slowest key, with sorting", duration(large["slowest key"]),
              f"at {sizes.hosts:,}: {duration(small['slowest key'])}")
    yield Row(f"Memory for them, with {large['findings']} findings", f"{large['mb']:.0f} MB",
              f"at {sizes.hosts:,}: {small['mb']:.0f} MB", f"linear; is {large['mb'] / small['mb']:.1f} times",
              large["mb"] <= 10 * small["mb"])


def instructions_at(nodes):
    """Of each of bench_scale's three clusters: it is built, judged and recorded."""
    with Workspace("bench") as space:
        space.run(["valgrind", "--tool=callgrind", "--callgrind-out-file=counts", "--dump-before=model_new",
                   built("bench_scale"), nodes, "run.ftr"], timeout=3600)
        return [int(re.search(r"^totals: (\d+)", (space.dir / name).read_text(), re.M)[1])
                for name in ("counts.2", "counts.3", "counts")]


def instructions(sizes):
    """the same growth in instructions, which the size of the caches does not change"""
    cases = "a few faults", "a power cut", "errors on every link"
    for case, small, large in zip(cases, instructions_at(sizes.hosts), instructions_at(10 * sizes.hosts)):
        yield Row(f"Instructions at {10 * sizes.hosts:,} nodes, with {case}", f"{large / 1e9:.2f} G",
                  f"at {sizes.hosts:,}: {small / 1e9:.2f} G", f"none; is {large / small:.2f} times")
