"""The short form of `./dev soak`."""

import subprocess
import sys

from lab.workspace import HERE


def test_one_round_of_faults():
    done = subprocess.run([sys.executable, "-B", "-m", "soak", "--short"], cwd=HERE.parent, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0 and "The soak passed." in done.stdout, done.stdout
