"""One generated node, judged without SSH."""

from lab import Gpus, Hardware


def verdicts(state):
    return sorted((finding["rule"], finding["severity"]) for finding in state["findings"])


def unchecked(node):
    return {row["rule"]: row["reason"] for row in node["unchecked"]}


class Machine:
    def __init__(self, runner):
        self.runner = runner
        self.hardware = Hardware(runner.dir / "node01", cores=1)
        self.hardware.add_hca(0x0002C90300000100)
        self.configure("")

    def configure(self, text):
        self.runner.config.write_text(f"nvidia_smi = {self.hardware.root}/nvidia-smi\n{text}")

    def add_gpus(self, gpus=8):
        return Gpus(self.hardware, gpus)

    def look(self, *arguments):
        """Takes a snapshot into `state`, with its `node` and `findings`, and returns their rules and severities."""
        self.state = self.runner.snapshot("--sysroot", self.hardware.root, "-n", "1", "-d", "0.1", *arguments)
        self.node, self.findings = self.state["nodes"][0], self.state["findings"]
        return verdicts(self.state)

    def events(self, text):
        return [event for event in self.state["events"] if text in event["message"]]

    def check(self, *arguments):
        return self.runner.run("check", "--name", "node01", "--sysroot", self.hardware.root, *arguments, check=False)
