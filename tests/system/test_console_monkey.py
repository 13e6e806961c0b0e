"""Seeded random keys and window sizes on a live console, while rows come and go.

FABTOP_MONKEY_KEYS makes it run longer. unit/test_console.c does the same on a recording.
"""

import contextlib
import os
import random
import signal

import pytest

LAB = dict(hosts=3, login_nodes=["login1"])
# No s, which would hand the keys to a shell, and no y, which only `act` presses.
KEYS = [*"12345678jk/<>ICmASUcDRKapzzztT[]+-b?ien0", "Space", "Tab", "Up", "Down", "Left", "Right", "Home", "End",
        "NPage", "F6", "C-u", "C-l", "BSpace", *["Enter"] * 6, *["Escape"] * 8]


def act(console, key):
    console.keys(key)
    screen = console.screen()
    if "Do it?" in screen and "Probe" not in screen:
        console.keys("y")


@pytest.mark.namespaces
def test_random_keys(lab, fabtop, own):
    count = int(os.environ.get("FABTOP_MONKEY_KEYS", 200))
    dice = random.Random(count)
    console = fabtop.console("-d", "0.1")
    console.wait_for("Nodes 4 up")
    login = None
    for step in range(count):
        if step % 50 == 0:
            if login:
                login.close()
            login = own(contextlib.closing(lab.nodes["login1"].login("alice")))
            lab.fabric.set_rate(*lab.fabric.peer(dice.choice(lab.names)), "SymbolErrorCounter", dice.choice([0, 300]))
        if dice.random() < 0.04:
            console.resize(dice.choice([5, 40, 80, 80, 200]), dice.choice([3, 12, 24, 24, 60]))
        if dice.random() < 0.08:
            act(console, dice.choice("DRKj"))
        else:
            console.keys(dice.choice(KEYS))
    assert console.running(), console.screen()
    console.signal(signal.SIGTERM)
    assert console.wait_for_exit() == 0
    fabtop.space.check_sanitizers()
