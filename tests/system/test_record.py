"""Recording, cutting and reading back, through the commands."""

import contextlib
import glob
import grp
import json
import os
import pathlib
import re
import resource
import signal
import socket
import stat
import time

import pytest

from lab import DAY, wait_for

LAB = dict(hosts=4, login_nodes=["login1"])
FAST = ("-d", "0.02")


def documents(text):
    """The JSON objects in the output of --each, as text."""
    return re.findall(r'^\{"schema".*?\]\}\n(?=\{"schema"|\Z)', text, re.S | re.M)


def last_sample(runner, path):
    result = runner.run("snapshot", "--json", "--from", path, check=False)
    return json.loads(result.stdout)["sample"] if result.returncode == 0 else 0


@pytest.fixture(scope="module")
def incident(lab):
    """A recorded run with faults in it: (the runner, the live JSON of each sample)."""
    lab.nodes["login1"].login("carol", idle_seconds=22 * DAY)
    lab.nodes["node04"].break_key()
    lab.slurm.start_job("node[02-03]", "secret-plan", "alice", 60)
    lab.slurm.drain("node03", "ticket 4711 from vendor")
    lab.fabric.set_rate(*lab.fabric.peer("node02"), "SymbolErrorCounter", 400)
    lab.fabric.set_traffic("node03", 1, 1e9, 2e9)
    with lab.fabtop() as runner:
        output = runner.run("snapshot", "--json", "--each", "-n", 34, "-d", 0.1, "--record", "run.ftr").stdout
        yield runner, documents(output)


def test_replayed_json_equals_live_json_at_every_sample(incident):
    runner, live = incident
    assert len(live) >= 34
    assert {"symbol-errors", "node-unreachable"} <= {finding["rule"] for finding in json.loads(live[-1])["findings"]}
    for text in live:
        assert runner.run("snapshot", "--json", "--from", "run.ftr", "--at", json.loads(text)["time"]).stdout == text


def test_replay_shows_the_recorded_findings_whatever_the_config(incident):
    runner, live = incident
    other = runner.space.write("other.conf", "[rule symbol-errors]\nenabled = no\n")
    assert runner.run("snapshot", "--json", "--from", "run.ftr", "-c", other).stdout == live[-1]


def test_cut_keeps_exactly_the_range(incident):
    runner, live = incident
    times = [json.loads(text)["time"] for text in live]
    result = runner.run("cut", "run.ftr", "part.ftr", "--since", times[7], "--until", times[32])
    assert f"26 samples from {times[7]} to {times[32]}" in result.stdout
    for index, shown in (7, 7), (20, 20), (31, 31), (33, 32):
        whole = json.loads(live[shown])
        whole["events"] = [event for event in whole["events"] if event["time"] >= times[7]]
        assert runner.snapshot("--from", "part.ftr", "--at", times[index]) == whole
    early = runner.run("snapshot", "--from", "part.ftr", "--at", times[6], check=False)
    assert early.returncode == 1 and "no whole sample at or before" in early.stderr
    empty = runner.run("cut", "run.ftr", "none.ftr", "--since", "2099-01-01T00:00:00Z", check=False)
    assert empty.returncode == 1 and "no sample is in that range" in empty.stderr
    assert not (runner.dir / "none.ftr").exists()


def test_anonymizing_leaves_no_name_and_keeps_every_join(incident):
    runner, live = incident
    runner.run("cut", "run.ftr", "anon.ftr", "--anonymize")
    before, after = json.loads(live[-1]), runner.snapshot("--from", "anon.ftr")
    stored = runner.space.run([runner.program.parent.parent / "tests/tool_dump", runner.dir / "anon.ftr"]).stdout
    guids = [port["guid"][4:] for port in before["ports"]]
    assert "symbol-errors" in stored
    names = ["node0", "login1", "leaf0", "spine0", "carol", "alice", "secret-plan", "ticket", "127.", "/tmp/"]
    for secret in names + guids:
        assert secret not in stored
    assert not re.search(rf"\b{re.escape(os.uname().nodename)}\b", stored)
    ends = {(port["guid"], port["port"]): port for port in after["ports"]}
    assert len(ends) == len(before["ports"])
    assert all((port["peer"]["guid"], port["peer"]["port"]) in ends for port in ends.values())
    finding = next(finding for finding in after["findings"] if finding["rule"] == "symbol-errors")
    assert finding["node"] in after["jobs"][0]["nodes"] and finding["node"] in finding["where"]
    assert ends[finding["port"]["guid"], finding["port"]["port"]]["counters"]["SymbolErrorCounter"]["value"] > 120


def test_damage_is_a_gap_and_never_a_wrong_value(incident):
    runner, live = incident
    content = bytearray((runner.dir / "run.ftr").read_bytes())
    frames = [match.start() for match in re.finditer(b"\xf7FRM[\x01\x02]", content)]
    content[frames[12] + 90] ^= 0xFF
    (runner.dir / "hurt.ftr").write_bytes(content)
    inside = runner.run("snapshot", "--json", "--from", "hurt.ftr", "--at", json.loads(live[20])["time"])
    assert inside.stdout == live[11] and "gap" in inside.stderr
    assert runner.run("snapshot", "--json", "--from", "hurt.ftr").stdout == live[-1]
    assert f"{len(live) - 18} samples" in runner.run("cut", "hurt.ftr", "mended.ftr").stdout


def test_an_existing_file_is_refused(offline):
    kept = offline.space.write("kept.ftr", "precious")
    offline.run("record", "source.ftr", "-n", 1)
    for command in ("record", "kept.ftr", "-n", 1), ("cut", "source.ftr", "kept.ftr"):
        result = offline.run(*command, check=False)
        assert result.returncode == 1 and "never overwritten" in result.stderr
    assert kept.read_text() == "precious"


def test_files_are_private_unless_a_group_is_named(offline):
    offline.run("record", "own.ftr", "-n", 1, umask=0)
    assert stat.S_IMODE((offline.dir / "own.ftr").stat().st_mode) == 0o600
    group = grp.getgrgid(1 if os.geteuid() == 0 else os.getegid())
    offline.config.write_text(f"record_group = {group.gr_name}\n")
    offline.run("record", "shared.ftr", "-n", 1, umask=0o077)
    shared = (offline.dir / "shared.ftr").stat()
    assert (stat.S_IMODE(shared.st_mode), shared.st_gid) == (0o640, group.gr_gid)
    offline.config.write_text("record_group = no-such-group\n")
    assert "no group 'no-such-group'" in offline.run("record", "never.ftr", "-n", 1, check=False).stderr


@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_growing_file_is_readable_and_survives_its_recorder(offline, number, status):
    recorder = offline.start("record", "run.ftr", *FAST)
    wait_for(lambda: last_sample(offline, "run.ftr") > 35, "a second key frame")
    seen = last_sample(offline, "run.ftr")
    recorder.send_signal(number)
    assert recorder.wait(60) == status
    last = last_sample(offline, "run.ftr")
    assert last >= seen and offline.run("cut", "run.ftr", "all.ftr").stdout.startswith(f"{last} samples")


def test_a_folder_gets_files_that_each_stand_alone(offline):
    offline.config.write_text("record_file_span = 1\n")
    recorder = offline.start("record", "days/", "-d", 0.1)
    wait_for(lambda: len(list(offline.dir.glob("days/*.ftr"))) >= 3, "three files")
    second = offline.run("record", "days", "-n", 1, check=False)
    assert second.returncode == 1 and "another fabtop is recording" in second.stderr
    recorder.terminate()
    assert recorder.wait(60) == 0
    ends = [offline.snapshot("--from", path) for path in sorted(offline.dir.glob("days/*.ftr"))]
    for end in ends:
        assert offline.snapshot("--from", "days", "--at", end["time"]) == end
    offline.run("record", "days", "-n", 2, *FAST)
    summary = offline.run("cut", "days", "all.ftr").stdout
    assert summary.startswith(f"{ends[-1]['sample'] + 2} samples") and "1 gap " in summary


def test_n_samples_are_recorded_however_long_a_source_takes_to_settle(offline):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        port = mute.getsockname()[1]
        ssh_config = offline.space.write("mute", f"HostName 127.0.0.1\nPort {port}\nConnectTimeout 1\n")
        offline.run("record", "run.ftr", "-n", 3, "-d", 0.1, "-w", "node01", "-F", ssh_config)
    state = offline.snapshot("--from", "run.ftr")
    assert state["sample"] > 3 and state["nodes"][0]["reach"] == "timeout"
    assert offline.run("cut", "run.ftr", "all.ftr").stdout.startswith("3 samples")


def test_follow_crosses_files_and_outlives_pruning_and_a_kept_file(offline):
    offline.config.write_text("record_file_span = 1\nrecord_max_age = 1\n")
    offline.run("record", "days/", "-n", 1)
    next(offline.dir.glob("days/*.ftr")).rename(offline.dir / "days/incident.ftr")
    recorder = offline.start("record", "days", "-d", 0.1)
    wait_for(lambda: last_sample(offline, "days") > 2, "the recorder's samples, not the kept file's")
    console = offline.console("replay", "days", "--follow", env={"TZ": "UTC"})
    console.wait_for("FOLLOWING")
    present = list(offline.dir.glob("days/fabtop-*.ftr"))
    wait_for(lambda: not any(path.exists() for path in present), "the files that it opened to be pruned")
    recorder.terminate()
    assert recorder.wait(60) == 0
    oldest = min(offline.dir.glob("days/fabtop-*.ftr"))
    first = re.search(r"from \S+T(\S{8})", offline.run("cut", oldest, "oldest.ftr").stdout)[1]
    last = offline.snapshot("--from", "days")["time"][11:19]
    console.wait_for(re.compile(f"{first} \\S+@ {last}"))
    assert last in console.screen().splitlines()[0] and (offline.dir / "days/incident.ftr").exists()


def test_a_wall_clock_that_steps_back_loses_no_sample(offline):
    libraries = [path for folder in ("/usr/lib/*", "/usr/lib64") for path in glob.glob(f"{folder}/faketime/*MT.so.1")]
    if not libraries or b"__asan_init" in offline.program.read_bytes():
        pytest.skip("needs libfaketime, and a build without AddressSanitizer")
    offset = offline.space.write("offset", "+0\n")
    env = dict(LD_PRELOAD=libraries[0], FAKETIME_TIMESTAMP_FILE=str(offset), FAKETIME_NO_CACHE="1",
               FAKETIME_DONT_FAKE_MONOTONIC="1")
    run = offline.start("snapshot", "--json", "--each", "-n", 100000, "-d", 0.05, "--record", "run.ftr", env=env)
    wait_for(lambda: last_sample(offline, "run.ftr") > 3, "some samples")
    offline.space.write("next", "-1h\n").rename(offset)
    stepped = last_sample(offline, "run.ftr")
    wait_for(lambda: last_sample(offline, "run.ftr") > stepped + 4, "samples after the step")
    run.terminate()
    run.wait(60)
    output, _, complaint = run.output().partition("fabtop: ")
    assert complaint.startswith("stopped before the last sample")
    live = [json.loads(text) for text in documents(output)]
    assert live[-1]["time"] < live[0]["time"]
    for state in live[:3] + live[stepped - 2:stepped + 3] + live[-2:]:
        assert offline.snapshot("--from", "run.ftr", "--at", state["time"]) == state
    assert offline.snapshot("--from", "run.ftr") == live[-1]
    assert offline.run("cut", "run.ftr", "all.ftr").stdout.startswith(f"{len(live)} samples")


def test_only_a_recorders_own_files_are_pruned(offline):
    folder = offline.dir / "days"
    offline.run("record", "days/", "-n", 1)
    own, = folder.iterdir()
    foreign = [folder / "incident.ftr", folder / "notes.txt", folder / "fabtop-000002-20200101T000000Z.ftr"]
    for path in foreign:
        path.write_bytes(own.read_bytes() if path.name == "incident.ftr" else b"not a recording, at any rate")
    for path in own, *foreign:
        os.utime(path, (time.time() - 7200,) * 2)
    offline.config.write_text("record_max_age = 1h\n")
    offline.run("record", "days", "-n", 1)
    assert not own.exists() and all(path.exists() for path in foreign)

    offline.config.write_text("record_max_size = 48K\n")
    offline.run("record", "days", "-n", 400, "-d", 0.01)
    kept = sorted(set(folder.iterdir()) - set(foreign))
    assert all(path.exists() for path in foreign) and last_sample(offline, kept[-1]) == 400
    assert 20 * 1024 < sum(path.stat().st_size for path in kept) <= 48 * 1024


@contextlib.contextmanager
def disk_fills(offline, process_id):
    """A limit on file size stands in for a full disk, with no need of namespaces."""
    wait_for(lambda: last_sample(offline, "run.ftr") > 2, "some samples")
    size = (offline.dir / "run.ftr").stat().st_size + 1000
    resource.prlimit(process_id, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    yield
    assert last_sample(offline, "run.ftr") > 2


def test_a_full_disk_ends_the_recorder_with_a_message(offline):
    recorder = offline.start("record", "run.ftr", *FAST)
    with disk_fills(offline, recorder.pid):
        assert recorder.wait(60) == 1
        assert "recording stopped early: run.ftr: File too large" in recorder.output()


@pytest.mark.namespaces
def test_a_full_file_system_keeps_what_was_written(offline):
    (offline.dir / "disk").mkdir()
    script = 'mount -t tmpfs -o size=16k none disk && "$@"; status=$?; cp disk/run.ftr .; exit $status'
    recorder = offline.start("record", "disk/run.ftr", "-d", 0.01, under=["unshare", "-Urm", "sh", "-c", script, "sh"])
    assert recorder.wait(120) == 1
    assert "recording stopped early: disk/run.ftr: No space left on device" in recorder.output()
    last = last_sample(offline, "run.ftr")
    summary = offline.run("cut", "run.ftr", "all.ftr").stdout
    assert last > 2 and summary.startswith(f"{last} samples") and "gap" not in summary


def test_a_full_disk_leaves_the_console_running(offline):
    console = offline.console("--record", "run.ftr", "-d", 0.05)
    console.wait_for("REC")
    with disk_fills(offline, console.pid):
        console.wait_for("recording has stopped")
        console.wait_until_gone("REC")
        console.keys("8")
        console.wait_for("File too large")
    make_room(console.pid)
    console.wait_for("recorder: works again")
    console.wait_for("REC")
    console.keys("q")
    assert console.wait_for_exit() == 0


def make_room(process_id):
    resource.prlimit(process_id, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


def test_with_retry_the_recorder_waits_for_room_and_leaves_one_gap(offline):
    recorder = offline.start("record", "run.ftr", "--retry", "-d", 0.02)
    with disk_fills(offline, recorder.pid):
        wait_for(lambda: "File too large" in recorder.output(), "the notice")
    before = last_sample(offline, "run.ftr")
    make_room(recorder.pid)
    wait_for(lambda: "recorder: works again" in recorder.output(), "the recording to go on")
    recorder.terminate()
    assert recorder.wait(60) == 0
    assert last_sample(offline, "run.ftr") > before + 1
    assert "1 gap" in offline.run("cut", "run.ftr", "all.ftr").stdout


@pytest.mark.namespaces
def test_a_folder_gets_its_next_file_once_there_is_room(offline):
    (offline.dir / "disk").mkdir()
    offline.config.write_text("record_file_span = 1\n")
    script = 'mount -t tmpfs -o size=256k none disk && head -c 240k /dev/zero > disk/ballast && exec "$@"'
    recorder = offline.start("record", "disk/run/", "--retry", "-d", 0.02,
                             under=["unshare", "-Urm", "sh", "-c", script, "sh"])
    disk = pathlib.Path(f"/proc/{recorder.pid}/cwd/disk")
    wait_for(lambda: "No space left" in recorder.output(), "the notice")
    full_at = time.time()
    wait_for(lambda: time.time() > full_at + 1, "the next file to be due")
    before = last_sample(offline, disk / "run")
    (disk / "ballast").unlink()
    wait_for(lambda: last_sample(offline, disk / "run") > before + 1, "the recording to go on")
