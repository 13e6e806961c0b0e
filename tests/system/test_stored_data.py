"""Recordings, the error history and the audit log, under a wrong clock, a wrong setting or a bad folder."""

import glob
import json
import os
import shutil

import pytest

from lab import Fabric, Fabtop, wait_for

HUNG_MOUNT = ('exec 9<>/dev/fuse && mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 hung hung && '
              '"$@" 9<&-')


@pytest.fixture
def clock(offline):
    """clock("+1y") is the environment of a run under that clock."""
    libraries = [path for folder in ("/usr/lib/*", "/usr/lib64") for path in glob.glob(f"{folder}/faketime/*MT.so.1")]
    if not libraries or b"__asan_init" in offline.program.read_bytes():
        pytest.skip("needs libfaketime, and a build without AddressSanitizer")
    return lambda offset: dict(LD_PRELOAD=libraries[0], FAKETIME=offset, FAKETIME_DONT_FAKE_MONOTONIC="1",
                               NO_FAKE_STAT="1")


def test_an_age_below_the_span_of_a_file_asks_for_a_unit(offline):
    offline.run("record", "days/", "-n", 1)
    offline.config.write_text("record_max_age = 14\n")
    done = offline.run("record", "days/", "-n", 1, check=False)
    assert done.returncode == 2 and "such as 14d" in done.stderr
    assert len(list(offline.dir.glob("days/*.ftr"))) == 1


def test_a_removal_is_an_event(offline):
    offline.run("record", "days/", "-n", 1)
    [old] = offline.dir.glob("days/*.ftr")
    os.utime(old, (old.stat().st_mtime - 7200,) * 2)
    offline.config.write_text("record_max_age = 1h\n")
    recorder = offline.start("record", "days/", "-d", 0.1)
    wait_for(lambda: f"removed {old.name}" in offline.run("snapshot", "--json", "--from", "days", check=False).stdout)
    assert f"removed {old.name}" in recorder.output() and not old.exists()


@pytest.mark.parametrize("offset", ["+1y", "-1y"])
def test_a_wrong_clock_removes_no_recording(offline, clock, offset):
    for runs, env in enumerate([None, None, clock(offset), clock(offset), None], 1):
        offline.run("record", "days/", "-n", 1, env=env)
        assert len(list(offline.dir.glob("days/*.ftr"))) == runs


@pytest.mark.parametrize("offset", ["+1y", "-1y"])
def test_a_wrong_clock_erases_no_error_history(own, clock, offset):
    fabric = own(Fabric(4))
    runner = own(Fabtop(fabric=fabric))
    runner.snapshot()
    fabric.set_counter("leaf01", 2, "SymbolErrorCounter", 900)
    assert [found["severity"] for found in runner.snapshot()["findings"]] == ["critical"]
    runner.snapshot(env=clock(offset))
    assert [found["severity"] for found in runner.snapshot()["findings"]] == ["critical"]


def test_a_cut_and_a_time_in_a_gap(offline, clock):
    for offset in "-20d", "-1d", "-25h":
        offline.run("record", "days/", "-n", 3, "-d", 0.05, env=clock(offset))
    whole = ["--since", "2000-01-01T00:00:00Z", "--until", "2099-01-01T00:00:00Z"]
    assert offline.run("cut", "days", "whole.ftr", *whole).stdout.startswith("9 samples")
    assert offline.run("cut", "days", "first.ftr", "--until", "+30m").stdout.startswith("3 samples")
    done = offline.run("snapshot", "--from", "days", "--at", "+2d")
    assert "Nothing was recorded then" in done.stderr


def test_a_recorder_that_retries_remakes_its_folder(offline):
    offline.config.write_text("record_file_span = 1\n")
    offline.start("record", "days/", "--retry", "-d", 0.1)
    wait_for(lambda: list(offline.dir.glob("days/*.ftr")))
    (offline.dir / "days").rename(offline.dir / "gone")
    shutil.rmtree(offline.dir / "gone")
    wait_for(lambda: list(offline.dir.glob("days/*.ftr")), timeout=60)


@pytest.mark.root
def test_the_audit_log_belongs_to_the_group_of_its_folder(offline):
    offline.state_dir.mkdir(parents=True)
    os.chown(offline.state_dir, -1, 4321)
    offline.state_dir.chmod(0o770)
    offline.config.write_text("[action drain]\ncommand = true {node}\n")
    console = offline.console("-w", "n1", "--no-nodes")
    for key, shown in (None, "Nodes"), ("3", "[3 "), ("D", "Do it?"), ("y", "Finished"):
        console.keys(*filter(None, [key]))
        console.wait_for(shown)
    status = (offline.state_dir / "audit.log").stat()
    assert (status.st_gid, status.st_mode & 0o060) == (4321, 0o060)


@pytest.mark.root
@pytest.mark.namespaces
def test_everything_starts_and_ends_with_the_state_folder_on_a_hung_mount(own):
    runner = own(Fabtop(fabric=own(Fabric(4))))
    (runner.dir / "hung").mkdir()
    under = ["unshare", "--mount", "sh", "-c", HUNG_MOUNT, "sh"]
    if runner.space.run([*under, "true"], check=False).returncode:
        pytest.skip("needs FUSE")
    runner.config.write_text(f"state_dir = {runner.dir}/hung/state\n")
    snapshot = runner.start("snapshot", "--json", "-d", 0.2, under=under)
    doctor = runner.start("doctor", under=under)
    console = runner.console(under=under, columns=200)
    console.wait_for("does not answer")
    console.keys("q")
    console.wait_for_exit()
    for process in snapshot, doctor:
        process.wait(30)
        assert "does not answer" in " ".join(process.output().split())
    assert json.JSONDecoder().raw_decode(snapshot.output()[snapshot.output().index("{"):])[0]["ports"]
