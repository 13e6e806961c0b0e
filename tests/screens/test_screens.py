"""Every view of a recording made in the lab, against the screens in expected/.

After a change that is meant, run this with FABTOP_RENEW_SCREENS=1 and read the diff.
"""

import os
import pathlib
import re

import pytest

from lab import Fabtop, LabError

HERE = pathlib.Path(__file__).resolve().parent
RECORDING = HERE / "scenario.ftr"
VIEWS = ["problems", "ports", "nodes", "cpus", "sessions", "jobs", "topology", "events", "gpus"]
# name: the view's key, a filter, and the title of the detail that Enter opens
DETAILS = {"port": ("1", "node22 symbol", "Link "), "node": ("3", "node07", "Node r07-p1-cpu-node07"),
           "socket": ("4", "node07 socket=1", "Socket 1"), "login": ("5", "user=carol", "Login of carol"),
           "job": ("6", "lammps", "Verdict"), "switch": ("7", "name=R07-P1-IBLEAF-02", "Switch R07-P1-IBLEAF-02")}


@pytest.fixture
def fabtop():
    with Fabtop() as runner:
        yield runner


def replay(fabtop, *arguments, columns=80, rows=24, **env):
    if not (fabtop.dir / RECORDING.name).exists():
        (fabtop.dir / RECORDING.name).symlink_to(RECORDING)
    console = fabtop.console("replay", RECORDING.name, *(arguments or ["--at", "-0s"]), columns=columns,
                             rows=rows, env={"TZ": "UTC", "LC_ALL": "C.UTF-8", **env})
    console.wait_for("REPLAY")
    console.wait_for("q Quit")
    return console


def press(console, key, expected):
    console.keys(key)
    return console.wait_for(expected)


def check(console, name, ready):
    path = HERE / "expected" / f"{name}.txt"
    console.wait_for(ready)
    if os.environ.get("FABTOP_RENEW_SCREENS"):
        path.write_text(console.wait_for(lambda screen: screen == console.screen()))
    try:
        console.wait_for(lambda screen: screen == path.read_text(), timeout=10)
    except LabError:
        assert console.screen() == path.read_text()


def clock(console):
    return re.search(r"\d\d:\d\d:\d\d", console.screen()).group()


@pytest.mark.parametrize("columns, rows", [(80, 24), (200, 60)])
def test_views(fabtop, columns, rows):
    console = replay(fabtop, columns=columns, rows=rows)
    for number, view in enumerate(VIEWS, 1):
        console.keys(str(number))
        check(console, f"{view}-{columns}x{rows}", f"[{number} ")


def test_details(fabtop):
    console = replay(fabtop, columns=100, rows=70)
    for name, (key, text, title) in DETAILS.items():
        console.type(f"{key}/{text}\r\r")
        check(console, f"{name}-detail", title)
    console.type("1\r\r")
    console.wait_for("Node r07-p1-cpu-node22")
    press(console, "Escape", "Link ")
    press(console, "Escape", "Filter: node22 symbol")


def test_plain_ascii(fabtop):
    console = replay(fabtop, LC_ALL="C")
    check(console, "problems-ascii", "[1 ")
    assert console.screen().isascii()


def test_help_shows_only_what_applies(fabtop):
    # The key bar is painted last.
    screen = press(replay(fabtop, columns=200, rows=60), "?", "Esc Back")
    assert "Columns of this view" in screen
    assert "Map health" in screen and "One sample forward" in screen
    assert "Down the node" not in screen and "Fold" not in screen


def test_actions_are_off(fabtop):
    press(replay(fabtop), "D", "Actions are off in a replay")


def test_a_wrong_filter_says_why(fabtop):
    console = replay(fabtop)
    console.type("4/mzh<2000\r")
    console.wait_for("no column 'mzh'; this view has node, socket")
    console.type("\x15mhz<2000\r")
    console.wait_for("1 of 72 sockets")
    assert re.search(r"node07 +1 +slow", console.line("▶"))


def test_the_tree_folds(fabtop):
    console = replay(fabtop)
    press(console, "7", "R07-P1-IBLEAF-01")
    press(console, "Down", re.compile("▶.*Aggregation Node"))
    press(console, "Down", re.compile("▶.*R07-P1-IBLEAF-01"))
    assert "cpu-node01" not in console.screen()
    press(console, "Right", "cpu-node01 mlx5_0")
    assert "cpu-node01" not in press(console, "Left", re.compile("▶.*▸ R07"))
    press(console, "Left", re.compile("▶.*Quantum-2"))
    assert "IBLEAF" not in press(console, "Left", re.compile("▶ ▸ Quantum-2"))
    press(console, "Right", "▸ R07-P1-IBLEAF-01")


def test_moving_in_time(fabtop):
    console = replay(fabtop)
    last = clock(console)
    press(console, "t", "This is the last sample")
    press(console, "T", "REPLAY PAUSED")
    assert clock(console) < last or last.startswith("00:00")
    press(console, "t", "REPLAY END")
    press(console, "[", "Event, ")
    press(console, "b", "Go to:")
    console.type("soon\r")
    console.wait_for("'soon' is not a time")
    console.type("\x15-20s\r")
    console.wait_for("REPLAY PAUSED")
    console.type("++++")
    console.wait_for("16x")
    press(console, "z", "REPLAY END")
    assert clock(console) == last


def test_follow_keeps_up(fabtop):
    fabtop.start("record", "live.ftr", "-d", "0.1")
    console = fabtop.console("replay", fabtop.space.dir, "--follow")
    console.wait_for("REPLAY FOLLOWING")
    first = clock(console)
    console.wait_for(lambda _: clock(console) != first)


def test_columns_and_sort_are_remembered(fabtop):
    console = replay(fabtop)
    console.type("4>")
    press(console, "I", "SOCKET▼")
    press(console, "C", "[x] node")
    press(console, "Enter", "[ ] node")
    press(console, "Escape", "q Quit")
    console.keys("q")
    assert console.wait_for_exit() == 0
    assert "NODE" not in press(replay(fabtop), "4", "SOCKET▼")


def test_the_mouse_is_off_unless_asked_for(fabtop):
    assert replay(fabtop).variable("mouse_any_flag") == "0"
    console = replay(fabtop, "--at", "-0s", "--mouse")
    assert console.variable("mouse_any_flag") == "1"
    console.type("\033[<0;24;4M")
    console.wait_for("[3 Nodes]")
    console.type("\033[<0;5;8M")
    console.wait_for("▶ r07-p1-cpu-node02")


def test_any_size_of_window(fabtop):
    console = replay(fabtop)
    for columns, rows in (40, 12), (20, 5), (7, 3), (1, 1), (300, 2):
        console.resize(columns, rows)
        for key in "123456789":
            console.keys(key, "Enter")
        for key in "?", "1", "C", "Escape":
            console.keys(key)
    console.resize(80, 24)
    console.wait_for("q Quit")
    assert console.running()
