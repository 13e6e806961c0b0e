#!/usr/bin/python3
"""Stands in for mlxlink, which needs a real card. It prints DEVICE.json from its own folder, and notes its
arguments in the file `calls` there. The tests hold those files to the capture of a ConnectX-7."""

import argparse
import pathlib
import sys
import time

parser = argparse.ArgumentParser()
parser.add_argument("-d", required=True)
for flag in "-m", "-c", "--json":
    parser.add_argument(flag, action="store_true", required=True)
folder = pathlib.Path(sys.argv[0]).parent
with open(folder / "calls", "a") as calls:
    print(*sys.argv[1:], file=calls)
while (folder / "hangs").exists():
    time.sleep(0.1)
print((folder / f"{parser.parse_args().d}.json").read_text())
