"""What running processes cost."""

import contextlib
import os
import pathlib
import re
import time


def own_cpu_seconds(pid):
    """To the nanosecond. The clock's id is the one that clock_getcpuclockid(3) would give."""
    return time.clock_gettime(~pid << 3 | 2)


def cpu_seconds(pids):
    """Of these processes, and of the children that they have collected."""
    total = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            total += own_cpu_seconds(pid) + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return total


def resident_mb(pid, peak=False):
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)" if peak else r"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6


def proportional_mb(pid):
    """With each page shared out among the processes that map it, so that forks can be added up."""
    return int(re.search(r"Pss:\s*(\d+)", pathlib.Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) * 1024 / 1e6


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def program(pid):
    """The name of the file that the process runs; "" once it has gone."""
    try:
        return os.path.basename(os.readlink(f"/proc/{pid}/exe"))
    except OSError:
        return ""


def is_worker(pid):
    """Whether an agent has forked it. One that has gone counts as such."""
    try:
        name, _, rest = pathlib.Path(f"/proc/{pid}/stat").read_text().partition("(")[2].rpartition(")")
    except OSError:
        return True
    return bool(re.match("fabtop-(?!agent)", name)) or "fabtop" in program(rest.split()[1])
