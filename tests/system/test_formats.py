"""Each released format's recording still gives what it gave then. unit/test_formats.c checks its columns."""

import json
import lzma
import pathlib

import pytest

RECORDINGS = pathlib.Path(__file__).resolve().parent.parent / "recordings"


def as_then(now, then):
    """Leaves out the keys that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_then(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [as_then(*pair) for pair in zip(now, then)]
    return now


@pytest.mark.parametrize("version", [1])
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
