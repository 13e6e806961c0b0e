"""The benchmarks at their smallest size, so that they cannot rot. No figure is judged."""

import os
import re
import subprocess
import sys

import pytest

from lab.runner import bin_dir
from lab.workspace import HERE

pytestmark = [pytest.mark.namespaces,
              pytest.mark.skipif("FABTOP_SANITIZE:BOOL=ON" in (bin_dir().parent / "CMakeCache.txt").read_text(),
                                 reason="nobody measures a sanitized build")]


def test_each_benchmark_gives_its_rows():
    def bench(*arguments):
        return subprocess.Popen([sys.executable, "-B", "-m", "bench", *arguments], cwd=HERE.parent, text=True,
                                stdout=subprocess.PIPE, env={**os.environ, "FABTOP_BENCH_BUILT": "1"})
    names = re.findall(r"^  (\w+) ", bench("--help").communicate()[0].partition("benchmarks:")[2], re.M)
    assert len(names) > 10
    for group in names[::2], names[1::2]:
        for name, run in [(name, bench("--small", name)) for name in group]:
            rows = re.findall(r"^\| .+ \| .*\d.* \|$", run.communicate()[0], re.M)
            assert run.returncode == 0 and rows, name
