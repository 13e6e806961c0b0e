"""The short form of `./dev soak`."""

import os
import subprocess
import sys

from lab.workspace import HERE


def test_one_round_of_faults():
    done = subprocess.run([sys.executable, "-B", "-m", "soak", "--short"], text=True,
                          env={**os.environ, "PYTHONPATH": str(HERE.parent)},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0 and "The soak passed." in done.stdout, done.stdout
