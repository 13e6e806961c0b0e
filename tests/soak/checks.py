"""What must hold of a program throughout a soak. Each check raises LabError, and touches nothing."""

import re

from lab import LabError
from lab.hardware import PORT_COUNTERS

LINK_RULES = ("symbol-errors", "link-errors", "counter-saturated", "link-down", "link-flapping", "link-degraded")
# Well past three intervals and the soak's timeouts, so that a starved lab does not count.
FRESH_SECONDS = 12
GROWTH_MB = 3


class Links:
    """What has been done to the fabric's links, and so what fabtop may say of them."""

    def __init__(self, old_totals):
        self._old_totals = old_totals  # {Device: symbol errors from before the start}
        self.lossy = set()  # the names of switches that have dropped MADs, which ibsim counts as errors
        self.pulled = set()  # the names of hosts whose cable has been pulled

    def check_finding(self, rule, severity, where):
        if rule not in LINK_RULES:
            return
        ends = set(re.findall(r"[a-z]+\d+", where))
        marked = {device.name for device, total in self._old_totals.items() if total}
        culprits = {"symbol-errors": marked if severity == "watch" else set(), "link-errors": self.lossy,
                    "link-down": self.pulled, "link-flapping": self.pulled}
        if ends.isdisjoint(culprits.get(rule, ())):
            raise LabError(f"a finding on a healthy link: {severity} {rule} on {where}")

    def check_sample(self, sample):
        totals = {device.guid_text: total for device, total in self._old_totals.items()}
        for labels, value in sample.series("port_errors_total", counter="SymbolErrorCounter"):
            if value != totals.get(labels["guid"], 0):
                raise LabError(f"{labels} has {value} errors, which are not its own")
        for labels, _ in sample.series("finding_open"):
            self.check_finding(labels["rule"], labels["severity"], labels.get("where", ""))

    def check_events(self, events):
        """These show a finding that came and went between two looks."""
        for event in events:
            if event["rule"] and event["severity"] != "ok":
                self.check_finding(event["rule"], event["severity"], event["message"].partition(": ")[0])


class Freshness:
    """The lab keeps each link's traffic and each node's memory moving, so a value that stands still is old.

    Metrics leave out a value that is marked out of date.
    """

    def __init__(self):
        self.judged = set()  # the metrics that have been seen at all
        self._first_seen = {}

    def check_sample(self, sample):
        taken = sample.value("sample_timestamp_seconds")
        down = {(labels["guid"], labels["port"]) for labels, up in sample.series("port_up") if not up}
        values = [("node_memory_used_bytes", labels["node"], value)
                  for labels, value in sample.series("node_memory_used_bytes")]
        # An HCA's counters may come from its node's files instead, and those stand still.
        values += [("port_transmit_bytes_total", f"{labels['device']}/{labels['port']}", value)
                   for labels, value in sample.series("port_transmit_bytes_total")
                   if not labels["device"].startswith("node") and (labels["guid"], labels["port"]) not in down]
        self._first_seen = {key: self._first_seen.get(key, taken) for key in values}
        for (metric, subject, _), since in self._first_seen.items():
            self.judged.add(metric)
            if taken - since > FRESH_SECONDS:
                raise LabError(f"{metric} of {subject} is {taken - since:.0f} s old, and shown as fresh")


def check_growth(history):
    """`history` has {program: (MB, descriptors, processes)} before the first round and after each.

    Memory is compared with the end of the first round. It may be None.
    """
    for name, (mb, descriptors, processes) in history[-1].items():
        _, first_descriptors, first_processes = history[0][name]
        # An agent may open its HCA's counters when the sweep fails, and keep them open.
        first_descriptors += len(PORT_COUNTERS) if name == "agent" else 0
        swollen = mb is not None and mb > history[1][name][0] + GROWTH_MB
        if swollen or descriptors > first_descriptors or processes > first_processes:
            raise LabError(f"the {name} grows: {[each[name] for each in history]}")
