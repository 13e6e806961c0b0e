"""Ending logins and setting governors, from the keys of the console."""

import re
import shlex

import pytest

from dialogs import choose, show
from lab import DAY, Fabtop, Nodes, Terminal, wait_for

pytestmark = pytest.mark.namespaces


def wait_for_activity(console, login, activity):
    console.wait_for(re.compile(f"{login.tty} .* {activity} "))


def open_dialog(console, login, activity="stale"):
    show(console, 5)
    wait_for_activity(console, login, activity)
    console.type(f"/{login.tty}")
    console.wait_until_gone("K Kill")
    console.keys("Enter")
    console.wait_for("K Kill")
    console.keys("K")
    console.wait_for(f"kill -HUP {login.pid}")


def test_k_ends_the_stale_login_unless_its_user_returns(own):
    nodes = own(Nodes([], login_nodes=["login1"]))
    live = nodes["login1"].login("carol")
    old = nodes["login1"].login("carol", idle_seconds=22 * DAY)
    console = own(Fabtop(nodes=nodes)).console("-d", "0.2")
    open_dialog(console, old)
    assert "ends bash" in console.screen()
    assert old.answers()
    console.keys("y")
    console.wait_for("the user has typed")
    console.keys("Escape")
    console.wait_until_gone("the user has typed")

    old.wait_for(r"answer\d+\.[\s\S]*\$ ")
    wait_for_activity(console, old, "active")
    old.age(22 * DAY)
    wait_for_activity(console, old, "stale")
    console.keys("K")
    console.wait_for("Do it?")
    console.keys("y")
    console.wait_for("1 of 1 succeeded")
    wait_for(lambda: not old.alive(), "the login to close")
    assert live.answers()


def test_the_dialog_warns_of_work_and_of_the_operators_own_login(own):
    nodes = own(Nodes([], login_nodes=["login1"]))
    login = nodes["login1"].login().age(3 * DAY, output_seconds=10)
    console = own(Fabtop(nodes=nodes)).console("-d", "0.2")
    open_dialog(console, login, "working")
    assert f"{login.tty} is working: -bash" in console.screen()
    assert f"{login.tty} is one of your own logins" in console.screen()


def test_the_dialog_warns_of_the_login_that_fabtop_runs_in(own):
    nodes = own(Nodes([], login_nodes=["login1"]))
    runner = own(Fabtop())
    command = shlex.join(runner.argv("-w", "login1", "-d", "0.2"))
    console = own(Terminal([*nodes["login1"].ssh_argv("-t"), f"XDG_STATE_HOME={runner.dir} {command}; :"]))
    console.wait_for("Sessions")
    show(console, 5)
    console.wait_for("pts/0")
    console.keys("K")
    console.wait_for("pts/0 is your own login: this fabtop runs in it")


def test_the_governor_action_mends_a_finding(own):
    nodes = own(Nodes(1))
    tree = nodes["node01"].hardware
    tree.set_governor("userspace", socket=1)
    console = own(Fabtop(nodes=nodes)).console("-d", "0.2")
    console.wait_for("mixed CPU governors")
    choose(console, "Set the CPU governor")
    console.wait_for("echo performance")
    console.keys("y")
    console.wait_for("12 of 12 CPUs read back performance")
    assert set(tree.governors()) == {"performance"}


@pytest.mark.root
def test_the_dialog_says_what_logind_would_end_and_delete(own):
    nodes = own(Nodes([], login_nodes=["login1"]))
    node = nodes["login1"]
    login = node.login("carol")
    login.type("nohup sleep 601 >/dev/null 2>&1 & touch /dev/shm/ranks; echo job=$!.")
    job = login.wait_for(r"job=(\d+)\.")[1]
    # No logind runs in the lab: these files stand in for what it leaves in /proc and reads.
    scope = nodes.space.write("scope", "0::/user.slice/user-5001.slice/session-7.scope\n")
    for pid in login.pid, job:
        node.launch("mount", "-n", "--bind", scope, f"/proc/{pid}/cgroup")
        wait_for(lambda: "session-7" in node.path(f"/proc/{pid}/cgroup").read_text())
    node.path("/run/systemd/logind.conf.d").mkdir(parents=True)
    node.path("/run/systemd/logind.conf.d/site.conf").write_text("[Login]\nKillUserProcesses=yes\n")
    console = own(Fabtop(nodes=nodes)).console("-d", "0.2", columns=200)
    open_dialog(console, login.age(22 * DAY))
    dialog = " ".join(console.screen().replace("│", " ").split())
    assert "KillUserProcesses on, so this also ends sleep" in dialog and "leaves" not in dialog
    assert "RemoveIPC on. It then deletes that user's shared memory and semaphores (1 now)" in dialog
