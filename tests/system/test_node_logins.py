"""Real SSH logins of every kind: how each is judged, and how it is ended."""

import os
import shutil
import time

import pytest

from agent_client import Agent
from lab import DAY, Fabtop, Nodes, Terminal, wait_for


@pytest.fixture
def nodes(own):
    return own(Nodes([], login_nodes=["login1"]))


@pytest.fixture
def node(nodes):
    return nodes["login1"]


@pytest.fixture
def agent(own, nodes, node, bin_dir):
    return own(Agent(nodes.space, bin_dir, node.ssh_argv()))


def start(login, command):
    login.type(f"echo start''ed; {command}")
    login.wait_for("started")
    return login


def identity(agent, login):
    agent.wait_for_samples(2)
    session = wait_for(lambda: agent.row("session", pid=login.pid), agent.output)
    return {key: session[key] for key in ("pid", "start_ticks", "input_mark")}


def test_each_kind_of_login(own, nodes, node):
    logins = {
        "typing": node.login("alice"),
        "resting": node.login("alice", idle_seconds=3600),
        "forgotten": start(node.login("carol"), "sleep 600").age(22 * DAY),
        "forgotten too": node.login("bob", idle_seconds=2 * DAY),
        "printing": node.login("bob").age(3 * DAY, output_seconds=10),
        "computing": start(node.login("bob"), "sh -c 'while :; do :; done'").age(3 * DAY),
        "no tty": node.login("dave", tty=False),
        "no tty, reading": start(node.login("dave", tty=False), "while sleep 0.1; do read a </proc/uptime; done"),
    }
    state = own(Fabtop(nodes=nodes)).snapshot()
    sessions = {session["pid"]: session for session in state["nodes"][0]["sessions"]}
    found = {name: sessions[login.pid] for name, login in logins.items()}
    assert {name: session["activity"] for name, session in found.items()} == {
        "typing": "active", "resting": "idle", "forgotten": "stale", "forgotten too": "stale",
        "printing": "working", "computing": "working", "no tty": "idle", "no tty, reading": "working"}
    for name, login in logins.items():
        assert (found[name]["user"], found[name]["tty"]) == (login.user, login.tty)
        assert found[name]["origin"].startswith("127.")
    assert found["forgotten"]["command"] == "sleep 600"
    assert 0 <= found["forgotten"]["idle_seconds"] - 22 * DAY < 120
    assert found["no tty"]["idle_seconds"] is None
    assert found["computing"]["cpu_percent"] > 0
    if nodes.isolated:
        assert len(sessions) == len(logins), "fabtop's own login is left out"
        [finding] = state["findings"]
        assert (finding["rule"], finding["severity"]) == ("stale-session", "watch")
        assert "2 stale logins" in finding["message"] and "22d" in finding["message"]


def test_a_new_terminal_shows_within_two_samples(node, agent):
    login = node.login("alice")
    agent.wait_for_samples(2)
    assert agent.row("session", pid=login.pid)["tty"] == login.tty


def test_only_the_chosen_login_ends(nodes, node, agent):
    shared = ["-o", "ControlMaster=auto", "-o", f"ControlPath={nodes.space.dir}/control"]
    sibling = node.login("carol", ssh_options=shared)
    chosen = node.login("carol", ssh_options=shared)
    tmux = f"tmux -S {node.home(chosen.user)}/tmux"
    chosen.type("nohup sleep 601 >/dev/null 2>&1 & echo job=$!.")
    job = chosen.wait_for(r"job=(\d+)\.")[1]
    chosen.type("tail -f /dev/null & disown; echo disowned=$!.")
    disowned = chosen.wait_for(r"disowned=(\d+)\.")[1]
    start(chosen, f"{tmux} new -d 'sleep 602'; sleep 603")
    wait_for(lambda: node.processes("sleep 603"), "the foreground job")
    chosen.age(2 * DAY)
    ending = "bash, tail (unless disowned), sleep"
    wait_for(lambda: agent.row("session", pid=chosen.pid).get("processes") == ending, agent.output)
    assert agent.row("session", pid=chosen.pid)["survivors"] == "sleep"
    assert agent.ask("end-login", **identity(agent, chosen)) == (True, "ended by HUP")
    wait_for(lambda: not chosen.alive() and not node.processes("sleep 603"), "the login to close")
    assert sibling.answers()
    assert node.run(f"kill {job} && kill {disowned} && {tmux} kill-session", chosen.user, check=False).returncode == 0


def test_what_runs_under_an_attached_server_is_listed_as_surviving(node, agent):
    # As screen's does, this server leaves the session and stays the login's child.
    login = start(node.login("carol"), "setsid -w script -c 'exec sleep 607' /dev/null </dev/null")
    wait_for(lambda: "sleep 607" in node.processes().values(), "the command")
    wait_for(lambda: agent.row("session", pid=login.pid).get("survivors") == "script, sleep", agent.output)


def test_the_agent_rechecks(node, agent):
    login = node.login("carol", idle_seconds=2 * DAY)
    frozen = identity(agent, login)
    assert "no longer that login" in agent.ask("end-login", **{**frozen, "start_ticks": 1})[1]
    assert login.answers()
    assert agent.ask("end-login", **frozen) == (
        False, "the user has typed since the dialog opened, so it was left alone")
    assert login.answers()


def test_input_within_one_step_of_the_terminals_clock_is_seen(node, agent):
    # With its time set ahead, the terminal's time tells nothing, as when input falls in the same step.
    login = node.login("carol", idle_seconds=-60)
    frozen = identity(agent, login)
    frozen["input_bytes"] = agent.row("session", pid=login.pid)["input_bytes"]
    assert login.answers()
    assert int(frozen["input_mark"]) > time.time()
    assert "typed in the last moments" in agent.ask("end-login", **frozen)[1]
    assert login.answers()


@pytest.mark.namespaces
def test_sshd_session_is_a_parent_of_logins(nodes, node, agent):
    # A stand-in for the process of OpenSSH 9.8, which Debian 12 does not have.
    server = shutil.copy("/bin/sh", nodes.space.dir / "sshd-session")
    node.launch(server, "-c", "setsid sleep 608; :", "as PAM runs a script: [priv]")
    wait_for(lambda: "sleep 608" in node.processes().values(), "the script")
    node.launch(server, "-c", "setsid sleep 606; :")
    wait_for(lambda: agent.row("session", command="sleep 606"), agent.output)
    assert not agent.row("session", command="sleep 608")


def test_kill_follows_an_ignored_hangup(node, agent):
    login = start(node.login("carol"), "trap '' HUP; echo trap''ped")
    login.wait_for(r"trapped[\s\S]*\$ ")
    ok, text = agent.ask("end-login", **identity(agent, login.age(2 * DAY)))
    assert ok and "KILL" in text
    wait_for(lambda: not login.alive(), "the login to close")


def test_a_login_with_no_terminal_ends_with_its_children(node, agent):
    login = start(node.login("dave", tty=False), "sleep 604")
    wait_for(lambda: node.processes("sleep 604"), "the command")
    assert agent.ask("end-login", **identity(agent, login))[0]
    wait_for(lambda: not login.alive() and not node.processes("sleep 604"), "the login to close")


def test_a_login_that_starts_computing_after_the_dialog_opened_is_left_alone(node, agent):
    gate = node.home(node.login("carol").user) / "gate"
    login = start(node.login("carol"), f"sh -c 'until [ -e {gate} ]; do sleep 0.2; done; while :; do :; done'")
    frozen = identity(agent, login.age(2 * DAY))
    gate.touch()
    wait_for(lambda: int(agent.row("session", pid=login.pid).get("cpu_percent") or 0) > 10, agent.output)
    assert agent.ask("end-login", **frozen, working=0) == (
        False, "it is computing, which the dialog did not say, so it was left alone")
    assert login.alive()
    assert agent.ask("end-login", **frozen, working=1)[0]


def activities(runner, *arguments):
    return {row["pid"]: row["activity"] for row in runner.snapshot(*arguments)["nodes"][0]["sessions"]}


def test_a_keep_alive_is_not_work(own, nodes, node):
    editor = start(node.login("dave", tty=False), "while sleep 1; do echo -n ' '; done")
    busy = start(node.login("dave", tty=False), "while sleep 0.3; do head -c 2000000 /dev/zero | cksum; done")
    runner = own(Fabtop(nodes=nodes, config="login_active = 3\nlogin_stale = 4\n"))
    found = activities(runner, "-d", 0.5, "-n", 14)
    assert (found[editor.pid], found[busy.pid]) == ("stale", "working")


@pytest.mark.namespaces
def test_the_clock_in_the_status_line_of_tmux_is_not_work(own, nodes, node):
    login = node.login("carol")
    login.type(r"tmux -S /dev/shm/t new \; set -g status-interval 1 \; set -g status-right %T")
    login.wait_for(r"\d\d:\d\d:\d\d")
    runner = own(Fabtop(nodes=nodes))

    def is_stale():
        for terminal in node.path("/dev/pts").glob("[0-9]*"):
            os.utime(terminal, (time.time() - 22 * DAY,) * 2)
        return activities(runner, "-d", 0.5, "-n", 5)[login.pid] == "stale"

    wait_for(is_stale)


@pytest.mark.namespaces
@pytest.mark.skipif(not shutil.which("mosh-server"), reason="needs mosh")
def test_a_mosh_login_is_listed(own, nodes, node):
    started = node.run("LC_ALL=C.UTF-8 mosh-server new -i 127.0.0.1 -p 61000:61900", user="carol").stdout
    port, key = started.partition("CONNECT")[2].split()[:2]
    with Terminal(["mosh-client", "127.0.0.1", port], {**os.environ, "MOSH_KEY": key, "LC_ALL": "C.UTF-8"}) as client:
        client.wait_for("$")
        sessions = own(Fabtop(nodes=nodes)).snapshot()["nodes"][0]["sessions"]
    assert [session["user"] for session in sessions] == [nodes.account("carol")]
