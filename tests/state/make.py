"""Makes the state files of a release, which system/test_formats.py reads. Run it from tests/, with FABTOP_BIN naming
that release's programs:

    python3 -m state.make VERSION
"""

import pathlib
import shutil
import sys

from lab import Fabric, Fabtop
from lab.topology import CONNECTX_7, Topology
from system.dialogs import choose

HERE = pathlib.Path(__file__).resolve().parent
AT_FIRST, AT_LAST = ["faketime", "2026-12-29 03:00:00Z"], ["faketime", "2026-12-29 03:10:00Z"]


def start_fabric():
    """node02's card has 30,000 old symbol errors, which only its 16-bit counter shows."""
    topology = Topology.fat_tree(4)
    topology.find("node02").model = CONNECTX_7
    fabric = Fabric(topology, real_devices=True)
    fabric.set_counter("node02", 1, "SymbolErrorCounter", 30000)
    return fabric


def damage(fabric):
    fabric.set_counter("leaf02", 1, "SymbolErrorCounter", 900)
    fabric.set_counter("leaf02", 2, "PortRcvErrors", 60)


def main(version):
    with start_fabric() as fabric, Fabtop(fabric=fabric) as fabtop:
        assert fabtop.start("snapshot", "-d", "0.2", under=AT_FIRST).wait() == 0
        damage(fabric)
        console = fabtop.console("-d", "0.2", under=AT_LAST)
        console.wait_for("damaged packets")
        choose(console, "Acknowledge the finding", then="Do it?")
        console.keys("y")
        console.wait_for("1 of 1 succeeded")
        console.keys("Escape")
        console.wait_until_gone("1 of 1 succeeded")
        console.keys("q")
        console.wait_for_exit()
        for name in "history", "topology":
            [path] = [path for path in fabtop.state_dir.glob(f"{name}*") if path.suffix != ".lock"]
            shutil.copyfile(path, HERE / f"{name}-{version}")


if __name__ == "__main__":
    main(sys.argv[1])
