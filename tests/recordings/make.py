"""Records a small lab as format-VERSION.ftr, with the JSON of each sample. Run it as root from tests/:

    python3 -m recordings.make VERSION

Do so once for each new format. A released recording is never renewed: it stands for the files that users keep.
"""

import datetime
import json
import lzma
import pathlib
import shutil
import sys

from lab import DAY, Lab, wait_for
from system.dialogs import OPERATOR, confirm, select, show

HERE = pathlib.Path(__file__).resolve().parent
AS_HEAD01 = ["unshare", "--uts", "sh", "-c", 'echo head01 >/proc/sys/kernel/hostname && exec "$@"', "sh"]


def add_faults(lab):
    lab.nodes["login1"].login("carol", idle_seconds=22 * DAY)
    lab.nodes["node01"].hardware.set_governor("powersave", socket=1)
    lab.slurm.start_job("node[02-03]", "lammps-melt", "alice", 60)
    lab.fabric.set_rate(*lab.fabric.peer("node02"), "SymbolErrorCounter", 310)
    lab.fabric.set_traffic("node03", 1, 1e9, 2e9)


def record(fabtop):
    console = fabtop.console("-d", "0.5", "--record", "run.ftr", columns=200, env=OPERATOR, under=AS_HEAD01)
    console.wait_for("symbol errors")
    show(console, 3)
    select(console, "node02")
    console.keys("D")
    confirm(console)
    console.keys("Enter")
    wait_for(lambda: fabtop.snapshot("--from", "run.ftr")["sample"] > 33, "a second key frame")
    console.keys("q")
    console.wait_for_exit()


def states(fabtop):
    found = [fabtop.snapshot("--from", "run.ftr")]
    while found[0]["sample"] > 1:
        before = datetime.datetime.strptime(found[0]["time"], "%Y-%m-%dT%H:%M:%S.%f%z") - datetime.timedelta(0, 0.001)
        found.insert(0, fabtop.snapshot("--from", "run.ftr", "--at", before.isoformat()))
    return found


def main(version):
    with Lab(hosts=3, login_nodes=["login1"]) as lab, lab.fabtop() as fabtop:
        add_faults(lab)
        record(fabtop)
        shutil.copyfile(fabtop.dir / "run.ftr", HERE / f"format-{version}.ftr")
        with lzma.open(HERE / f"format-{version}.jsonl.xz", "wt") as expected:
            expected.writelines(json.dumps(state) + "\n" for state in states(fabtop))


if __name__ == "__main__":
    main(*sys.argv[1:])
