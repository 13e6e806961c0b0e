"""What the benchmarks share: sizes, the rows of the report, and reading samples back."""

import dataclasses
import datetime
import os
import subprocess
import time

from lab.metrics import Metrics
from lab.runner import bin_dir

LATENCY_US = 150
DELAY_SECONDS = 2  # fabtop's default


@dataclasses.dataclass
class Sizes:
    hosts: int
    ssh_nodes: int
    crowd: int
    night_hours: int
    repeats: int
    window_seconds: int  # over which CPU time is counted; long enough to hold the rare process scans
    key_presses: int
    small: bool


FULL = Sizes(hosts=2000, ssh_nodes=128, crowd=10000, night_hours=12, repeats=5, window_seconds=120, key_presses=300,
             small=False)
SMALL = Sizes(hosts=24, ssh_nodes=2, crowd=40, night_hours=1, repeats=1, window_seconds=4, key_presses=12, small=True)


@dataclasses.dataclass
class Row:
    work: str
    fabtop: str
    peer: str = ""
    target: str = ""
    met: bool = None


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def built(name):
    build = bin_dir().parent
    if not os.environ.get("FABTOP_BENCH_BUILT"):
        subprocess.run(["cmake", "--build", build, "--target", name], check=True, stdout=subprocess.DEVNULL)
    return build / "tests" / name


def timed(function):
    began = time.monotonic()
    function()
    return time.monotonic() - began


def last_samples(fabtop, recording, count):
    """Yields the Metrics of a recording's last samples, the newest first."""
    at = []
    for _ in range(count):
        metrics = Metrics(fabtop.run("export", "--from", recording, *at).stdout)
        yield metrics
        before = datetime.datetime.fromtimestamp(metrics.value("sample_timestamp_seconds") - 0.002,
                                                 datetime.timezone.utc)
        at = ["--at", before.isoformat(timespec="milliseconds")]
