"""The short form of `./dev soak`, and that its checks can fail."""

import os
import subprocess
import sys
import time

import pytest

from lab import LabError, Topology
from lab.metrics import Metrics
from lab.workspace import HERE
from soak.checks import FRESH_SECONDS, Freshness, Links, check_growth
from soak.rig import Step


def test_one_round_of_faults():
    done = subprocess.run([sys.executable, "-B", "-m", "soak", "--short"], text=True,
                          env={**os.environ, "PYTHONPATH": str(HERE.parent)},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0 and "The soak passed." in done.stdout, done.stdout


def sample(seconds, *lines):
    return Metrics("".join(f"fabtop_{line}\n" for line in [f"sample_timestamp_seconds {seconds}", *lines]))


@pytest.mark.parametrize("line", ['node_memory_used_bytes{node="node01"} 5',
                                  'port_transmit_bytes_total{guid="0x1",port="1",device="leaf01"} 5'])
def test_a_value_that_stands_still_is_caught(line):
    freshness = Freshness()
    for seconds, lines in enumerate([[line], [], [line], [line + "1"]]):
        freshness.check_sample(sample(100 * seconds, *lines))
    with pytest.raises(LabError, match="shown as fresh"):
        freshness.check_sample(sample(301 + FRESH_SECONDS, line + "1"))


@pytest.mark.parametrize("rule, severity, allowed, refused", [
    ("symbol-errors", "watch", "node02", "node01"), ("symbol-errors", "warning", None, "node02"),
    ("link-errors", "warning", "leaf02/3", "leaf01/3"), ("link-down", "critical", "node03", "node02"),
    ("link-flapping", "warning", "node03", "leaf02/19"), ("link-degraded", "warning", None, "node03"),
    ("counter-saturated", "watch", None, "node02")])
def test_a_finding_on_a_healthy_link_is_caught(rule, severity, allowed, refused):
    links = Links({Topology.fat_tree(4).find("node02"): 200})
    links.lossy.add("leaf02")
    links.pulled.add("node03")
    if allowed:
        links.check_finding(rule, severity, allowed)
    with pytest.raises(LabError, match="healthy link"):
        links.check_sample(sample(1, f'finding_open{{rule="{rule}",severity="{severity}",where="{refused}"}} 1'))
    with pytest.raises(LabError, match="healthy link"):
        links.check_events([dict(rule=rule, severity=severity, message=f"{refused}: as on {allowed}")])


def test_another_ports_counter_is_caught():
    with pytest.raises(LabError, match="not its own"):
        Links({}).check_sample(sample(1, 'port_errors_total{guid="0x1",counter="SymbolErrorCounter"} 200'))


@pytest.mark.parametrize("later", [(20, 30, 1), (12, 31, 1), (12, 30, 2)])
def test_growth_is_caught(later):
    history = [{"console": (5, 30, 1)}, {"console": (12, 30, 1)}]
    check_growth(history)
    with pytest.raises(LabError, match="grows"):
        check_growth([*history, {"console": later}])


def test_a_late_or_earlier_sample_does_not_end_a_step():
    assert not Step("anything", lambda _: True).is_done([sample(time.time() - 1)])
    with pytest.raises(LabError, match="too long"):
        Step("never", lambda _: False, 5).is_done([sample(time.time() + 6)])
