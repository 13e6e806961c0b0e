"""The lab, the console and the recorder of a soak, and what must hold of them at every moment."""

import contextlib
import time

from lab import Lab, LabError, Workspace, servers, usage, wait_for
from lab.metrics import Metrics
from lab.workspace import Closing, descendants

DELAY_SECONDS = 0.3
STEP_SECONDS = 120
HUNG_SECONDS = 20
ERROR_RULES = ("symbol-errors", "link-errors", "counter-saturated")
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

    def __init__(self, isolated, hosts):
        self.isolated = isolated
        self.damaged = set()  # the GUIDs of devices whose links have had real errors
        self._began = time.monotonic()
        self._console_records = True
        with contextlib.ExitStack() as self._parts:
            self.space = self._parts.enter_context(Workspace("soak"))
            self._prepare_machine()
            self.lab = self._parts.enter_context(Lab(hosts, nodes=dict(cores=1)))
            self.fabric, self.nodes, self.slurm = self.lab.fabric, self.lab.nodes, self.lab.slurm
            self.mark_ports()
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
        self._marks = {hca.guid_text: 200 * number for number, hca in enumerate(self.fabric.topology.hcas())}
        for guid, total in self._marks.items():
            self.fabric.set_counter(guid, 1, "SymbolErrorCounter", total)
            # While there is no sweep, the agents read the same counter.
            hardware = self.nodes[self.fabric.device(guid).host].hardware
            hardware.write("sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error", total)

    def _start_fabtop(self):
        self.fabtop = self.lab.fabtop(f"{CONFIG}state_dir = {self.disk}/state\n")
        self.recordings = [self.fabtop.dir / "recorder.ftr", self.disk / "console.ftr"]
        self.hog = self.space.dir / "hog"
        # The preload stays with the first program that has it, so it must be set last.
        under = ["prlimit", f"--nofile={self.descriptor_limit}", "env", f"FABTOP_LAB_HOG={self.hog}",
                 f"LD_PRELOAD={servers.preload('hog')}"]
        self.recorder = self.fabtop.start("record", self.recordings[0], "-d", DELAY_SECONDS, under=under)
        self.console = self.fabtop.console("--record", self.recordings[1], "-d", DELAY_SECONDS, columns=200,
                                           under=under)
        self.pids = {"recorder": self.recorder.pid, "console": self.console.pid}

    def say(self, text):
        print(f"{time.monotonic() - self._began:6.1f}  {text}", flush=True)

    def helpers(self):
        return [pid for owner in self.pids.values() for pid in descendants(owner)
                if usage.program(pid) == "fabtop-fabric"]

    def stop_reading_console_recording(self):
        self._console_records = False

    def _look(self):
        """The latest sample of each program, checked against what must always hold."""
        self.fabtop.space.check_sanitizers()
        if self.recorder.poll() is not None or not self.console.running():
            raise LabError(f"fabtop has ended:\n{self.recorder.output()}\n{self.console.screen()}")
        samples = [Metrics(self.fabtop.run("export", "--from", path, check=False).stdout)
                   for path in self.recordings[:2 if self._console_records else 1]]
        for sample in samples:
            taken = sample.value("sample_timestamp_seconds")
            if time.time() - taken > HUNG_SECONDS if taken else time.monotonic() - self._began > STEP_SECONDS:
                raise LabError("fabtop takes no more samples")
            self._check_links(sample)
        return samples

    def _check_links(self, sample):
        for labels, value in sample.series("port_errors_total", counter="SymbolErrorCounter"):
            if value != self._marks.get(labels["guid"], 0):
                raise LabError(f"{labels} has {value} errors, which are not its own")
        for labels, _ in sample.series("finding_open"):
            if labels["rule"] not in ERROR_RULES:
                continue
            guid, port = labels["guid"], int(labels["port"])
            ends = {guid, self.fabric.device(self.fabric.peer(guid, port)[0]).guid_text}
            old_total = labels["rule"] == "symbol-errors" and labels["severity"] == "watch" and ends & set(self._marks)
            if not old_total and not (labels["rule"] == "link-errors" and ends & self.damaged):
                raise LabError(f"an error finding on a healthy link: {labels}")

    def _steps(self, track):
        for fault in track:
            self.say(fault.__name__.replace("_", " "))
            for what, condition in fault(self):
                yield Step(f"{fault.__name__}: {what}", condition)

    def play(self, tracks):
        """Runs the tracks side by side, and the faults of each in turn."""
        steps = {track: next(track, None) for track in map(self._steps, tracks)}
        while steps := {track: step for track, step in steps.items() if step}:
            time.sleep(DELAY_SECONDS)
            samples = self._look()
            for track, step in steps.items():
                if step.is_done(samples):
                    steps[track] = next(track, None)
                elif time.time() - step.began > STEP_SECONDS:
                    raise LabError(f"waited {STEP_SECONDS} s in {step.what}\n{self.console.screen()}")

    def resources(self):
        """{program: (MB, descriptors, processes below it)}: the least of a few looks, as commands come and go."""
        looks = []
        for _ in range(5):
            time.sleep(DELAY_SECONDS / 2)
            looks.append([(round(usage.resident_mb(pid), 1), usage.descriptors(pid), len(descendants(pid)))
                          for pid in self.pids.values()])
        return {name: tuple(map(min, zip(*own))) for name, own in zip(self.pids, zip(*looks))}

    def check_growth(self, after_rounds):
        """Compares with the end of the first round, by which every buffer has been used."""
        for name, (mb, descriptors, processes) in after_rounds[-1].items():
            first_mb, first_descriptors, first_processes = after_rounds[0][name]
            if mb > first_mb + 5 or descriptors > first_descriptors or processes > first_processes:
                raise LabError(f"the {name} grows: {[each[name] for each in after_rounds]}")

    def finish(self):
        """Both programs end in good order, leave nothing on the nodes, and their recordings replay."""
        self.console.keys("q")
        self.recorder.terminate()
        statuses = self.console.wait_for_exit(), self.recorder.wait(STEP_SECONDS)
        if statuses[0] not in ((0,) if self._console_records else (0, 1)) or statuses[1] != 0:
            raise LabError(f"exit statuses {statuses}:\n{self.console.screen()}\n{self.recorder.output()}")
        wait_for(lambda: not any(node.agents() for node in self.nodes), "the agents to leave")
        for number, path in enumerate(self.recordings):
            # cut decodes every sample.
            self.fabtop.run("cut", path, f"copy{number}.ftr", timeout=600)
            if len(self.fabtop.snapshot("--from", f"copy{number}.ftr")["ports"]) != len(self.fabric.topology.ends()):
                raise LabError(f"{path} lacks ports")
        replay = self.fabtop.console("replay", self.recordings[0])
        replay.keys("3")
        replay.wait_for(self.nodes.names[-1])


class Step:
    """Waits until each program has shown the condition, in a sample taken after the step began."""

    def __init__(self, what, condition):
        self.what, self.began = what, time.time()
        self._condition = condition
        self._shown = set()

    def is_done(self, samples):
        self._shown.update(number for number, sample in enumerate(samples)
                           if (sample.value("sample_timestamp_seconds") or 0) > self.began and self._condition(sample))
        return len(self._shown) >= len(samples)
