"""One server for everyone: attaching, who may do what, restarts, and clients that misbehave."""

import json
import os
import re
import shutil
import signal
import time

import pytest

import dialogs
import raw_client
from dialogs import audit_records
from lab import DAY, Fabtop, Nodes, wait_for
from lab.metrics import Metrics
from lab.users import GUESTS
from raw_client import RawClient

LAB = dict(hosts=4, nodes=dict(cores=1), login_nodes=["login1"])
ADMINS, VIEWERS, SUPPORT = 7001, 7002, 7003
GROUPS = f"admin_group = {ADMINS}\nviewer_group = {VIEWERS}\nsupport_group = {SUPPORT}\n"


@pytest.fixture(autouse=True)
def in_service(lab):
    yield
    lab.slurm.run("scontrol", "update", "NodeName=ALL", "State=RESUME", check=False)


def attach(fabtop, *arguments, **options):
    console = fabtop.console(*fabtop.attach, *arguments, columns=160, **options)
    console.wait_for("5 up")
    return console


def logins(lab):
    return sum(node.log().count("Accepted publickey") for node in lab.nodes)


def as_member(fabtop, group, uid=GUESTS["bob"]):
    """Gives the words that run a command as a user of that group, and a program that such a user can reach."""
    if fabtop.program.parent != fabtop.dir:
        fabtop.program = fabtop.dir / os.path.basename(shutil.copy(fabtop.program, fabtop.dir))
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", f"--groups={group}", "env", "ASAN_OPTIONS=", "HOME=/"]


def run_as(fabtop, group, *arguments):
    words = as_member(fabtop, group)
    return fabtop.space.run([*words, *fabtop.argv(*arguments, *fabtop.attach)], fabtop.env, check=False)


def test_clients_see_what_a_run_of_their_own_would_and_cost_the_cluster_nothing(lab, fabtop):
    own = fabtop.snapshot()
    fabtop.serve()
    state = fabtop.snapshot(*fabtop.attach)
    before = logins(lab)
    assert set(state) == set(own) and len(state["ports"]) == len(own["ports"])
    assert [(node["name"], node["reach"], len(node["sockets"])) for node in state["nodes"]] == [
        (node["name"], "ok", 2) for node in own["nodes"]]
    assert Metrics(fabtop.run("export", *fabtop.attach).stdout).values("node_up") == [1] * 5
    first, second = attach(fabtop), attach(fabtop, "--view", "nodes", "--filter", "node02")
    assert str(fabtop.socket) in first.line(re.compile("attached as admin; also "))
    second.wait_for("1 of 5 nodes")
    second.keys("Enter")
    second.wait_for("Each CPU's MHz and load")
    assert logins(lab) == before
    assert "another fabtop serves there" in fabtop.run("serve", *fabtop.attach, check=False).stderr


def test_the_config_finds_the_server_unless_an_option_chooses_a_source(fabtop):
    fabtop.config.write_text(f"server = {fabtop.socket}\n")
    options = "snapshot", "--json", "-c", fabtop.config
    fabtop.serve("-w", "node01,node03")
    assert len(json.loads(fabtop.run(*options, bare=True).stdout)["nodes"]) == 2
    assert len(fabtop.snapshot()["nodes"]) == 5
    missing = fabtop.run("snapshot", "--server", fabtop.dir / "nothing", check=False)
    assert (missing.returncode, missing.stdout) == (1, "") and "no server listens there" in missing.stderr


def test_an_attached_console_acts_and_the_recording_has_it(lab, fabtop):
    fabtop.serve("--record", "recordings/")
    console = attach(fabtop, env={"SUDO_USER": "mallory"})
    dialogs.show(console, 3)
    dialogs.select(console, "node02")
    console.wait_for("D Drain")
    console.keys("D")
    dialogs.edit(console, "fan")
    assert "1 of 1 succeeded" in dialogs.confirm(console)
    [name] = {record["operator"] for record in audit_records(fabtop)}
    assert name != "mallory" and lab.slurm.reason("node02") == f"fabtop: fan (by {name})"
    dialogs.choose(console, "Resume the node")
    dialogs.confirm(console)
    wait_for(lambda: {"drain", "resume"} <= {
        event["rule"] for event in fabtop.snapshot("--from", "recordings")["events"] if event["user"] == name})


def test_it_rewinds_into_the_recordings_of_an_earlier_run(lab, fabtop):
    lab.slurm.drain("node03", "long ago")
    fabtop.run("record", "recordings/", "-d", 0.2, "-n", 2)
    then = fabtop.snapshot("--from", "recordings")["time"]
    lab.slurm.resume("node03")
    fabtop.serve("--record", "recordings/")
    console = attach(fabtop, "--view", "nodes")
    console.keys("b")
    console.wait_for("Go to")
    dialogs.enter(console, then, "long ago")
    console.keys("t")
    console.wait_for("after a gap")
    console.keys("z")
    console.wait_until_gone("PAUSED")


def test_consoles_outlive_a_restart_and_a_server_that_is_stopped(fabtop):
    server = fabtop.serve()
    console = attach(fabtop, "--view", "nodes")
    console.keys("T")
    console.wait_for("PAUSED")
    console.keys("z")
    console.wait_until_gone("PAUSED")
    dialogs.select(console, "node01")
    console.wait_for("D Drain")
    console.keys("D")
    console.wait_for("y Do it")
    server.kill()
    assert "~ok" in console.wait_for("out of date")
    server = fabtop.serve()
    console.wait_until_gone("out of date")
    console.keys("y")
    console.wait_for("nothing was done")
    console.keys("n")
    server.send_signal(signal.SIGSTOP)
    console.wait_for("fallen silent")
    dialogs.show(console, 1)
    server.send_signal(signal.SIGCONT)
    console.wait_until_gone("out of date")
    assert audit_records(fabtop) == []


def test_an_action_whose_client_dies_is_finished_and_logged(fabtop):
    gate = fabtop.dir / "gate"
    os.mkfifo(gate)
    fabtop.config.write_text(f"[action slow]\ncommand = sh -c 'cat {gate}' {{node}}\n")
    fabtop.serve()
    client = fabtop.start("do", "slow", "node01", "--yes", *fabtop.attach)
    with open(gate, "w") as waiting:
        client.kill()
        client.wait()
        wait_for(lambda: len(fabtop.snapshot(*fabtop.attach)["clients"]) <= 1)
        waiting.write("through")
    wait_for(lambda: [record["outcome"] for record in audit_records(fabtop) if "outcome" in record] == ["done"])


@pytest.mark.root
@pytest.mark.namespaces
def test_each_group_gets_what_is_its_own(lab, fabtop):
    fabtop.config.write_text(GROUPS)
    login = lab.nodes["login1"].login("carol", idle_seconds=22 * DAY)
    fabtop.serve("--record", "recordings/")
    wait_for(lambda: "stale-session" in run_as(fabtop, VIEWERS, "snapshot").stdout, "the login to be judged")
    fabtop.run("do", "acknowledge", "--filter", "rule=stale-session", "--yes", *fabtop.attach)

    def assert_support_sees_no_login():
        shown = run_as(fabtop, SUPPORT, "snapshot", "--json").stdout
        assert len(json.loads(shown)["nodes"]) == 5 and "carol" not in shown and "stale-session" not in shown

    assert_support_sees_no_login()
    console = attach(fabtop, "--view", "sessions", under=as_member(fabtop, SUPPORT))
    console.keys("T")
    assert "carol" not in console.wait_for("PAUSED")
    for group in VIEWERS, SUPPORT:
        refused = run_as(fabtop, group, "do", "drain", "node01", "--yes")
        assert refused.returncode == 1 and "admin_group" in refused.stderr
        with RawClient(fabtop.socket, uid=GUESTS["bob"], gid=group) as forger:
            forger.say(raw_client.PLAN, b"\1" + raw_client.string("drain") + raw_client.node_row("node01"))
            assert b"only the server's admin_group may act" in forger.hear(raw_client.ANSWER)
    stranger = run_as(fabtop, 7004, "snapshot")
    assert (stranger.returncode, stranger.stdout) == (1, "") and "is not in its admin_group" in stranger.stderr
    assert run_as(fabtop, ADMINS, "do", "end-login", f"login1:{login.tty}", "--yes").returncode == 0
    assert audit_records(fabtop)[-1]["uid"] == GUESTS["bob"] and lab.slurm.state("node01") == "idle"
    assert_support_sees_no_login()


@pytest.mark.root
def test_root_through_sudo_keeps_the_logins_name(fabtop):
    fabtop.serve()
    done = fabtop.space.run(["sh", "-c", 'echo 65534 >/proc/self/loginuid || exit 77; exec "$@"', "sh",
                             *fabtop.argv("do", "silence", "node01", "--yes", *fabtop.attach)], fabtop.env, check=False)
    if done.returncode == 77:
        pytest.skip("this kernel does not let the login uid be set")
    assert {(record["operator"], record["peer"], record["uid"]) for record in audit_records(fabtop)} == {
        ("nobody", "root", 0)}


def test_read_only_binds_everyone(fabtop):
    fabtop.serve("--read-only")
    assert "the server is read-only" in fabtop.run("do", "drain", "node01", "--yes", *fabtop.attach, check=False).stderr
    fabtop.snapshot(*fabtop.attach)
    with RawClient(fabtop.socket) as forger:
        forger.say(raw_client.PLAN, b"\1" + raw_client.string("drain") + raw_client.node_row("node01"))
        assert b"read-only" in forger.hear(raw_client.ANSWER)


def test_clients_that_misbehave_are_refused_and_harm_nobody(fabtop, own):
    fabtop.config.write_text("server_max_clients = 4\n")
    fabtop.serve("-d", 0.02)
    fabtop.snapshot(*fabtop.attach)
    flood = raw_client.message(raw_client.FOCUS, b"\1\0") * 2500
    for version, sent, words in [(9, b"", b"version 9"), (0, b"GET / HTTP/1.0\r\n\r\n", b"past the limit"),
                                 (1, raw_client.message(99, b"\1"), b"no message of type 99"),
                                 (1, raw_client.message(raw_client.PLAN, b"\1\x7f"), b"malformed"),
                                 (1, b"\xff\xff\xff\x7f\5", b"past the limit")]:
        with RawClient(fabtop.socket, version) as client:
            client.sendall(sent)
            assert words in client.hear(raw_client.REFUSAL)
    with RawClient(fabtop.socket) as client:
        client.sendall(flood)
        wait_for(lambda: client.recv(1 << 20) == b"", "the server to hang up")
    with RawClient(fabtop.socket) as greedy:
        for number in range(1, 18):
            greedy.say(raw_client.PLAN, bytes([number]) + raw_client.string("silence") + raw_client.node_row("node01"))
        assert [b"16 actions" in greedy.hear(raw_client.ANSWER) for _ in range(17)] == [False] * 16 + [True]

    stopped = attach(fabtop)
    stopped.signal(signal.SIGSTOP)
    deaf = [own(RawClient(fabtop.socket)) for _ in range(3)]
    assert all(client.hear(raw_client.WELCOME) for client in deaf)
    assert "server_max_clients" in fabtop.run("snapshot", *fabtop.attach, check=False).stderr
    deaf[0].close()
    first = wait_for(lambda: fabtop.run("snapshot", "--json", *fabtop.attach, check=False).stdout)
    assert fabtop.snapshot(*fabtop.attach, "-n", 150)["sample"] >= json.loads(first)["sample"] + 149
    resumed = time.strftime("%H:%M:%S")
    stopped.signal(signal.SIGCONT)
    stopped.wait_for(lambda screen: re.search(r"\d\d:\d\d:\d\d", screen)[0] >= resumed and "5 up" in screen)


@pytest.mark.namespaces
def test_from_a_laptop_through_ssh(fabtop, own):
    head = own(Nodes(["head"], cores=1))
    (head["head"].home() / ".bashrc").write_text(f"PATH={fabtop.program.parent}:$PATH\n")
    laptop = own(Fabtop())
    far = ["--server", f"ssh:head:{fabtop.socket}", "-F", head.ssh_config]
    assert "no server listens there" in laptop.run("snapshot", *far, check=False).stderr
    fabtop.serve()
    assert len(laptop.snapshot(*far)["nodes"]) == 5
    assert laptop.run("do", "silence", "node01", "--yes", *far).stderr == ""
    assert audit_records(fabtop) and not audit_records(laptop)
    assert "is not a host's name" in laptop.run("snapshot", "--server", "ssh:-oProxyCommand=x", check=False).stderr
