"""What systemd-logind would do after a login ends, read from a node's files."""

import pytest

from lab import Hardware

SCOPE = "0::/user.slice/user-5001.slice/session-7.scope"


def add_process(hardware, pid, name, parent, session, uid=5001, cgroup=SCOPE, ignored=0, title=None):
    stat = f"{pid} ({name}) S {parent} {session} {session} 0 -1 {'0 ' * 9}20 0 1 0 100 {'0 ' * 10}{ignored}"
    hardware.write_all(f"proc/{pid}", stat=stat, status=f"Uid:\t{uid}\t{uid}", cmdline=f"{title or name}\0",
                       cgroup=cgroup)


@pytest.fixture
def login(offline, tmp_path):
    """Returns the session of a login with a nohup job and a tmux server, on a node with these files."""
    def read(files):
        hardware = Hardware(tmp_path)
        add_process(hardware, 1, "systemd", 0, 1, uid=0, cgroup="0::/init.scope")
        add_process(hardware, 10, "sshd", 1, 10, uid=0, cgroup="0::/system.slice/ssh.service")
        add_process(hardware, 20, "sshd", 10, 20, uid=0, title="sshd: carol [priv]")
        add_process(hardware, 21, "sshd", 20, 20, title="sshd: carol@notty")
        add_process(hardware, 22, "bash", 21, 22)
        add_process(hardware, 23, "solver", 22, 22, ignored=1)
        add_process(hardware, 24, "tmux: server", 1, 24)
        hardware.write("etc/passwd", "carol:x:5001:5001::/home/carol:/bin/bash")
        hardware.write("proc/sysvipc/shm", "key shmid perms size cpid lpid nattch uid\n0 3 600 4096 23 23 1 5001")
        for path, text in files.items():
            hardware.write(path, text)
        [session] = offline.snapshot("--sysroot", tmp_path)["nodes"][0]["sessions"]
        return session
    return read


CONF, DROP_IN = "etc/systemd/logind.conf", "etc/systemd/logind.conf.d/site.conf"


@pytest.mark.parametrize("files, kills", [
    ({CONF: "[Login]\n#KillUserProcesses=no"}, False),
    ({CONF: "[Login]\n#KillUserProcesses=yes"}, True),
    ({CONF: "[Login]\nKillUserProcesses=no", DROP_IN: "[Login]\nKillUserProcesses = true"}, True),
    ({CONF: "[Login]\nKillUserProcesses=yes\nKillOnlyUsers=nobody"}, False),
])
def test_nothing_survives_under_kill_user_processes(login, files, kills):
    session = login(files)
    if kills:
        assert "solver" in session["logind_kills"] and "tmux" in session["logind_kills"] and not session["survivors"]
    else:
        assert not session["logind_kills"] and "solver" in session["survivors"]


@pytest.mark.parametrize("files, objects", [({}, 1), ({CONF: "[Login]\nRemoveIPC=no"}, None)])
def test_shared_memory_is_at_stake_unless_remove_ipc_is_off(login, files, objects):
    assert login(files)["ipc_objects"] == objects
