"""Measures fabtop beside its peers in the lab, and prints a Markdown table."""

import argparse
import os
import pathlib
import platform
import re
import sys

from . import console, crowd, fabric, nodes, programs, server
from .common import FULL, SMALL

BENCHMARKS = {function.__name__.replace("_", "-"): function for function in (
    fabric.sweep, fabric.start, fabric.routes, nodes.refresh, nodes.agent, nodes.storm, console.console, server.attach,
    crowd.serve, programs.scale, programs.instructions, programs.recording, programs.night, programs.files)}


def machine():
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
            f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f} at the start")


def main():
    listing = "\n".join(f"  {name:14}{function.__doc__}" for name, function in BENCHMARKS.items())
    parser = argparse.ArgumentParser("./dev bench", description=__doc__, epilog=f"benchmarks:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the benchmarks to run; by default all")
    parser.add_argument("--small", action="store_true", help="a quick trial, in which targets are not judged")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {', '.join(unknown)}; there are {', '.join(BENCHMARKS)}")

    print(f"{machine()}\n\n| Work | fabtop | Peer | Target | Met |\n|---|---|---|---|---|", flush=True)
    missed = False
    for name in arguments.names or BENCHMARKS:
        for row in BENCHMARKS[name](SMALL if arguments.small else FULL):
            verdict = "" if arguments.small or row.met is None else "yes" if row.met else "**missed**"
            print(f"| {row.work} | {row.fabtop} | {row.peer} | {row.target} | {verdict} |", flush=True)
            missed |= "missed" in verdict
    return int(missed)


sys.exit(main())
