"""A real SSH login on a lab node, held open by an OpenSSH client."""

import itertools
import os
import re
import subprocess
import time

from .workspace import wait_for

REPORT = """sh -c 'echo "login:$PPID:$(tty):"'"""


class Login:
    """`pid` is the session leader and `tty` is like "pts/3" or None, both as the node sees them."""

    _numbers = itertools.count()

    def __init__(self, node, user, tty=True, ssh_options=()):
        self.node = node
        self.user = user
        self._log = f"login{next(self._numbers)}"
        argv = node.ssh_argv("-tt" if tty else "-T", "-l", user, *ssh_options)
        self.client = node.space.spawn(argv, self._log, {"TERM": "vt100"}, stdin=subprocess.PIPE)
        self.type(REPORT)
        # Waiting for the prompt as well leaves the terminal quiet, ready to be aged.
        report = self.wait_for(r"login:(\d+):/dev/(pts/\d+):[\s\S]*[$#>%] " if tty else r"login:(\d+):()")
        self.pid = int(report[1])
        self.tty = report[2] or None

    def type(self, line):
        """Types a line and Enter."""
        self.client.stdin.write(line.encode() + b"\n")
        self.client.stdin.flush()

    def output(self):
        return self.node.space.log(self._log)

    def wait_for(self, pattern):
        return wait_for(lambda: re.search(pattern, self.output()),
                        lambda: f"{pattern!r} from the login on {self.node.name}:\n{self.output()}")

    def age(self, seconds, output_seconds=None):
        """Dates the last input this far back, and the last output too unless given apart."""
        now = time.time()
        written = now - (seconds if output_seconds is None else output_seconds)
        os.utime(self.node.path(f"/dev/{self.tty}"), (now - seconds, written))
        return self

    def alive(self):
        return self.client.poll() is None

    def answers(self):
        """Proves that the shell still runs commands. This counts as input."""
        number = next(self._numbers)
        self.type(f"echo answer''{number}.")
        return bool(self.wait_for(rf"answer{number}\."))

    def close(self):
        self.client.kill()
        self.client.wait()
