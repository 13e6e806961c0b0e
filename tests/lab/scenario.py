"""The lab's site with the faults that admins have met, for `./dev run` and the screenshots."""

import math
import random
import re
import resource
import shutil
import time

from .site import LEAVES, LOGIN, UPLINKS, Site
from .users import GUESTS
from .workspace import DAY

HOSTS = 36
HDR_BYTES_PER_SECOND = 25e9
# Nodes go by their number, from 1: 28 CPU nodes, then 8 GPU nodes.
# user, job name, nodes, minutes allowed, share of a link that it fills
JOBS = [("bob", "wrf-conus", range(5, 16), 1440, 0.45), ("alice", "lammps-melt", range(17, 25), 300, 0.7),
        ("dave", "openfoam", range(25, 29), 720, 0.2), ("carol", "gromacs", (33, 34), 1, 0.1),
        ("alice", "llm-pretrain", (29, 30), 2880, 0.6), ("carol", "cp2k-water", (1, 2, 16), 600, 0.5)]
# The last job spans two leaves. After this long an uplink on its route goes bad, and slows it.
BAD_UPLINK_SECONDS, BAD_UPLINK_ERRORS_PER_SECOND, SLOWED_SHARE = 40, 12, 0.13
# Slurm cannot date a job back, so gromacs reaches its walltime in a minute, and this lets it stay.
SLURM_LINES = ["OverTimeLimit=UNLIMITED"]
# node: symbol errors gained since the start, which make it healthy, a watch and a warning
FEW_ERRORS = {3: 2, 12: 20, 27: 70}
ODD_FILES = [(10, "sys/class/dmi/id/bios_version", "2.1.0"),
             (14, "sys/module/pcie_aspm/parameters/policy", "default performance [powersave] powersupersave"),
             (29, "sys/module/ib_core/taint", "OE"),
             (30, "sys/class/infiniband/mlx5_0/device/current_link_width", 8)]
BAD_CABLE, BAD_CABLE_ERRORS_PER_SECOND = 22, 310
NARROW = 15
CROWDED, CROWDED_CPUS = 26, (0, 1)
LOST_GPU, HOT_GPU, BAD_DIMM = 35, 34, 9


class Scenario(Site):
    def __init__(self):
        super().__init__(slurm=dict(lines=SLURM_LINES))
        self._random = random.Random(1)
        self._began = time.monotonic()
        self._cleared = 0
        self._bad_uplink = self._find_uplink(JOBS[-1][2][0], JOBS[-1][2][-1])
        self._start_daemons()
        self._start_jobs()
        self._log_in()
        self._move()
        self.nodes.space.every(1, self._move)

    def prepare_fabric(self, topology):
        topology.set_link_rate(self.cpu_names[NARROW - 1], 1, "1xHDR")

    def prepare(self):
        self._change_nodes()
        self._make_nodes_differ()
        self._crowd_ranks()
        self._break_parts()

    def _node(self, number):
        return self.nodes[self.names[number - 1]]

    def _find_uplink(self, *numbers):
        """The spine's end of the link that leads from one node's leaf towards the other."""
        route = self.fabric.run("ibtracert", *(self.fabric.lid(self._node(number).name) for number in numbers))
        return self.fabric.peer("leaf01", int(re.findall(r"^\[(\d+)\] -> ", route, re.M)[1]))

    def fabtop(self, config=""):
        """The nodes inherit this machine's limit on locked memory, and only root could raise it."""
        limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
        return super().fabtop((f"min_locked_memory = {limit}\n" if 0 < limit < 2**30 else "") + config)

    def _change_nodes(self):
        # A frequency daemon was stopped, and left one socket at its lowest speed.
        slow = self._node(7).hardware
        slow.set_mhz(1200, socket=1)
        slow.set_governor("userspace", socket=1)
        # The scheduler does not notice a broken key.
        self._node(31).break_key()

    def _make_nodes_differ(self):
        for node in self.nodes:
            node.hardware.write("sys/fs/selinux/enforce", int(node is self._node(20)))
        for number, path, value in ODD_FILES:
            self._node(number).hardware.write(path, value)
        # Nodes share this machine's network, so only an agent that reads the tree can see another interface.
        for node in self._node(18), self._node(19):
            node.hardware.add_interface("usb0", "cdc_ether", bus="usb")
            node.hardware.write("proc/net/route", "usb0\t005FFEA9\t00000000\t0001")
            node.sshd_lines.append(f"SetEnv FABTOP_SYSROOT={node.dir}")

    def _crowd_ranks(self):
        # A launcher bound every rank to two CPUs. They are files, since real ones would load this machine.
        node = self._node(CROWDED)
        for rank in node.hardware.cpus:
            node.hardware.add_rank(4100 + rank, "simpleFoam", GUESTS["dave"], ",".join(map(str, CROWDED_CPUS)))
        node.sshd_lines.append(f"SetEnv FABTOP_SYSROOT={node.dir}")

    def _break_parts(self):
        gpus = self.gpus[self.names[LOST_GPU - 1]]
        gpus.xid(4, 79, "pid='<unknown>', name=<unknown>, GPU has fallen off the bus.")
        gpus.xid(4, 154, "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)")
        gpus.set({"lost": True}, 4)
        self._node(BAD_DIMM).hardware.set_dimm_errors(corrected=140)

    def _start_daemons(self):
        # A stand-in for a batch daemon that was started with little locked memory.
        slurmd = shutil.copy(shutil.which("sleep"), self._node(13).dir / "slurmd")
        self._node(13).launch("prlimit", "--memlock=65536", slurmd, "infinity")
        # A parent that never collects its child.
        self._node(25).launch("sh", "-c", "sleep 0.1 & exec sleep infinity")

    def _start_jobs(self):
        for user, name, places, minutes, _ in JOBS:
            self.slurm.start_job(",".join(self.names[place - 1] for place in places), name, user, minutes)
        self.slurm.drain(self.names[-1], "DIMM B2 to be replaced")

    def _log_in(self):
        node = self.nodes[LOGIN]
        self.typist = node.login("alice")
        working = node.login("bob")
        working.type("while sleep 5; do date; done")
        working.wait_for("done")
        working.age(3 * 3600)
        node.login("alice", idle_seconds=40 * 60)
        for user, days in ("dave", 2), ("carol", 22), ("bob", 59):
            node.login(user, idle_seconds=days * DAY)

    def _move(self):
        seconds = time.monotonic() - self._began
        self._move_errors(seconds)
        self._move_work(seconds)
        slow = self._node(7).hardware
        if set(slow.governors()) == {"performance"}:
            slow.set_mhz(2501)
        if self.typist.alive() and int(seconds) % 60 == 0:
            self.typist.type("true")

    def _move_errors(self, seconds):
        for number, total in FEW_ERRORS.items():
            port = self.fabric.peer(self._node(number).name)
            self.fabric.set_counter(*port, "SymbolErrorCounter", min(total, int(2 * seconds)))
        # These are at the card, which counts them only in 16 bits. OpenSM's performance manager, too, clears a
        # counter before it can fill.
        card = self._node(BAD_CABLE).name
        if (seconds - self._cleared) * BAD_CABLE_ERRORS_PER_SECOND > 0.75 * 65535:
            self._cleared = seconds
            self.fabric.set_counter(card, 1, "SymbolErrorCounter", 0)
        self.fabric.set_rate(card, 1, "SymbolErrorCounter", BAD_CABLE_ERRORS_PER_SECOND)
        self.fabric.set_counter(*self._bad_uplink, "SymbolErrorCounter",
                                int(max(0, seconds - BAD_UPLINK_SECONDS) * BAD_UPLINK_ERRORS_PER_SECOND) % 60000)

    def _move_work(self, seconds):
        total = 0
        for number, (_, _, places, _, share) in enumerate(JOBS):
            phase = 0.65 + 0.35 * math.sin(seconds / (5 + 2 * number) + number)
            if places is JOBS[-1][2]:
                phase = SLOWED_SHARE if seconds > BAD_UPLINK_SECONDS else 1
            for place in places:
                host = self.names[place - 1]
                rate = HDR_BYTES_PER_SECOND * share * phase / (4 if place == NARROW else 1)
                self.fabric.set_traffic(host, 1, self._about(rate), self._about(rate))
                self.nodes[host].hardware.set_load(self._random.uniform(0.94, 1),
                                                   cpus=CROWDED_CPUS if place == CROWDED else None)
                self.nodes[host].hardware.set_memory(64 << 20, int((50 - 40 * share - 4 * phase) * 2**20))
                if host in self.gpus:
                    self._move_gpus(self.gpus[host], phase, place == HOT_GPU)
                total += rate
        for leaf in LEAVES:
            for port in UPLINKS:
                self.fabric.set_traffic(leaf, port, self._about(total / 100), self._about(total / 100))

    def _move_gpus(self, gpus, phase, hot):
        for index in range(len(gpus.gpus)):
            if not (hot and index == 2):
                gpus.set_work(min(100, self._about(60 + 45 * phase)), index)
        if hot and not gpus.gpus[2]["processes"]:
            gpus.set_work(100, 2)
            gpus.set({"clocks.current.sm": 1110, "temperature.gpu": 87, "temperature.gpu.tlimit": 0,
                      "clocks_event_reasons.active": "0x0000000000000020"}, 2)

    def _about(self, value):
        return value * self._random.uniform(0.9, 1.1)
