"""Starting an agent on awkward nodes, and the shell agent."""

import pathlib
import re
import shutil
import signal
import tarfile

import pytest

from lab import DAY, Fabtop, Nodes, wait_for

pytestmark = pytest.mark.namespaces
CPU_FILES = re.compile(r"(proc/(cpuinfo|stat)|online|physical_package_id|cpufreq|scaling_cur_freq)$")
NAMES = ["plain", "tcsh", "noisy", "noexec", "nowhere", "full", "cut-short", "other-machine", "babbler"]


def noexec(*folders):
    return [f"mount -n --rbind {folder} {folder}; mount -n -o remount,bind,noexec {folder}" for folder in folders]


@pytest.fixture(scope="module")
def nodes():
    with Nodes(NAMES, cores=2, start=False) as nodes:
        nodes["tcsh"].shell = shutil.which("tcsh") or "/bin/sh"
        (nodes["noisy"].home() / ".bashrc").write_text("echo Welcome; echo oops >&2; printf 'no line end'\n")
        (nodes["babbler"].home() / ".bashrc").write_text("yes\n")
        nodes["noexec"].setup += noexec("/dev/shm", "/tmp")
        nodes["nowhere"].setup += noexec("/dev/shm", "/tmp", "/var/tmp", "/run")
        nodes["full"].setup += ["mount -n -o remount,size=4k /dev/shm"]
        other = nodes["other-machine"]
        uname = nodes.space.write("bin/uname", "#!/bin/sh\necho vax\n", 0o755)
        other.setup += [f"mount -n --bind {uname} /usr/bin/uname"]
        head = nodes.space.write("bin/head", '#!/bin/sh\n[ "$3" = /dev/zero ]\n', 0o755)
        nodes["cut-short"].setup += [f"mount -n --bind {head} /usr/bin/head"]
        other.hardware.set_mhz(1200, socket=1)
        nodes.start()
        yield nodes


@pytest.fixture(scope="module")
def seen(nodes):
    with Fabtop(nodes=nodes) as fabtop:
        return {node["name"]: node for node in fabtop.snapshot()["nodes"]}


@pytest.mark.parametrize("name", ["plain", "tcsh", "noisy", "noexec", "full"])
def test_the_program_runs(seen, name):
    assert (seen[name]["reach"], seen[name]["agent"]["kind"], seen[name]["cpus"]) == ("ok", "binary", 4)


@pytest.mark.parametrize("name, cause", [("nowhere", "no folder"), ("cut-short", "would not run"),
                                         ("other-machine", "another architecture")])
def test_the_shell_agent_stands_in(seen, name, cause):
    assert (seen[name]["reach"], seen[name]["agent"]["kind"], seen[name]["cpus"]) == ("ok", "sh", 4)
    assert cause in seen[name]["transport_note"]
    assert "actions" in seen[name]["agent"]["lacks"]


def test_endless_login_output_is_cut_off(seen):
    assert seen["babbler"]["reach"] == "agent-failed"
    assert "printed more than" in seen["babbler"]["reach_detail"]


def test_the_shell_agent_reads_the_hardware(seen):
    node, plain = seen["other-machine"], seen["plain"]
    assert [(socket["id"], socket["cpus"], socket["mhz_mean"], socket["governor"]) for socket in node["sockets"]] == [
        (0, 2, 2501, "performance"), (1, 2, 1200, "performance")]
    for field in "memory_total_bytes", "memory_used_bytes":
        assert node[field] == plain[field]
    assert node["hcas"][0]["firmware"] == "20.39.1002"
    for field in "port", "state", "physical_state", "link_layer", "width", "speed", "rate_gbps":
        assert node["hcas"][0]["ports"][0][field] == plain["hcas"][0]["ports"][0][field]


def test_the_shell_agent_judges_logins(nodes, own):
    node = nodes["other-machine"]
    live, old, computing, editor = node.login("alice"), node.login("carol"), node.login("bob"), node.login(tty=False)
    computing.type("echo go$((1+1)); while :; do :; done")
    computing.wait_for("go2")
    old.age(22 * DAY)
    computing.age(3 * DAY)
    [seen] = own(Fabtop(nodes=nodes)).snapshot("-w", node.name)["nodes"]
    computing.type("\x03")
    logins = {login["pid"]: login for login in seen["sessions"]}
    assert set(logins) == {live.pid, old.pid, computing.pid, editor.pid}
    assert [logins[login.pid]["activity"] for login in (live, old, computing)] == ["active", "stale", "working"]
    assert (logins[old.pid]["user"], logins[old.pid]["tty"]) == (old.user, old.tty)
    assert logins[old.pid]["origin"] == "127.0.0.1"
    assert logins[editor.pid]["tty"] is None


@pytest.mark.parametrize("name", ["plain", "other-machine"])
def test_a_login_with_a_huge_environment_does_not_cut_its_node_off(nodes, own, name):
    login = nodes[name].login("alice")
    login.type("long=$(printf %06000d 7); wide=$(echo $long | tr 0 %)")
    login.type("exec env SSH_CLIENT=$wide SSH_CONNECTION=$wide SLURM_JOB_ID=$long sh -c 'echo go$((1+1)); read a'")
    login.wait_for("go2")
    [seen] = own(Fabtop(nodes=nodes)).snapshot("-w", name)["nodes"]
    login.type("")
    assert seen["reach"] == "ok", seen["reach_detail"]
    assert [session["origin"][:3] for session in seen["sessions"] if session["pid"] == login.pid] == ["%%%"]


@pytest.mark.parametrize("capture", ["128arm", "16em64t", "256ppc", "20em64t"])
def test_both_agents_count_the_same_cpus(nodes, own, real_data, capture):
    fabtop = own(Fabtop(nodes=nodes))
    with tarfile.open(next(real_data.glob(f"nodes/hwloc-{capture}*"))) as archive:
        archive.extractall(fabtop.dir / "capture", (each for each in archive if CPU_FILES.search(each.name)))
    root = next((fabtop.dir / "capture").glob("**/proc/cpuinfo")).parent.parent
    by_shell, by_program = fabtop.snapshot("-w", "other-machine,plain", "--sysroot", root)["nodes"]
    assert by_shell["cpus"] == by_program["cpus"] > 0
    for field in "cpus", "mhz_min", "mhz_max":
        assert [each[field] for each in by_shell["sockets"]] == [each[field] for each in by_program["sockets"]]


@pytest.mark.root
def test_an_ordinary_user(nodes, own):
    config = nodes.write_ssh_config("as_alice", ["User alice"])
    [seen] = own(Fabtop(nodes=nodes)).snapshot("-w", "plain", "-F", config)["nodes"]
    assert (seen["reach"], seen["agent"]["kind"], seen["agent"]["root"]) == ("ok", "binary", False)


def test_an_installed_agent(nodes, own, bin_dir):
    installed = nodes.space.dir / "an agent"
    shutil.copy(bin_dir / "fabtop-agent", installed)
    fabtop = own(Fabtop(nodes=nodes, config=f"agent_path = {installed}\n"))
    [seen] = fabtop.snapshot("-w", "other-machine")["nodes"]
    assert (seen["reach"], seen["agent"]["kind"]) == ("ok", "binary")

    installed.unlink()
    [seen] = fabtop.snapshot("-w", "other-machine")["nodes"]
    assert seen["reach"] == "agent-failed"
    assert "is not installed" in seen["reach_detail"]


@pytest.mark.parametrize("ssh_lines", [[], ["SetEnv BY=openssh"]], ids=["libssh2", "openssh"])
def test_nothing_stays_after_kill_9(nodes, own, ssh_lines):
    watched = [nodes["noisy"], nodes["nowhere"]]
    wait_for(lambda: not any(node.processes("sshd: " + nodes.user) for node in watched), "earlier logins to end")
    before = [set(node.processes()) for node in watched]
    console = own(Fabtop(nodes=nodes)).start("snapshot", "-d", "600", "-w", "noisy,nowhere", "-F",
                                             nodes.write_ssh_config("killed", ssh_lines))
    wait_for(lambda: watched[0].agents() and watched[1].processes("sleep"), "both agents")
    console.send_signal(signal.SIGKILL)
    wait_for(lambda: [set(node.processes()) for node in watched] == before,
             lambda: f"the agents to go: {[node.processes() for node in watched]}")
    folders = [*(node.path(name) for node in watched for name in ("/dev/shm", "/run")), pathlib.Path("/var/tmp")]
    assert [path for folder in folders for path in folder.glob("fabtop-agent.*")] == []


def with_login_script(own, script):
    nodes = own(Nodes(1, cores=1, start=False))
    (nodes["node01"].home() / ".bashrc").write_text(f"{script}\n")
    nodes.start()
    return own(Fabtop(nodes=nodes))


def test_late_lines_from_a_login_script_do_not_cut_the_agent_off(own):
    runner = with_login_script(own, "(while sleep 0.05; do printf 'quota: 97%% used\\nsyncing'; done) &")
    state = runner.snapshot("-n", 8)
    assert state["nodes"][0]["reach"] == "ok" and state["nodes"][0]["cpus"] == 2
    assert [event["message"] for event in state["events"] if event["severity"] != "ok"] == []


def test_a_refusal_on_standard_output_is_quoted(own):
    [node] = with_login_script(own, "echo Closed for maintenance; exit 1").snapshot()["nodes"]
    assert "Closed for maintenance" in node["reach_detail"]
