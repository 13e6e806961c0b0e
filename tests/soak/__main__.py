"""Breaks the lab again and again under a running console and server."""

import argparse
import os
import random
import subprocess
import sys
import time

from lab import LabError, namespaces_work
from lab.users import IS_ROOT

from . import faults
from .checks import check_growth
from .rig import Rig

ISOLATE = ["unshare", "--net", "--mount", *([] if IS_ROOT else ["--map-current-user", "--keep-caps"])]


def parse_arguments():
    parser = argparse.ArgumentParser("./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="start no new round after this long")
    parser.add_argument("--short", action="store_true", help="one round of the quicker faults")
    parser.add_argument("--seed", type=int, default=1, help="for the order of the faults")
    return parser.parse_args()


def is_isolated():
    """Whether a first run has put this one in namespaces of its own, and so may let it change them."""
    outside = os.environ.get("FABTOP_SOAK_OUTSIDE", "").split()
    return bool(outside) and set(outside).isdisjoint(own_namespaces())


def own_namespaces():
    return [os.readlink(f"/proc/self/ns/{kind}") for kind in ("net", "mnt")]


def soak(rig, arguments):
    order = random.Random(arguments.seed)
    end = time.monotonic() + 60 * arguments.minutes
    tracks = [[fault for fault in track if fault not in faults.SLOW or not arguments.short] for track in faults.TRACKS]
    rig.play([[faults.settle]])
    history = [rig.resources()]
    while len(history) == 1 or not arguments.short and time.monotonic() < end:
        rig.play([order.sample(track, len(track)) for track in tracks])
        rig.play([[faults.exhaust_descriptors, faults.settle]])
        history.append(rig.resources())
        rig.say(f"round {len(history) - 1} is over; MB, descriptors and children: {history[-1]}")
        check_growth(history)
        rig.check_events()
    rig.play([[faults.fill_the_disk]])
    rig.finish()


def main():
    arguments = parse_arguments()
    if not is_isolated() and namespaces_work() and subprocess.run([*ISOLATE, "true"]).returncode == 0:
        os.environ["FABTOP_SOAK_OUTSIDE"] = " ".join(own_namespaces())
        os.execvp("unshare", [*ISOLATE, sys.executable, "-m", "soak", *sys.argv[1:]])
    try:
        with Rig(is_isolated(), arguments.short) as rig:
            try:
                soak(rig, arguments)
            except LabError:
                rig.say(f"the recordings are in {rig.save_evidence()}\n{rig.console.screen().rstrip()}")
                raise
    except LabError as error:
        return f"The soak failed: {error}"
    print("The soak passed." + "".join(f" It skipped {what}." for what in sorted(rig.skipped)))
    return 0


sys.exit(main())
