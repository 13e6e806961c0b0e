"""The benchmarks that need no lab: the C programs beside this file, on generated clusters."""

import json
import math
import re
import statistics

from lab import Fabtop, Topology, Workspace, usage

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


def measured(fabtop, sizes, *arguments):
    """The medians of a command's seconds and peak megabytes."""
    runs = []
    for _ in range(sizes.repeats):
        seconds = timed(lambda: fabtop.space.run(["/usr/bin/time", "-f", "%M", "-o", "peak", *fabtop.argv(*arguments)],
                                                 fabtop.env, timeout=600))
        runs.append((seconds, int((fabtop.dir / "peak").read_text()) * 1024 / 1e6))
    return tuple(map(statistics.median, zip(*runs)))


def night(sizes):
    """the reports on a job of twelve hours and on that night, and how many days a folder holds"""
    with Fabtop() as fabtop:
        for folder in "night", "hour":
            (fabtop.dir / folder).mkdir()
        fabtop.space.run([built("bench_night"), sizes.hosts, sizes.night_hours, "night", 30], timeout=3600)
        for work, command in [("a job", ["job", 1]), ("the night", ["report"]),
                              ("its last ten minutes", ["report", "--since", "-10m"])]:
            seconds, memory = measured(fabtop, sizes, *command, "--from", "night")
            yield Row(f"The report on {work}, in {sizes.night_hours} hours of {sizes.hosts:,} nodes",
                      f"{duration(seconds)}, {memory:.0f} MB", "", "under 3 s and 300 MB", seconds < 3 and memory < 300)
        hour = json.loads(fabtop.space.run([built("bench_night"), sizes.hosts, 1, "hour", 1], timeout=3600).stdout)
    # The recorder keeps room for two files, a quarter of the cap, and thins none of the last 12 hours.
    days = (13 + (10 * 2**30 * 3 / 4 - 13 * hour["whole"]) / hour["thinned"]) / 24
    yield Row(f"What 10G holds of {sizes.hosts:,} nodes",
              f"{days:.0f} days: an hour takes {hour['whole'] / 1e6:.0f} MB, or {hour['thinned'] / 1e6:.1f} MB thinned",
              "", "14 days", days >= 14)


def dump_of(topology):
    devices, ends = topology.devices.values(), topology.ends()
    sections = {
        "NODES": ["NodeDesc,NumPorts,NodeType,NodeGUID,DeviceID", *(
            f'"{each.description}",{36 if each.is_switch else 1},{1 + each.is_switch},{each.guid_text},{each.model}'
            for each in devices)],
        "PORTS": ["NodeGuid,PortNum,LID,PortState,PortPhyState,LinkWidthActv,LinkSpeedActv",
                  *(f"{each.guid_text},{port},{each.lid},4,5,2,1028" for each, port in ends)],
        "LINKS": ["NodeGuid1,PortNum1,NodeGuid2,PortNum2", *(
            f"{each.guid_text},{port},{each.links[port][0].guid_text},{each.links[port][1]}"
            for each, port in ends if each.lid < each.links[port][0].lid)],
        "PM_INFO": ["NodeGUID,PortNumber,SymbolErrorCounter" + "".join(f",Other{number}" for number in range(60)),
                    *(f"{each.guid_text},{port},0{',0x0000000000000000' * 60}" for each, port in ends)]}
    return "".join("\n".join([f"START_{name}", *lines, f"END_{name}\n"]) for name, lines in sections.items())


def files(sizes):
    """a dump of 40,000 ports, and the plan of its 20,000 links"""
    topology = Topology.fat_tree(sizes.hosts * 10 // 3)
    ports = len(topology.ends())
    with Fabtop() as fabtop:
        source = ["--ibdiagnet", fabtop.space.write("ibdiagnet2.db_csv", dump_of(topology)), "-n", 1]
        fabtop.space.write("plan.csv", fabtop.run("plan", *source).stdout)
        for work, options in (f"A dump of {ports:,} ports", []), (f"That and a plan of {ports // 2:,} links",
                                                                  ["--plan", "plan.csv"]):
            seconds, _ = measured(fabtop, sizes, "snapshot", "--view", "problems", *source, *options)
            yield Row(f"{work}, read and judged", duration(seconds), "", "under 2 s", seconds < 2)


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
