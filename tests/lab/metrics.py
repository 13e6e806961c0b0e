"""Reads Prometheus's text format, as `fabtop export` and `record --textfile` write it."""

import collections
import re

LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Metrics:
    """Names are given without the prefix fabtop_. Labels are parsed only for the names asked for."""

    def __init__(self, text):
        self.lines = collections.defaultdict(list)
        for name, labels, value in re.findall(r"^fabtop_(\w+)(.*) (\S+)$", text, re.M):
            self.lines[name].append((labels, float(value)))

    def series(self, name, **wanted):
        """[(labels, value)] of the series that have the wanted labels."""
        found = [({key: re.sub(r"\\(.)", r"\1", text) for key, text in LABEL.findall(labels)}, value)
                 for labels, value in self.lines.get(name, [])]
        return [(labels, value) for labels, value in found
                if all(labels.get(key) == str(text) for key, text in wanted.items())]

    def values(self, name, **wanted):
        return [value for _, value in self.series(name, **wanted)]

    def value(self, name, **wanted):
        """The value of the one such series, or None if there is none."""
        values = self.values(name, **wanted)
        assert len(values) <= 1, f"{len(values)} series match {name} {wanted}"
        return values[0] if values else None
