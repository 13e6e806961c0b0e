"""The console's rows, menus and dialogs, worked through keys.

Each step waits for something that was not on the screen before, because keys that arrive together are taken for
pasted text. FABTOP_HOLD_KEYS shows up a step that does not.
"""

import json
import re

OPERATOR = {"SUDO_USER": "ann"}


def show(console, view):
    console.keys(str(view))
    console.wait_for(f"[{view} ")


def open_nodes(runner, *arguments, wait_for):
    console = runner.console("-d", "0.2", *arguments, columns=200, env=OPERATOR)
    console.wait_for("Nodes")
    show(console, 3)
    console.wait_for(wait_for)
    return console


def select(console, name):
    """Filters the table down to one row."""
    console.type(f"/\x15{name}\r")
    console.wait_for(re.compile(rf"▶ *{re.escape(name)}(?s:.*)Filter: {re.escape(name)}\s(?s:.*)\? Help"))


def tag(console, count):
    console.keys("Home", *["Space"] * count)
    console.wait_for(f"{count} tagged")


def choose(console, title, then=None):
    """Picks an action from the row's menu, and waits for its dialog, or else for `then`."""
    console.keys("a")
    lines = console.wait_for("┌ Actions").splitlines()
    top = next(number for number, line in enumerate(lines) if "┌ Actions" in line)
    wanted = next(number for number, line in enumerate(lines) if number > top and title in line)
    console.keys(*["Down"] * (wanted - top - 1), "Enter")
    console.wait_for(then or f"┌ {title}")


def enter(console, text, then="y Do it"):
    """Replaces the text of the field that is being edited, and waits for what the screen says next."""
    console.type(f"\x15{text}\r")
    console.wait_for(then)


def edit(console, text):
    console.wait_for("e Edit")
    console.keys("e")
    console.wait_for("Ctrl-U clears")
    enter(console, text)


def confirm(console, count=None):
    """Runs the plan to its end, closes the dialog, and returns its last screen."""
    console.wait_for("Will run")
    if count:
        console.type(str(count))
        console.wait_for(f"then y: {count}")
    console.keys("y")
    screen = console.wait_for("Finished")
    console.keys("Escape")
    console.wait_until_gone("Finished")
    return screen


def audit_records(runner):
    path = runner.state_dir / "audit.log"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def by_name(rows, key="name"):
    return {row[key]: row for row in rows}
