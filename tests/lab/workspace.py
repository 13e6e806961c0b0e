"""What every part of the lab stands on: a scratch folder, processes that end with it, and waiting."""

import contextlib
import os
import pathlib
import socket
import subprocess
import sys
import tempfile
import threading
import time

from . import fence

HERE = pathlib.Path(__file__).resolve().parent
DAY = 86400


class LabError(AssertionError):
    """The lab could not do what was asked, or a wait ran out."""


def wait_for(condition, what="the condition", timeout=30, interval=0.02):
    """Returns the first true value of condition(). `what` may be a function, called on failure."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value:
            return value
        if time.monotonic() > deadline:
            raise LabError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(interval)
        interval = max(interval, min(interval * 1.3, 0.2))


def words(argv):
    return [str(word) for word in argv]


class Closing:
    """Makes a class with close() a context manager."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Workspace(Closing):
    """A folder under /tmp. Closing it, or the death of this process, ends all that was started in it."""

    def __init__(self, label):
        if exposed := fence.put_up():
            raise LabError(f"without namespaces the lab cannot hide {', '.join(exposed)}, so it will not run here")
        # Not TMPDIR: socket paths must be short, and the lab's users must be able to enter.
        self.dir = pathlib.Path(tempfile.mkdtemp(prefix=f"fabtop-{label}-", dir="/tmp"))
        self.dir.chmod(0o711)
        self.env = {"PATH": fence.search_path(self.dir), "LANG": "C.UTF-8", "HOME": str(self.dir),
                    "FABTOP_LAB": str(self.dir), **self._sanitizer_env()}
        self._children = []
        self._ports = []
        self._tickers = []
        self._closed = threading.Event()
        self._janitor = subprocess.Popen([sys.executable, "-IS", HERE / "janitor.py", self.dir],
                                         stdin=subprocess.PIPE, start_new_session=True)

    def _sanitizer_env(self):
        log = f"log_path={self.dir}/sanitizer"
        return {
            "ASAN_OPTIONS": f"{log}:verify_asan_link_order=0:suppressions={HERE}/asan.supp",
            "LSAN_OPTIONS": f"print_suppressions=0:suppressions={HERE}/lsan.supp",
            "UBSAN_OPTIONS": f"{log}:print_stacktrace=1:halt_on_error=1",
        }

    def write(self, name, text, mode=0o644):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def log(self, name):
        """What the process spawned under this log name has printed."""
        path = self.dir / f"{name}.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def spawn(self, argv, log, env=None, **popen):
        """Starts a process whose output goes to LOG.log. It dies with the calling thread."""
        with open(self.dir / f"{log}.log", "ab") as file:
            popen = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file, "cwd": self.dir, **popen}
            child = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *words(argv)],
                                     env={**self.env, **(env or {})}, start_new_session=True, **popen)
        self._children.append(child)
        return child

    def run(self, argv, env=None, check=True, timeout=60, **popen):
        """Runs a command to its end, and returns the CompletedProcess with text output."""
        if "input" not in popen:
            popen.setdefault("stdin", subprocess.DEVNULL)
        popen.setdefault("cwd", self.dir)
        done = subprocess.run(words(argv), env={**self.env, **(env or {})}, capture_output=True, text=True,
                              errors="replace", timeout=timeout, **popen)
        if check and done.returncode != 0:
            raise LabError(f"{' '.join(words(argv))} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done

    def reserve_port(self):
        """A TCP port that refuses connections, and that no other lab gets, until a server takes it."""
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self._ports.append(holder)
        return holder.getsockname()[1]

    def every(self, seconds, function):
        """Calls function() from a thread until the workspace closes."""
        def tick():
            while not self._closed.wait(seconds):
                try:
                    function()
                except (LabError, OSError):
                    if not self._closed.is_set():
                        raise

        self._tickers.append(threading.Thread(target=tick, daemon=True))
        self._tickers[-1].start()

    @contextlib.contextmanager
    def starting(self):
        """Closes the workspace if the start-up inside fails."""
        try:
            yield
        except BaseException:
            self.close()
            raise

    def check_sanitizers(self):
        """Fails, once, if a program run from here left a sanitizer report."""
        reports = []
        for path in self.dir.glob("sanitizer.*"):
            reports.append(path.read_text(errors="replace"))
            path.unlink()
        if any("ERROR:" in report or "runtime error:" in report for report in reports):
            raise LabError("a sanitizer reported:\n" + "\n".join(reports))

    def close(self):
        if self._closed.is_set():
            return
        self._closed.set()
        for child in self._children:
            child.kill()
        for ticker in self._tickers:
            ticker.join()
        for child in self._children:
            child.wait()
        for handle in self._ports + [pipe for c in self._children for pipe in (c.stdin, c.stdout) if pipe]:
            with contextlib.suppress(OSError):
                handle.close()
        try:
            self.check_sanitizers()
        finally:
            self._janitor.communicate()


def descendants(pid, wanted=bool):
    """Every process below pid, parents first. One that is not `wanted` is left out with all below it."""
    found = []
    with contextlib.suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            for child in pathlib.Path(f"/proc/{pid}/task/{task}/children").read_text().split():
                found += [int(child), *descendants(child, wanted)] if wanted(child) else []
    return found


def accepts(address, port):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0
