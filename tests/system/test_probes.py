"""The active probes, from the command line and the console. perftest is a stand-in."""

import contextlib
import os
import pathlib
import re
import shutil
import signal
import subprocess
import time

import pytest

from dialogs import choose, show
from lab import Fabtop, Nodes, usage, wait_for

pytestmark = pytest.mark.namespaces
LAB = dict(hosts=4, fabric=False, nodes=dict(cores=2), slurm=dict(slurmd=False))
STAND_IN = pathlib.Path(__file__).parents[1] / "standins/perftest.py"

LATENCY = """ #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    t_stdev[usec] \
  99% percentile[usec]   99.9% percentile[usec]
 2       1000          1.02           3.50         1.10     \t       1.12        \t0.05   \t\t1.31    \t\t3.50"""
LATENCY_OF_2013 = """ #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]
 2       1000          inf            inf          inf"""
BANDWIDTH = """ #bytes     #iterations    BW peak[MiB/sec]    BW average[MiB/sec]   MsgRate[Mpps]
 65536      5000             23400.00            {:.2f}\t\t     0.372"""
CONFLICT = "Conflicting CPU frequency values detected: 2501.000000 != 1200.000000"


@pytest.fixture
def perftest(lab):
    """perftest(output, errors) puts the stand-in on node01 and node02."""
    server, client = lab.nodes["node01"], lab.nodes["node02"]

    def install(output, errors="", nodes=(server, client)):
        for node in nodes:
            (node.home() / "bin").mkdir()
            (node.home() / ".bashrc").write_text("PATH=~/bin:$PATH\n")
            for name in "ib_write_lat", "ib_write_bw":
                shutil.copy(STAND_IN, node.home() / "bin" / name)
        (client.home() / "node01.address").write_text(server.address)
        (client.home() / "perftest.out").write_text(output)
        (client.home() / "perftest.err").write_text(errors)

    yield install
    for node in server, client:
        shutil.rmtree(node.home() / "bin", ignore_errors=True)


def test_nodes_with_jobs_are_refused_unless_forced(lab, fabtop):
    # It comes first: with no slurmd, Slurm soon stops giving out the nodes.
    lab.slurm.start_job("node04")
    refused = fabtop.run("probe", "jitter", "-w", "node[03-04]", check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "on node04," in refused.stderr and "--force" in refused.stderr
    forced = fabtop.run("probe", "jitter", "-w", "node[03-04]", "--seconds", "0.1", "--force")
    assert re.findall(r"^(\S+) +p50", forced.stdout, re.M) == ["node03", "node04"]


def test_jitter_finds_a_noisy_neighbour(lab, fabtop):
    node, cpu = lab.nodes["node01"], max(os.sched_getaffinity(0))
    node.launch("taskset", "-c", cpu, "sh", "-c", "while :; do :; done # neighbour")
    wait_for(lambda: node.processes("neighbour"), "the neighbour")
    try:
        output = fabtop.run("probe", "jitter", "-w", "node01", "--seconds", "0.6", "--record", "probe.ftr").stdout
    finally:
        node.signal(signal.SIGKILL, "neighbour")
    figures = re.search(r"^node01 +p50 +(\d+) +p90 +(\d+) +p97 +(\d+) +p99 +(\d+) +max +(\d+) µs +OUTLIER: noisy",
                        output)
    assert figures, output
    times = [int(figure) for figure in figures.groups()]
    assert times == sorted(times) and times[0] > 0
    events = [event for event in fabtop.snapshot("--from", "probe.ftr")["events"] if event["type"] == "probe"]
    assert events[0]["node"] == "node01" and "OUTLIER" in events[0]["message"]


def jitter_workers(node):
    """The probe's processes that have started a thread for each CPU."""
    found = []
    for pid in node.programs():
        with contextlib.suppress(OSError):
            found += [pid] if len(os.listdir(f"/proc/{pid}/task")) > len(os.sched_getaffinity(0)) else []
    return found


@pytest.fixture
def undisturbed(own):
    """A node whose logins run before all else on this machine."""
    if subprocess.run(["chrt", "-f", "1", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs real-time priority")
    nodes = own(Nodes(1, cores=1, start=False))
    (nodes["node01"].home() / ".bashrc").write_text("chrt -f -p 1 $$; taskset -cp "
                                                    f"{max(os.sched_getaffinity(0))} $$\n")
    nodes.start()
    return own(Fabtop(nodes=nodes))


def test_jitter_is_quiet_on_an_undisturbed_node(undisturbed):
    # A hypervisor may still take the CPU, and the probe is right to say so.
    wait_for(lambda: "Even on all of the 1" in undisturbed.run("probe", "jitter", "--seconds", "0.2").stdout,
             "a quiet verdict")


def test_jitter_finds_one_long_interruption(lab, fabtop):
    node = lab.nodes["node02"]
    probe = fabtop.start("probe", "jitter", "-w", node.name, "--seconds", "1")
    [pid] = wait_for(lambda: jitter_workers(node), "the probe's threads")
    wait_for(lambda: usage.cpu_seconds([pid]) > 0.02, "the work to begin")
    os.kill(pid, signal.SIGSTOP)
    time.sleep(0.9)  # The length of the interruption is the input.
    os.kill(pid, signal.SIGCONT)
    probe.wait(30)
    assert re.search(r"OUTLIER: noisy.* loses ([5-9]\d|100)% of its time", probe.output())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_probe_leaves_nothing(lab, fabtop, number):
    node = lab.nodes["node03"]
    probe = fabtop.start("probe", "jitter", "-w", node.name, "--seconds", "600")
    wait_for(lambda: jitter_workers(node), "the probe's threads")
    probe.send_signal(number)
    assert probe.wait(30) != 0
    wait_for(lambda: not node.programs(), "the probe to end")


def test_from_the_console(lab, own):
    node = lab.nodes["node03"]
    console = own(lab.fabtop(config="probe_seconds = 600\n")).console("-d", "0.2", "-w", node.name)
    show(console, 3)
    console.wait_for("2501")
    choose(console, "Probe: measure CPU jitter")
    console.wait_for("busy for 600 s")
    console.keys("y")
    console.wait_for(re.compile(r"running for \d+ s"))
    console.keys("n")
    console.wait_for("cancelled")
    wait_for(lambda: len(node.agents()) == 1 and not jitter_workers(node), "the probe to end")


def test_latency(lab, fabtop, perftest):
    perftest(LATENCY)
    output = fabtop.run("probe", "latency", "-w", "node[01-02]").stdout
    assert "1.10 µs typical, 1.02 to 3.50, 99% under 1.31" in output and "200 Gb/s" in output
    server, client = ((lab.nodes[name].home() / "perftest.args").read_text() for name in ("node01", "node02"))
    assert re.fullmatch(r"ib_write_lat -d mlx5_0 -i 1 -p \d+", server)
    assert client == server + " node01"


@pytest.mark.parametrize("mebibytes, percent", [(23250, 98), (11921, 50)])
def test_bandwidth_against_the_link(fabtop, perftest, mebibytes, percent):
    perftest(BANDWIDTH.format(mebibytes))
    output = fabtop.run("probe", "bandwidth", "-w", "node[01-02]").stdout
    assert f"{percent}% of the link's 200 Gb/s" in output
    assert ("That is low" in output) == (percent < 80)


def test_inf_is_explained_from_the_cpus(lab, fabtop, perftest):
    perftest(LATENCY_OF_2013, CONFLICT)
    lab.nodes["node02"].hardware.set_mhz(1200, socket=1)
    done = fabtop.run("probe", "latency", "-w", "node[01-02]", check=False)
    assert done.returncode == 1
    assert "node02 runs socket 0 at 2501 MHz (performance), socket 1 at 1200 MHz" in done.stdout
    assert "node01 runs" not in done.stdout


@pytest.mark.skipif(shutil.which("ib_write_lat") is not None, reason="perftest is installed")
def test_the_server_is_stopped_when_the_client_fails(lab, fabtop, perftest):
    perftest("", nodes=[lab.nodes["node01"]])
    done = fabtop.run("probe", "latency", "-w", "node[01-02]", check=False)
    assert done.returncode == 1 and "package perftest" in done.stdout
    wait_for(lambda: not lab.nodes["node01"].processes("ib_write"), "the server to end")


def test_files(lab, fabtop):
    def tree(name):
        return lab.nodes[name].path("/dev/shm/tree")

    for name in "node01", "node02", "node03":
        (tree(name) / "lib").mkdir(parents=True)
        for path in "same", "lib/mpi.so", "key", "gone", "run.log", "local":
            (tree(name) / path).write_text(name if path in ("run.log", "local") else path)
        os.mkfifo(tree(name) / "pipe")
        (tree(name) / "../link").symlink_to("tree/lib/mpi.so")
    (tree("node02") / "lib/mpi.so").write_text("older")
    (tree("node02") / "gone").unlink()
    (tree("node03") / "key").chmod(0o600)
    (tree("node03") / "extra\033[2J").mkdir()
    (tree("node03") / "extra\033[2J/inside").touch()
    output = fabtop.run("probe", "files", "/dev/shm/tree/", "/absent", "/dev/shm/link", "-w", "node[01-03]",
                        "--skip", "local").stdout
    assert [line for line in output.splitlines() if line.startswith("/")] == [
        "/absent is on none of the nodes.",
        "/dev/shm/link differs on node02, against node[01,03]",
        "/dev/shm/tree/extra?[2J is only on node03",
        "/dev/shm/tree/gone is missing on node02, against node[01,03]",
        "/dev/shm/tree/key has another mode or owner on node03, against node[01-02]",
        "/dev/shm/tree/lib/mpi.so differs on node02, against node[01,03]"]
    assert re.search(r"node01 +8 files, 0 unlike", output)


@pytest.mark.parametrize("arguments, status, cause", [
    (["jiter"], 2, "no probe 'jiter'"), (["files", "etc"], 2, "absolute"), (["jitter", "/etc"], 2, "only the files"),
    (["latency", "-w", "node01"], 1, "at least two"), (["jitter", "--read-only"], 1, "read-only"),
    (["files", *(f"/{number}" for number in range(31))], 1, "at most 30 paths")])
def test_wrong_requests(fabtop, arguments, status, cause):
    done = fabtop.run("probe", *arguments, check=False)
    assert done.returncode == status and cause in done.stderr
