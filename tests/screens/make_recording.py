"""Renews what is made from the lab's scenario. Run it as root from tests/:

    python3 -m screens.make_recording                          # scenario.ftr; then see test_screens.py
    python3 -m screens.make_recording ../docs/screenshot.png   # the picture, in five minutes; see lab/picture.py
"""

import pathlib
import re
import shutil
import sys

from lab import wait_for
from lab.scenario import Scenario

HERE = pathlib.Path(__file__).resolve().parent


def press(console, key, expected):
    console.keys(key)
    console.wait_for(expected, timeout=120)


def record(fabtop):
    console = fabtop.console("-d", "4", "--record", "scenario.ftr", rows=70)
    console.wait_for("node07 socket 1", timeout=120)
    console.wait_for(re.compile(r"WARN +\S*node27"), timeout=120)
    press(console, "3", "[3 Nodes]")
    console.type("/node22\r")
    press(console, "D", "Do it?")
    press(console, "y", "1 of 1 succeeded")
    # The recording holds each core only of a node whose detail is open.
    console.type("/\x15node07\r")
    press(console, "Enter", "Each CPU's MHz and load")
    clock = console.screen().splitlines()[0]
    wait_for(lambda: console.screen().splitlines()[0] != clock, "one more sample")
    console.keys("q")
    console.wait_for_exit()
    shutil.copyfile(fabtop.dir / "scenario.ftr", HERE / "scenario.ftr")


def take_screenshot(fabtop, path):
    console = fabtop.console("--record", "incident.ftr", columns=120, rows=34)
    console.wait_for("LEAF-02/8")
    console.type("/LEAF-02/8\r")
    console.wait_for(re.compile(r"Last 5 min [▁-█]{16}"), timeout=400)
    press(console, "Escape", re.compile(r"^ \d+ problems", re.M))
    console.picture(path)


if __name__ == "__main__":
    with Scenario() as lab, lab.fabtop() as runner:
        if sys.argv[1:]:
            take_screenshot(runner, sys.argv[1])
        else:
            record(runner)
