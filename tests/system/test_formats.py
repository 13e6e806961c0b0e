"""What each released format's files gave then, they still give. unit/test_formats.c checks a recording's columns."""

import json
import lzma
import pathlib
import shutil

import pytest

from lab import Fabtop
from state import make

RECORDINGS = pathlib.Path(__file__).resolve().parent.parent / "recordings"


def as_then(now, then):
    """Leaves out the keys that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_then(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [as_then(*pair) for pair in zip(now, then)]
    return now


@pytest.mark.parametrize("version", [1, 2])
def test_every_sample_reads_as_it_did(offline, version):
    path = RECORDINGS / f"format-{version}.ftr"
    with lzma.open(path.with_suffix(".jsonl.xz"), "rt") as lines:
        expected = [json.loads(line) for line in lines]
    assert expected[-1]["findings"] and "action" in {event["type"] for event in expected[-1]["events"]}
    for then in expected:
        assert as_then(offline.snapshot("--from", path, "--at", then["time"]), then) == then
    summary = offline.run("cut", path, "again.ftr").stdout
    assert summary == f"{len(expected)} samples from {expected[0]['time']} to {expected[-1]['time']}\n"
    assert as_then(offline.snapshot("--from", "again.ftr"), expected[-1]) == expected[-1]


@pytest.mark.parametrize("version", [1])
def test_the_state_of_a_release_is_read(own, version):
    fabric = own(make.start_fabric())
    make.damage(fabric)
    fabtop = own(Fabtop(fabric=fabric))
    fabric.unlink("leaf02", 20)
    fabtop.snapshot()
    [cache] = fabtop.state_dir.glob("topology-*")
    shutil.copyfile(make.HERE / f"topology-{version}", cache)
    shutil.copyfile(make.HERE / f"history-{version}", fabtop.state_dir / "history")
    for minute in "20", "21":
        run = fabtop.start("snapshot", "--json", "-d", "0.2", under=["faketime", f"2026-12-29 03:{minute}:00Z"])
        assert run.wait() == 0
        findings = json.loads(run.output())["findings"]
        assert sorted((f["severity"], f["message"], bool(f["acknowledged_until"])) for f in findings) == [
            ("critical", "900 symbol errors in the last hour", True),
            ("warning", "60 damaged packets in the last 24 hours", False),
            ("warning", "the link is down", False),
            ("watch", "30,000 symbol errors of unknown age", False)]


def test_a_report_on_the_first_format_gives_what_it_can(offline):
    path = RECORDINGS / "format-1.ftr"
    job = json.loads(offline.run("job", 1, "--json", "--from", path).stdout)
    assert (job["verdict"], job["user"], job["hostlist"]) == ("hardware", "alice", "node[02-03]")
    assert job["sentence"].startswith("node02's cable gained ")
    report = json.loads(offline.run("report", "--json", "--from", path).stdout)
    assert {"symbol-errors", "stale-session"} <= {incident["rule"] for incident in report["incidents"]}
    assert [(done["action"], done["target"], done["operator"]) for done in report["actions"]] == [
        ("drain", "node02", "ann")]
