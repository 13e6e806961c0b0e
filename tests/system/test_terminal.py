"""The console on a bare pseudo-terminal: what it leaves behind, how much it writes, and a terminal that stalls."""

import fcntl
import os
import pty
import re
import resource
import select
import signal
import struct
import termios
import time

import pytest

from lab import Terminal, wait_for

ENTER_SCREEN, LEAVE_SCREEN = b"\033[?1049h", b"\033[?1049l"
PASTE_OFF, SHOW_CURSOR = b"\033[?2004l", b"\033[?25h"


class Console:
    def __init__(self, fabtop, *arguments, env=None):
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 200, 0, 0))
        self.modes = termios.tcgetattr(self.slave)
        self.output = b""
        # A sanitizer would take the crashes that these tests cause for findings.
        quiet = ":handle_segv=0:handle_abort=0"
        env = {"TERM": "xterm-256color", "ASAN_OPTIONS": fabtop.env.get("ASAN_OPTIONS", "") + quiet, **(env or {})}
        self.process = fabtop.start(*arguments, env=env, stdin=self.slave, stdout=self.slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        os.close(self.master)
        os.close(self.slave)

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.output += os.read(self.master, 65536)
        return self.output

    def wait_for(self, text):
        wait_for(lambda: text in self.read(), lambda: f"{text!r} in {self.output!r}")

    def wait_for_exit(self, reading=True):
        wait_for(lambda: (reading and self.read(), self.process.poll() is not None)[1], "fabtop to exit")
        return self.process.returncode

    def assert_restored(self):
        end = self.read().rpartition(ENTER_SCREEN)[2]
        assert LEAVE_SCREEN in end and PASTE_OFF in end and SHOW_CURSOR in end
        assert termios.tcgetattr(self.slave) == self.modes
        assert not fcntl.fcntl(self.slave, fcntl.F_GETFL) & os.O_NONBLOCK


@pytest.mark.parametrize("how, status", [
    (b"q", 0), (b"\033[21~", 0), (b"\x03", 0), (signal.SIGTERM, 0), (signal.SIGINT, 0), (signal.SIGHUP, 0),
    (signal.SIGQUIT, -signal.SIGQUIT), (signal.SIGSEGV, -signal.SIGSEGV), (signal.SIGABRT, -signal.SIGABRT)])
def test_the_terminal_is_restored(offline, own, how, status):
    console = own(Console(offline))
    console.wait_for(b"Quit")
    assert termios.tcgetattr(console.slave) != console.modes
    if isinstance(how, bytes):
        os.write(console.master, how)
    else:
        console.process.send_signal(how)
    assert console.wait_for_exit() == status
    console.assert_restored()


def test_suspend_and_continue(offline, own):
    shell = own(Terminal(["bash", "--norc", "-i"], {**offline.env, "PS1": "shell> ", "HISTFILE": "/dev/null"}))
    shell.wait_for("shell>")
    shell.type(" ".join(offline.argv()) + "\r")
    shell.wait_for("[1 Problems]")
    shell.keys("C-z")
    shell.wait_for("Stopped")
    assert (shell.variable("alternate_on"), shell.variable("cursor_flag")) == ("0", "1")
    shell.type("fg\r")
    shell.wait_for("[1 Problems]")
    shell.keys("3")
    shell.wait_for("[3 Nodes]")
    assert (shell.variable("alternate_on"), shell.variable("cursor_flag")) == ("1", "0")


def test_a_stalled_terminal_stops_neither_recording_nor_sigterm(offline, own):
    console = own(Console(offline, "-d", "0.02", "--record", "run.ftr"))
    console.wait_for(b"Quit")
    termios.tcflow(console.slave, termios.TCOOFF)
    os.write(console.master, b"2")

    def samples():
        return offline.snapshot("--from", "run.ftr")["sample"] if (offline.dir / "run.ftr").stat().st_size else 0

    wait_for(lambda: offline.run("snapshot", "--from", "run.ftr", check=False).returncode == 0, "a first sample")
    start = samples()
    wait_for(lambda: samples() > start + 20, "more samples")
    console.process.terminate()
    assert console.wait_for_exit(reading=False) == 0
    assert termios.tcgetattr(console.slave) == console.modes


def test_a_terminal_that_flows_again_gets_the_latest_frame(offline, own):
    console = own(Console(offline, "-d", "1000"))
    console.wait_for(b"Quit")
    termios.tcflow(console.slave, termios.TCOOFF)
    for key in "2345678":
        os.write(console.master, key.encode())
        wait_for(lambda: not select.select([console.slave], [], [], 0)[0], "the key to be read")
        time.sleep(0.01)  # a typist's pause, so that each key asks for a frame of its own
    termios.tcflow(console.slave, termios.TCOON)
    console.wait_for(b"[8 Events]")
    # The one that was on its way, and the latest at the moment that the terminal flowed again.
    assert len(re.findall(rb"\[[2-7] [A-Z]", console.output)) <= 2


def test_an_unchanged_screen_sends_almost_nothing(offline, own):
    console = own(Console(offline, "-d", "0.02", "-n", "60"))
    assert console.wait_for_exit() == 0
    after_first_frame = console.read().partition(b"Quit")[2]
    assert len(after_first_frame) < 60 * 20


def test_a_frame_is_not_written_line_by_line(offline, own):
    console = own(Console(offline, "-d", "1000"))
    console.wait_for(b"Quit")

    def writes():
        with open(f"/proc/{console.process.pid}/io") as counts:
            return int(re.search(r"syscw: (\d+)", counts.read())[1])

    before = writes()
    os.write(console.master, b"?")
    console.wait_for(b"Back")
    assert writes() - before < 10  # the help has 50 lines


@pytest.mark.parametrize("at_start", [True, False])
def test_a_limit_on_file_sizes_leaves_the_screen_whole(offline, at_start):
    console = offline.console(columns=200, rows=50, under=["prlimit", "--fsize=0"] if at_start else [])
    console.wait_for("q Quit")
    if not at_start:
        resource.prlimit(console.pid, resource.RLIMIT_FSIZE, (100, 100))
    console.keys("?")
    console.wait_for(re.compile("This help.*Esc Back", re.S))
    console.keys("q")
    assert console.wait_for_exit() == 0
    assert console.variable("alternate_on") == "0"


def test_no_color_and_the_c_locale(offline, own):
    console = own(Console(offline, "-d", "0.02", "-n", "3", env={"NO_COLOR": "1", "LC_ALL": "C"}))
    assert console.wait_for_exit() == 0
    assert b"Problems" in console.read() and console.output.isascii()
    assert not re.search(rb"\033\[([\d;]*;)?[34][0-8](;[\d;]*)?m", console.output)


@pytest.mark.parametrize("term", ["linux", "vt100", "screen", "tmux-256color", "xterm-256color"])
def test_each_type_of_terminal_gets_its_whole_height(offline, own, term):
    console = own(Console(offline, "-d", "0.02", "-n", "3", env={"TERM": term}))
    assert console.wait_for_exit() == 0
    assert b"Quit" in console.read()
    assert set(re.findall(rb"\033\[\d+;\d+r", console.output)) == {b"\033[1;50r"}  # the scrolling region
    assert termios.tcgetattr(console.slave) == console.modes


@pytest.mark.parametrize("term, cause", [("dumb", "cannot move its cursor"), ("no-such", "'no-such' is unknown")])
def test_a_useless_terminal_points_to_snapshot(offline, own, term, cause):
    console = own(Console(offline, env={"TERM": term}))
    assert console.wait_for_exit() == 1
    assert cause in console.process.output() and "fabtop snapshot" in console.process.output()


def test_no_terminal_points_to_snapshot(offline):
    result = offline.run(check=False)
    assert result.returncode == 1 and "fabtop snapshot" in result.stderr


def test_a_wrong_theme_is_a_usage_error(offline):
    offline.space.write("config/fabtop/themes/mine.ini", "[colors]\nwarnng = red\n")
    result = offline.run("--theme", "mine", check=False)
    assert result.returncode == 2 and "mine.ini:2: no role 'warnng'; the nearest is 'warning'" in result.stderr


def test_a_theme_past_its_limit_is_a_usage_error(offline):
    offline.space.write("config/fabtop/themes/mine.ini", "\n" * (2**20 + 1))
    result = offline.run("--theme", "mine", check=False)
    assert result.returncode == 2 and "mine.ini: larger than the limit of 1048576 bytes" in result.stderr


def test_a_layout_past_its_limit_is_left_out_with_a_notice(offline):
    offline.space.write("config/fabtop/views.ini", "\n" * (2**20 + 1))
    offline.console(columns=200).wait_for("views.ini: larger than the limit of 1048576 bytes")
