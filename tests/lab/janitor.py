"""Removes a workspace, and the processes started in it, once its owner has gone.

The owner holds the other end of stdin, so this works after kill -9 too.
"""

import os
import shutil
import signal
import sys
import time


def marked_pids(folder):
    """The live processes that inherited this workspace's mark, or one of its logs as stderr.

    The second finds sshd, which overwrites its environment with its title.
    """
    mark = b"FABTOP_LAB=" + os.fsencode(folder)
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/environ", "rb") as file:
                marked = mark in file.read().split(b"\0")
            if marked or os.readlink(f"/proc/{pid}/fd/2").startswith(f"{folder}/"):
                yield int(pid)
        except OSError:
            continue


def sweep(folder):
    for _ in range(200):
        pids = list(marked_pids(folder))
        if not pids:
            break
        for pid in pids:
            try:
                os.kill(pid, signal.SIGKILL)
            except OSError:
                continue
        time.sleep(0.01)
    if not os.environ.get("FABTOP_LAB_KEEP"):
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    sweep(sys.argv[1])
