"""An InfiniBand fabric: ibsim, with OpenSM as its subnet manager."""

import contextlib
import os
import re
import subprocess
import sys
import threading
import time

from . import servers
from .topology import CONNECTX_7, Topology
from .workspace import Closing, LabError, Workspace, wait_for

UMAD2SIM = f"/usr/lib/{servers.MULTIARCH}/umad2sim/libumad2sim.so"
EXTENDED_COUNTERS = ("PortXmitData", "PortRcvData", "PortXmitPkts", "PortRcvPkts")
BATCH_LINES = 200  # small enough that neither pipe fills


class Fabric(Closing):
    """`topology` is a number of hosts, their names, a Topology or the path of ibnetdiscover's output.

    OpenSM and all clients attach at the first HCA, unless told `at`. A device is given by its name,
    description or GUID. With `latency_us`, each reply comes that much later, and a lost MAD takes
    its full timeout. With `real_devices`, programs run with preload/devices.c, which the folder
    `devices` steers, and each ConnectX-7 has both kinds of error counter.

    A generated fabric is a fat tree of HDR links. The hosts hang on leaf01… from port 1: half of them on each of
    two leaves up to 36 hosts, and 18 to a leaf from there. Leaf ports from 19 go to spine01…. Break other links
    than those of the first host and leaf01, where the clients attach. Without `latency_us` ibsim answers at once,
    even for a lost MAD.
    """

    def __init__(self, topology=4, subnet_manager=True, tick_seconds=0.1, latency_us=None, real_devices=False):
        if isinstance(topology, (int, list)):
            topology = Topology.fat_tree(topology)
        self.topology = topology if isinstance(topology, Topology) else Topology.read(topology)
        hcas = [hca for hca in self.topology.hcas() if "Aggregation Node" not in hca.description]
        self.attach = hcas[0]
        self.peer = self.topology.peer
        self.device = self.topology.find
        self.latency_us = latency_us
        self.ibsim = self.opensm = self.busy = None
        self._lock = threading.RLock()
        self._rates = {}
        self._values = {}
        self._ticked = time.monotonic()
        self._managers = 0
        self.space = Workspace("fabric")
        self.devices = self.space.dir / "devices" if real_devices else None
        with self.space.starting():
            if real_devices:
                self.devices.mkdir()
                for card in hcas:
                    if card.model == CONNECTX_7:
                        (self.devices / f"connectx7-{card.lid}").touch()
            self.space.write("fabric.net", self.topology.text())
            self.start_simulator()
            if subnet_manager:
                self.opensm = self.start_opensm()
            self.space.every(tick_seconds, self._tick)

    def close(self):
        self.space.close()

    def start_simulator(self):
        """Starts ibsim; also after a test has killed it."""
        devices = self.topology.devices.values()
        switches = sum(device.is_switch for device in devices)
        limits = ["-N", len(devices) + 1, "-S", switches + 1, "-P", 4 * len(devices) + 130 * switches]
        with self._lock:
            self.ibsim = self.space.spawn(["ibsim", "-s", *limits, "fabric.net"], "ibsim",
                                          {"IBSIM_SOCKNAME": self.space.dir.name}, text=True,
                                          stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self._exchange([])

    def start_opensm(self, at=None, priority=0, options=(), wait=True):
        """Starts one more OpenSM and returns its process. `wait` waits until it is master or standby."""
        self._managers += 1
        name = f"opensm{self._managers}"
        folder = self.space.dir / name
        folder.mkdir()
        env = {**servers.env(), **self._attachment(at), "OSM_TMP_DIR": str(folder), "OSM_CACHE_DIR": str(folder)}
        config = self.space.write(f"{name}/opensm.conf", "force_log_flush TRUE\n")
        argv = [servers.program("opensm"), "-F", config, "-f", self.space.dir / f"{name}.log", "-p", priority]
        process = self.space.spawn([*argv, *options], f"{name}-output", env)
        if wait:
            wait_for(lambda: re.search("SUBNET UP|Entering STANDBY", self.space.log(name)),
                     lambda: f"OpenSM:\n{self.space.log(name + '-output')}{self.space.log(name)}", 300)
        return process

    def stop_opensm(self, process=None):
        process = process or self.opensm
        process.kill()
        process.wait()
        self.free_dead_clients()

    def _attachment(self, at):
        return {"LD_PRELOAD": UMAD2SIM, "IBSIM_SOCKNAME": self.space.dir.name,
                "SIM_HOST": self.device(at or self.attach).name}

    def env(self, at=None):
        """The variables that attach a libibumad program to this fabric."""
        env = {**self._attachment(at), "OSM_CACHE_DIR": str(self.space.dir / "opensm1")}
        if self.latency_us is not None:
            env.update(LD_PRELOAD=f"{UMAD2SIM}:{servers.preload('latency')}",
                       FABTOP_LAB_LATENCY_US=str(self.latency_us))
        if self.devices:
            env.update(LD_PRELOAD=f"{servers.preload('devices')}:{env['LD_PRELOAD']}",
                       FABTOP_LAB_DEVICES=str(self.devices))
        if self.busy:
            env.update(LD_PRELOAD=f"{servers.preload('busy')}:{env['LD_PRELOAD']}", FABTOP_LAB_BUSY=str(self.busy))
        return env

    def make_busy(self):
        """Programs that start from now on run with preload/busy.c."""
        cards = {card.lid for card in self.topology.hcas()}
        self.busy = self.space.dir / "busy"
        self.busy.write_bytes(bytes(8) + bytes(lid in cards for lid in range(1 << 16)))

    def spoil_every_link(self):
        """It needs make_busy()."""
        with open(self.busy, "r+b") as file:
            file.write(int(time.monotonic()).to_bytes(8, sys.byteorder))

    def via(self, at=None, env=None):
        """The value for --fabric-via."""
        settings = [f"{name}={value}" for name, value in {**self.env(at), **(env or {})}.items()]
        return " ".join(["env", "-C", str(self.space.dir), *settings])

    def run(self, *argv, check=True):
        """Runs one of infiniband-diags on this fabric, and returns what it printed."""
        return self.space.run(argv, self.env(), check=check).stdout

    def command(self, *lines):
        """Gives ibsim console commands, and returns their output once they have taken effect."""
        with self._lock:
            output = "".join(self._exchange(lines[first:first + BATCH_LINES])
                             for first in range(0, len(lines), BATCH_LINES))
        if complaint := re.search(r"^(?:sim> )*# (?!Net status| dumped)(.*)", output, re.M):
            raise LabError(f"ibsim: {complaint[1]}")
        return output

    def _exchange(self, lines):
        # ibsim echoes a comment, without a newline, so Verbose supplies the line that marks the end.
        self.ibsim.stdin.write("\n".join([*lines, "Verbose\n"]))
        self.ibsim.stdin.flush()
        output = []
        for line in self.ibsim.stdout:
            if "simulator verbose level" in line:
                return "".join(output) + line.partition("simulator verbose level")[0]
            output.append(line)
        raise LabError(f"ibsim has ended:\n{self.space.log('ibsim')[-2000:]}")

    def _port(self, device, port):
        return f'"{self.device(device).name}"' + ("" if port is None else f"[{port}]")

    def _setting(self, key):
        name, port, counter = key
        attribute = "PortCountersExtended" if counter in EXTENDED_COUNTERS else "PortCounters"
        return f'PerformanceSet "{name}"[{port}] {attribute}.{counter}={int(self._values[key])}'

    def set_counter(self, device, port, counter, value):
        """Sets a counter by perfquery's name. Data and packet counters are the 64-bit ones."""
        key = (self.device(device).name, port, counter)
        with self._lock:
            self._values[key] = value
            self.command(self._setting(key))

    def set_rate(self, device, port, counter, per_second):
        """Keeps a counter rising from its last set value. A rate of 0 stops it."""
        key = (self.device(device).name, port, counter)
        with self._lock:
            self._values.setdefault(key, 0)
            self._rates[key] = per_second
            if not per_second:
                del self._rates[key]

    def set_traffic(self, device, port, tx_bytes_per_second, rx_bytes_per_second):
        """Keeps the data counters of both ends of a link rising."""
        near, far = (device, port), self.peer(device, port)
        for sender, receiver, rate in (near, far, tx_bytes_per_second), (far, near, rx_bytes_per_second):
            self.set_rate(*sender, "PortXmitData", rate / 4)
            self.set_rate(*receiver, "PortRcvData", rate / 4)

    def _tick(self):
        # A test may have killed the simulator.
        with self._lock, contextlib.suppress(LabError, OSError):
            elapsed, self._ticked = time.monotonic() - self._ticked, time.monotonic()
            for key, rate in self._rates.items():
                self._values[key] += rate * elapsed
            self.command(*map(self._setting, self._rates))
            self.free_dead_clients()

    def clients(self):
        """{slot: pid} of the programs attached to the simulator."""
        found = re.findall(r"Client (\d+): pid (\d+)", self.command("Attached"))
        return {int(slot): int(pid) for slot, pid in found}

    def free_dead_clients(self):
        """ibsim has ten slots, and a killed client keeps its own."""
        with self._lock:
            dead = {slot: pid for slot, pid in self.clients().items() if not os.path.exists(f"/proc/{pid}")}
            # A client that left in good order may have handed its slot on since the first look.
            for slot, pid in dead.items():
                if self.clients().get(slot) == pid:
                    self._exchange([f"X {slot}"])

    def unlink(self, device, port=None):
        """Pulls one cable, or all of a device's."""
        self.command(f"Unlink {self._port(device, port)}")

    def relink(self, device, port=None):
        self.command(f"ReLink {self._port(device, port)}")

    def drop_mads(self, device, percent):
        """Loses a share of the MADs through a device. ibsim raises PortRcvErrors as it does."""
        self.command(f"Error {self._port(device, None)} {percent}")

    def set_lid(self, device, lid):
        self.command(f"Baselid {self._port(device, 0 if self.device(device).is_switch else 1)} {lid}")

    def _dump(self, device, port):
        return re.search(rf"^\w+\t\[{port}\].*", self.command(f"Dump {self._port(device, None)}"), re.M)[0]

    def lid(self, device, port=1):
        return int(re.search(r"\t lid (\d+)", self._dump(device, 0 if self.device(device).is_switch else port))[1])

    def state(self, device, port=1):
        """Down, Init, Armed or Active."""
        return re.search(r"(\w+)/\w+(\t#.*)?$", self._dump(device, port))[1]

    def tap_smps(self):
        """Starts to note the SMPs that programs send, afresh. Returns a function that lists them, each as its
        method, attribute, modifier, M_Key and data in hex. It needs `real_devices`."""
        path = self.devices / "smps"
        path.write_text("")
        return lambda: [tuple(line.split()) for line in path.read_text().splitlines()]

    def perfquery(self, device, port=1):
        """{counter: value} as perfquery reads them, with the 64-bit data and packet counters."""
        target = (self.lid(device, port), port)
        text = self.run("perfquery", *target) + self.run("perfquery", "-x", *target)
        return {name: int(value) for name, value in re.findall(r"^(\w+):\.+(\d+)$", text, re.M)}

    def portstate(self, device, port, *operation):
        """Runs ibportstate, as in portstate("leaf01", 2, "width", 1)."""
        return self.run("ibportstate", self.lid(device, port), port, *operation)
