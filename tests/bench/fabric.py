"""Sweeps and start-up on a simulated fabric, beside ibqueryerrors."""

import pathlib
import re
import statistics
import time

from lab import Fabric, Fabtop, LabError, usage, wait_for
from lab.metrics import Metrics
from standins.crowd import play_slurm

from .common import LATENCY_US, Row, duration, last_samples, timed

WARM_UP_SAMPLES = 3


def ibqueryerrors_seconds(fabric, sizes, *options):
    def run():
        output = fabric.space.run(["ibqueryerrors", "--skip-sl", *options], fabric.env(), False, 600).stdout
        checked = re.search(r"(\d+) ports checked", output)
        if not checked or int(checked[1]) < len(fabric.topology.ends()):
            raise LabError(f"ibqueryerrors did not check every port:\n{output[-500:]}")

    return statistics.median(timed(run) for _ in range(sizes.repeats))


def sweep_cost(fabric, sizes, before_samples, fault=None, config=""):
    """The medians of seconds and MADs, and the fewest ports that answered, in the last sweeps of a run."""
    count = 2 * sizes.repeats + 1
    with Fabtop(fabric, config=config) as fabtop:
        recorder = fabtop.start("record", "run.ftr", "-d", 0.2 if sizes.small else 1, "-n", before_samples + count)
        if fault:
            fault(fabtop)
        if recorder.wait() != 0:
            raise LabError(recorder.output())
        samples = [(sample.value("sweep_duration_seconds"), sample.value("sweep_mads"),
                    sum(sample.values("port_answered"))) for sample in last_samples(fabtop, "run.ftr", count)]
    seconds, mads, answered = zip(*samples)
    return statistics.median(seconds), statistics.median(mads), min(answered)


def ibsim_seconds_a_mad(fabric, sizes):
    """Its CPU time while fabtop sweeps without a pause, over the MADs that it answered."""
    with Fabtop(fabric) as fabtop:
        fabtop.start("record", "run.ftr", "-d", 0.05)
        wait_for(lambda: answered_so_far(fabtop) == len(fabric.topology.ends()), "the first sweep", 300)

        def costs():
            received = re.search(r"syscr: (\d+)", pathlib.Path(f"/proc/{fabric.ibsim.pid}/io").read_text())
            return usage.own_cpu_seconds(fabric.ibsim.pid), int(received[1])
        before = costs()
        time.sleep(sizes.repeats)
        seconds, mads = (now - then for now, then in zip(costs(), before))
    return seconds / mads


def calibration(fabric, sizes, delayed_seconds):
    """Waking a sleeping process takes time too, so a program that waits for each MAD sees more than was set."""
    fabric.latency_us = None
    plain_seconds = ibqueryerrors_seconds(fabric, sizes, "--load-cache", "cache", "--counters")
    fabric.latency_us = LATENCY_US
    mads = len(fabric.topology.ends()) + len(fabric.topology.devices)
    return Row(f"Latency added to each MAD, set to {LATENCY_US} µs", "",
               f"ibqueryerrors saw {1e6 * (delayed_seconds - plain_seconds) / mads:.0f} µs")


def sweep(sizes):
    """one sweep of a busy fabric, of an idle one, and with a dead leaf switch, beside ibqueryerrors"""
    with Fabric(sizes.hosts, latency_us=LATENCY_US) as fabric:
        ports = len(fabric.topology.ends())
        fabric.run("ibnetdiscover", "--cache", "cache")
        idle, idle_mads, _ = sweep_cost(fabric, sizes, WARM_UP_SAMPLES)
        fabric.make_busy()
        peer = ibqueryerrors_seconds(fabric, sizes, "--load-cache", "cache", "--counters")
        healthy, mads, answered = sweep_cost(fabric, sizes, WARM_UP_SAMPLES)
        yield Row(f"One sweep of {sizes.hosts:,} hosts ({ports:,} ports), half of them busy",
                  f"{duration(healthy)}, {mads:,.0f} MADs, {answered:,.0f} ports answered",
                  f"ibqueryerrors, cached: {duration(peer)}", f"15 times faster; is {peer / healthy:.1f}",
                  peer >= 15 * healthy and answered == ports)
        floor = mads * ibsim_seconds_a_mad(fabric, sizes)
        yield Row("The same beside the simulator", duration(healthy), f"ibsim's CPU time for them: {duration(floor)}",
                  f"at most 1.3 times; is {healthy / floor:.2f}", healthy <= 1.3 * floor)
        both, both_mads, _ = sweep_cost(fabric, sizes, WARM_UP_SAMPLES, config="sweep_economy = never\n")
        yield Row("The same with traffic read at both ends of each link", f"{duration(both)}, {both_mads:,.0f} MADs",
                  "", f"none; is {peer / both:.1f} times faster")
        yield Row("The best case: no counter moves", f"{duration(idle)}, {idle_mads:,.0f} MADs", "",
                  f"none; is {peer / idle:.1f} times faster")
        yield calibration(fabric, sizes, peer)

        def kill_leaf(fabtop):
            wait_for(lambda: answered_so_far(fabtop) == ports, "the first sweep", 300)
            fabric.drop_mads(fabric.peer(fabric.topology.hcas()[-1])[0], 100)

        dead, _, answered = sweep_cost(fabric, sizes, 15, kill_leaf)
        yield Row("A busy sweep with one leaf dead, and full timeouts",
                  f"{duration(dead)}, {answered:,.0f} ports answered", f"the healthy sweep: {duration(healthy)}",
                  f"at most 1.2 times as long; is {dead / healthy:.2f}", dead <= 1.2 * healthy and answered < ports)


def answered_so_far(fabtop):
    return sum(Metrics(fabtop.run("export", "--from", "run.ftr", check=False).stdout).values("port_answered"))


def seconds_to_ports_view(fabtop, ports):
    """Until the header counts every port and gives the time of a finished sweep."""
    full = re.compile(rf"\b({ports:,}|{ports}) ports\b.*\n.*Sweep \d")
    began = time.monotonic()
    console = fabtop.console(columns=200, rows=50)
    console.keys("2")
    wait_for(lambda: full.search(console.screen()), lambda: f"every port on:\n{console.screen()}", 300)
    seconds = time.monotonic() - began
    console.keys("q")
    console.wait_for_exit()
    return seconds


def start(sizes):
    """from the start to a full Ports view, fresh and from a cached topology"""
    with Fabric(sizes.hosts, latency_us=LATENCY_US) as fabric:
        peer = ibqueryerrors_seconds(fabric, sizes)
        runs = []
        for _ in range(sizes.repeats):
            with Fabtop(fabric) as fabtop:
                runs.append([seconds_to_ports_view(fabtop, len(fabric.topology.ends())) for _ in ("fresh", "cached")])
    fresh, cached = map(statistics.median, zip(*runs))
    yield Row("Start to the first full Ports view", duration(fresh), f"ibqueryerrors: {duration(peer)}",
              f"no slower; is {peer / fresh:.1f} times as fast", fresh <= peer)
    yield Row("The same from a cached topology", duration(cached), f"ibqueryerrors: {duration(peer)}",
              f"3 times faster; is {peer / cached:.1f}", 3 * cached <= peer)


def routes(sizes):
    """every route of a job that is spread over the fabric, from nothing, while sweeps go on"""
    count, runs = min(512, sizes.hosts // 2), []
    with Fabric(sizes.hosts, latency_us=LATENCY_US) as fabric:
        fabric.make_busy()
        for _ in range(sizes.repeats):
            with Fabtop(fabric) as fabtop:
                play_slurm(fabtop, sizes.hosts, 1, count)
                console = fabtop.console("--scheduler", "slurm", "--view", "jobs", "--record", "run.ftr", "-d", 0.5,
                                         columns=200, rows=500)
                console.wait_for(re.compile(r"Sweep \d.*run-1", re.S), timeout=300)
                wait_for(lambda: answered_so_far(fabtop), "the first sweep")
                first = fabtop.snapshot("--from", "run.ftr", "--view", "jobs")["sample"]
                wait_for(lambda: fabtop.snapshot("--from", "run.ftr", "--view", "jobs")["sample"] >= first + 6)
                quiet = statistics.median(sample.value("sweep_duration_seconds")
                                          for sample in last_samples(fabtop, "run.ftr", 3))
                console.keys("Enter")
                seconds = timed(lambda: console.wait_for("on its static routes"))
                runs.append((seconds, quiet, max(sample.value("sweep_duration_seconds")
                                                 for sample in last_samples(fabtop, "run.ftr", 3))))
    seconds, quiet, meanwhile = map(statistics.median, zip(*runs))
    yield Row(f"The routes of a job on {count} of {sizes.hosts:,} hosts, until its page shows them", duration(seconds),
              "", "under 2 s", seconds < 2)
    yield Row("The slowest sweep meanwhile", duration(meanwhile), f"before: {duration(quiet)}",
              f"none; is {meanwhile / quiet:.2f} times")
