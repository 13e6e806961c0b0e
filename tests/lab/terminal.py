"""A terminal to type into and read: one pane of a private tmux server."""

import os
import re
import shlex
import signal
import sys
import threading

from .workspace import HERE, Closing, LabError, Workspace, wait_for, words

CONFIG = """set -g status off
set -g remain-on-exit on
set -gq remain-on-exit-format ''
set -s escape-time 0
set -g default-terminal tmux-256color
set -g default-shell /bin/sh
"""
# A busy machine hands a program keys together that were sent one by one. This makes it happen every time.
HOLD_KEYS_SECONDS = float(os.environ.get("FABTOP_HOLD_KEYS", 0))


class Terminal(Closing):
    """Runs `argv` with `env` added. The screen stays readable after the program has exited."""

    def __init__(self, argv, env=None, columns=120, rows=40, cwd=None):
        self.space = Workspace("tmux")
        self._held, self._holding = [], threading.Lock()
        with self.space.starting():
            settings = [f"{name}={value}" for name, value in (env or {}).items()]
            # A script, because tmux limits a command's length and splits it at a trailing semicolon.
            script = self.space.write("start", f"exec {shlex.join(['env', *settings, *words(argv)])}\n")
            self.tmux("-f", self.space.write("tmux.conf", CONFIG), "new-session", "-d", "-x", columns,
                      "-y", rows, "-c", cwd or self.space.dir, "/bin/sh", script)
            self.pid = int(self.variable("pane_pid"))

    def close(self):
        with self._holding:
            self._held = []
        self.space.close()

    def tmux(self, *arguments):
        return self.space.run(["tmux", "-u", "-S", self.space.dir / "socket", *arguments]).stdout

    def variable(self, name):
        """One of tmux's format variables, such as alternate_on or cursor_flag."""
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def keys(self, *keys):
        """Presses keys by tmux's names: "D", "Enter", "Escape", "Down", "F9", "C-u", "Space"."""
        self._send("--", *keys)

    def type(self, text):
        self._send("-H", *(f"{byte:x}" for byte in text.encode()))

    def _send(self, *arguments):
        with self._holding:
            if HOLD_KEYS_SECONDS and not self._held:
                threading.Timer(HOLD_KEYS_SECONDS, self._release).start()
            self._held += ["send-keys", *arguments, ";"]
        if not HOLD_KEYS_SECONDS:
            self._release()

    def _release(self):
        with self._holding:
            commands, self._held = self._held, []
            if commands:
                self.tmux(*commands)

    def paste(self, text):
        """Pastes, in brackets if the program has asked for them."""
        self.tmux("load-buffer", self.space.write("paste", text), ";", "paste-buffer", "-p")

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def screen(self, colours=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if colours else []))

    def wait_for(self, expected, timeout=30):
        """Waits for a text, a compiled pattern or a function of the screen; returns the screen."""
        def shown():
            screen = self.screen()
            return _matches(expected, screen) and screen

        return wait_for(shown, lambda: f"{expected!r} on:\n{self.screen()}", timeout)

    def wait_until_gone(self, text, timeout=30):
        wait_for(lambda: not _matches(text, self.screen()), lambda: f"{text!r} to leave:\n{self.screen()}", timeout)

    def line(self, expected):
        """The first line of the screen that holds a text or pattern, once there is one."""
        return next(line for line in self.wait_for(expected).splitlines() if _matches(expected, line))

    def signal(self, number):
        os.kill(self.pid, number)

    def running(self):
        return self.variable("pane_dead") == "0"

    def wait_for_exit(self, timeout=30):
        """Returns the exit status, or minus the signal that ended the program."""
        def ending():
            # tmux 3.3 can miss the SIGCHLD while it updates utmp.
            os.kill(int(self.variable("pid")), signal.SIGCHLD)
            return self.variable("pane_dead_status") or self.variable("pane_dead_signal")

        code = int(wait_for(ending, lambda: f"the program to exit:\n{self.screen()}", timeout))
        return code if self.variable("pane_dead_status") else -code

    def picture(self, path):
        """Saves the screen as a PNG, or as an SVG if the path ends so."""
        path = os.path.abspath(path)
        if not path.endswith((".png", ".svg")):
            raise LabError(f"{path} must end in .png or .svg")
        self.space.run([sys.executable, HERE / "picture.py", self.variable("pane_width"), path],
                       input=self.screen(colours=True))
        return path


def _matches(expected, text):
    if isinstance(expected, re.Pattern):
        return expected.search(text)
    return expected(text) if callable(expected) else expected in text
