"""Speaks the server's protocol by hand, to send what no fabtop would and to see all that comes back."""

import contextlib
import os
import socket
import struct

HELLO, FOCUS, KNOWS, OFFERS, PLAN, INPUT, RUN = range(1, 8)
WELCOME, REFUSAL, SAMPLES, ANSWER = range(1, 5)


def string(text):
    return bytes([len(text)]) + text.encode()


def message(kind, payload):
    return struct.pack("<IB", len(payload), kind) + payload


def node_row(name):
    """A list of one row."""
    return b"\1" + string("NODE") + b"\1" + string(name) + b"\0\0\0"


class RawClient(socket.socket):
    """Under root, `uid` and `gid` are who the kernel says that it is."""

    def __init__(self, path, version=1, uid=None, gid=None):
        super().__init__(socket.AF_UNIX)
        self.settimeout(30)
        if uid is None:
            self.connect(str(path))
        elif child := os.fork():
            os.waitpid(child, 0)
        else:
            try:
                os.setgroups([])
                os.setgid(gid or uid)
                os.setuid(uid)
                self.connect(str(path))
            finally:
                os._exit(0)
        self._stream = self.makefile("rb")
        if version:
            self.say(HELLO, string("fabtop") + bytes([version]))

    def close(self):
        self._stream.close()
        super().close()

    def __exit__(self, *_):
        self.close()

    def say(self, kind, payload):
        with contextlib.suppress(BrokenPipeError):
            self.sendall(message(kind, payload))

    def hear(self, *kinds):
        """The payload of the next message of those kinds."""
        while True:
            length, kind = struct.unpack("<IB", self._stream.read(5))
            payload = self._stream.read(length)
            if kind in kinds:
                return payload
