"""A bare pseudo-terminal. With no tmux in between, it times a program's own output."""

import contextlib
import fcntl
import os
import pty
import select
import struct
import termios
import threading
import time

from lab import LabError
from lab.workspace import Closing

QUIET_SECONDS = 0.03  # output that follows within this time belongs to the same repaint


class Line:
    """The terminal's end of it."""

    def __init__(self, fd):
        self.fd = fd
        # Not select: a large lab holds more than 1,024 descriptors.
        self._poll = select.poll()
        self._poll.register(fd, select.POLLIN)

    def _read(self, timeout):
        return os.read(self.fd, 1 << 16) if self._poll.poll(1000 * timeout) else b""

    def watch(self, seconds):
        """Reads for this long, and returns the number of bytes."""
        end, count = time.monotonic() + seconds, 0
        while (left := end - time.monotonic()) > 0:
            count += len(self._read(left))
        return count

    @contextlib.contextmanager
    def watched(self):
        """Reads while the caller does something else. A console that nobody reads stops drawing."""
        done = threading.Event()

        def read():
            while not done.is_set():
                self.watch(0.2)

        reader = threading.Thread(target=read)
        reader.start()
        try:
            yield
        finally:
            done.set()
            reader.join()

    def wait_until_drawn(self):
        while b"Problems" not in (output := self._read(600)):
            if not output:
                raise LabError("nothing was drawn")
        self.watch(1)

    def press(self, keys):
        """The time from a key press to the last byte of the repaint."""
        began = time.monotonic()
        os.write(self.fd, keys.encode())
        if not self._read(10):
            raise LabError(f"no repaint after {keys!r}")
        ended = time.monotonic()
        while self._read(QUIET_SECONDS):
            ended = time.monotonic()
        return ended - began


class Screen(Line, Closing):
    """With a program at the other end."""

    def __init__(self, space, argv, env, columns=200, rows=50):
        outer, inner = pty.openpty()
        super().__init__(outer)
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.space = space
        self.process = space.spawn(argv, "screen", {**env, "TERM": "xterm-256color"}, stdin=inner, stdout=inner)
        os.close(inner)

    def close(self):
        self.process.terminate()
        with contextlib.suppress(OSError):
            while self.process.poll() is None:
                self._read(0.1)
        self.process.wait()
        os.close(self.fd)
