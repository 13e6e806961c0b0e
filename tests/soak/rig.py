"""The lab, the console and the server of a soak, and the loop that plays faults and checks them."""

import contextlib
import itertools
import math
import os
import shutil
import tempfile
import time

from lab import Lab, LabError, Workspace, servers, usage, wait_for
from lab.metrics import Metrics
from lab.workspace import Closing, descendants

from .checks import Freshness, Links

DELAY_SECONDS = 0.3
STEP_SECONDS = 120
HUNG_SECONDS = 20
VIEW_KEYS = "12345678"
# The rewind is capped, so that a console that has filled it has no reason to grow.
CONFIG = """rewind_span = 10
scheduler_nodes_interval = 1
scheduler_timeout = 2
ssh_timeout = 3
helper_timeout = 3
"""


class Rig(Closing):
    """`isolated` means that this process has network and mount namespaces of its own."""

    descriptor_limit = 512

    def __init__(self, isolated, short):
        self.isolated, self.short = isolated, short
        self.skipped = set()
        self._freshness = Freshness(), Freshness()
        self._view_keys = itertools.cycle(VIEW_KEYS)
        self._view = None  # the key that was last pressed, and when
        self._began = time.monotonic()
        with contextlib.ExitStack() as self._parts:
            self.space = self._parts.enter_context(Workspace("soak"))
            self._prepare_machine()
            self.lab = self._parts.enter_context(Lab(6 if short else 16, nodes=dict(cores=1)))
            self.fabric, self.nodes, self.slurm = self.lab.fabric, self.lab.nodes, self.lab.slurm
            self._old_totals = {hca: 200 * number for number, hca in enumerate(self.fabric.topology.hcas())}
            self.links = Links(self._old_totals)
            self.mark_ports()
            self._keep_values_moving()
            self._start_fabtop()
            self._parts = self._parts.pop_all()

    def close(self):
        self._parts.close()

    def _prepare_machine(self):
        self.disk = self.space.dir / "disk"
        self.disk.mkdir()
        if self.isolated:
            self.space.run(["ip", "link", "set", "lo", "up"])
            self.space.run(["mount", "-n", "-t", "tmpfs", "-o", "size=256m", "disk", self.disk])
            self._parts.callback(self.space.run, ["umount", "-nl", self.disk], check=False)

    def mark_ports(self):
        """Gives each HCA an old total of its own. Crediting it to another port would look like new errors."""
        for hca, total in self._old_totals.items():
            self.fabric.set_counter(hca, 1, "SymbolErrorCounter", total)
            # While there is no sweep, the agents read the same counter.
            hardware = self.nodes[hca.host].hardware
            hardware.write("sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error", total)

    def _keep_values_moving(self):
        for device, port in self.fabric.topology.ends():
            self.fabric.set_traffic(device, port, 1e9, 1e9)
        steps = itertools.count()

        def use_memory():
            available_kb = (60 << 20) - 65536 * (next(steps) % 601)
            for node in self.nodes:
                node.hardware.set_memory(64 << 20, available_kb)

        self.nodes.space.every(DELAY_SECONDS, use_memory)

    def _start_fabtop(self):
        self.fabtop = self.lab.fabtop(f"{CONFIG}state_dir = {self.disk}/state\n")
        self.recordings = [self.disk / "server.ftr", self.disk / "console.ftr"]
        self.hog = self.space.dir / "hog"
        # The preload stays with the first program that has it, so it must be set last.
        under = ["prlimit", f"--nofile={self.descriptor_limit}", "env", f"FABTOP_LAB_HOG={self.hog}",
                 f"LD_PRELOAD={servers.preload('hog')}"]
        self.server = self.fabtop.serve("--record", self.recordings[0], "-d", DELAY_SECONDS, under=under)
        self.console = self.fabtop.console("--record", self.recordings[1], "-d", DELAY_SECONDS, columns=200,
                                           under=under)
        self.pids = {"server": self.server.pid, "console": self.console.pid}

    def say(self, text):
        print(f"{time.monotonic() - self._began:6.1f}  {text}", flush=True)

    def skip(self, what, why):
        self.skipped.add(what)
        self.say(f"{what} is skipped: {why}")

    def helpers(self):
        return [pid for owner in self.pids.values() for pid in descendants(owner)
                if usage.program(pid) == "fabtop-fabric"]

    def _check_running(self):
        self.fabtop.space.check_sanitizers()
        if self.server.poll() is not None or not self.console.running():
            raise LabError(f"fabtop has ended:\n{self.server.output()}\n{self.console.screen()}")

    def latest_samples(self):
        return [Metrics(self.fabtop.run("export", "--from", path, check=False).stdout) for path in self.recordings]

    def wait_without_recordings(self, what, condition):
        """For when they cannot be written. Both programs must still run, and the console answer keys."""
        def look():
            self._check_running()
            self._browse()
            return condition()

        wait_for(look, what, timeout=STEP_SECONDS)

    def _look(self):
        """The latest sample of each program, checked against what must always hold."""
        self._check_running()
        samples = self.latest_samples()
        for sample, freshness in zip(samples, self._freshness):
            taken = sample.value("sample_timestamp_seconds")
            if time.time() - taken > HUNG_SECONDS if taken else time.monotonic() - self._began > STEP_SECONDS:
                raise LabError("fabtop takes no more samples, or its recording cannot be read")
            self.links.check_sample(sample)
            freshness.check_sample(sample)
        return samples

    def _browse(self):
        """Walks through the views, so that each is drawn during faults, and a frozen screen is noticed."""
        if not self._view or f"[{self._view[0]} " in self.console.screen():
            self._view = next(self._view_keys), time.monotonic()
            self.console.keys(self._view[0])
        elif time.monotonic() - self._view[1] > HUNG_SECONDS:
            raise LabError(f"the console does not answer the key {self._view[0]}:\n{self.console.screen()}")

    def save_evidence(self):
        """Copies the recordings to a folder that outlives the lab, and returns it."""
        folder = tempfile.mkdtemp(prefix="fabtop-failed-soak-")
        for path in filter(os.path.exists, self.recordings):
            shutil.copy(path, folder)
        return folder

    def check_events(self):
        for path in self.recordings:
            self.links.check_events(self.fabtop.snapshot("--from", path)["events"])

    def _steps(self, track):
        for fault in track:
            self.say(fault.__name__.replace("_", " "))
            for what, *rest in fault(self):
                yield Step(f"{fault.__name__}: {what}", *rest)

    def play(self, tracks):
        """Runs the tracks side by side, and the faults of each in turn."""
        steps = {track: next(track, None) for track in map(self._steps, tracks)}
        while steps := {track: step for track, step in steps.items() if step}:
            time.sleep(DELAY_SECONDS)
            samples = self._look()
            self._browse()
            for track, step in steps.items():
                if step.is_done(samples):
                    steps[track] = next(track, None)
                elif time.time() - step.began > STEP_SECONDS:
                    raise LabError(f"waited {STEP_SECONDS} s in {step.what}")

    def resources(self):
        """{program: (MB, descriptors, processes below it)}: the least of a few looks, as commands come and go.

        No fault touches the last node's agents. ASan holds freed memory back, so under it the MB are None.
        """
        agents = self.nodes[self.nodes.names[-1]].agents()
        # The later ones are an agent's own workers.
        lasting = [pid for pid in agents if not any(pid in descendants(other) for other in agents)]
        pids = {**self.pids, "agent": min(lasting)}
        sanitized = b"__asan_init" in self.fabtop.program.read_bytes()
        looks = []
        for _ in range(5):
            time.sleep(DELAY_SECONDS / 2)
            looks.append([(round(usage.resident_mb(pid), 1), usage.descriptors(pid), len(descendants(pid)))
                          for pid in pids.values()])
        least = {name: tuple(map(min, zip(*own))) for name, own in zip(pids, zip(*looks))}
        return {name: (None if sanitized else mb, *rest) for name, (mb, *rest) in least.items()}

    def finish(self):
        """Both programs end in good order, leave nothing on the nodes, and their recordings replay."""
        if any(len(freshness.judged) < 2 for freshness in self._freshness):
            raise LabError("the values that show whether data is fresh were never seen")
        if self._view:
            # With the key before it, q would be taken for pasted text.
            self.console.wait_for(f"[{self._view[0]} ")
        self.console.keys("q")
        self.server.terminate()
        statuses = self.console.wait_for_exit(), self.server.wait(STEP_SECONDS)
        if statuses != (0, 0):
            raise LabError(f"exit statuses {statuses}:\n{self.console.screen()}\n{self.server.output()}")
        wait_for(lambda: not any(node.programs() for node in self.nodes), "the agents to leave")
        self.check_events()
        for number, path in enumerate(self.recordings):
            # cut decodes every sample.
            self.fabtop.run("cut", path, f"copy{number}.ftr", timeout=600)
            if len(self.fabtop.snapshot("--from", f"copy{number}.ftr")["ports"]) != len(self.fabric.topology.ends()):
                raise LabError(f"{path} lacks ports")
        replay = self.fabtop.console("replay", self.recordings[0])
        replay.keys("3")
        replay.wait_for("[3 ")
        replay.wait_for(self.nodes.names[-1])
        replay.keys("q")
        if replay.wait_for_exit() != 0:
            raise LabError(f"the replay failed:\n{replay.screen()}")


class Step:
    """Waits until each program has shown the condition, in a sample taken after the step began.

    `within_seconds` goes by the samples' own times, so slow looks do not count against fabtop.
    """

    def __init__(self, what, condition, within_seconds=math.inf):
        self.what, self.began = what, time.time()
        self._condition, self._within_seconds = condition, within_seconds
        self._shown = set()

    def is_done(self, samples):
        for number, sample in enumerate(samples):
            seconds = (sample.value("sample_timestamp_seconds") or 0) - self.began
            if seconds > 0 and self._condition(sample):
                self._shown.add(number)
            elif number not in self._shown and seconds > self._within_seconds:
                raise LabError(f"{seconds:.0f} s is too long in {self.what}")
        return len(self._shown) >= len(samples)
