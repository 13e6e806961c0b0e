"""`fabtop export` and `record --textfile`, read by the real promtool, node_exporter and Prometheus."""

import json
import re
import signal
import urllib.parse
import urllib.request

import pytest

from lab import DAY, Lab, servers, wait_for
from lab.metrics import Metrics
from lab.workspace import HERE, accepts
from standins import PbsStandIn

SOURCE = HERE.parent.parent
ALERTS = SOURCE / "packaging/fabtop-alerts.yml"


def monitoring(name):
    return servers.program(name, "monitoring")


@pytest.fixture(scope="module")
def lab():
    with Lab(4, login_nodes=["login1"]) as cluster:
        cluster.fabric.set_counter("leaf02", 1, "SymbolErrorCounter", 7)
        cluster.fabric.set_counter("leaf02", 2, "LinkDownedCounter", 255)
        cluster.fabric.set_counter("node03", 1, "PortXmitData", 10**12)
        cluster.fabric.set_counter("leaf02", 1, "PortRcvData", 10**12)
        cluster.nodes["node02"].hardware.set_mhz(1200, socket=1)
        cluster.nodes["node04"].break_key()
        cluster.slurm.drain("node03", "test")
        cluster.old_login = cluster.nodes["login1"].login("carol", idle_seconds=22 * DAY)
        yield cluster


@pytest.fixture(scope="module")
def exported(lab):
    fabtop = lab.fabtop()
    names = fabtop.space.write("names", f'{lab.fabric.device("leaf01").guid_text} "back\\slash é"\n')
    return fabtop.run("export", "-d", 0.2, "--node-name-map", names).stdout


def test_promtool_accepts_it_without_a_remark(exported, offline):
    done = offline.space.run([monitoring("promtool"), "check", "metrics"], input=exported)
    assert done.stdout + done.stderr == ""
    series = [line.rpartition(" ")[0] for line in exported.splitlines() if not line.startswith("#")]
    assert len(series) == len(set(series))


def test_ports(lab, exported):
    metrics = Metrics(exported)
    port = dict(guid=lab.fabric.device("leaf02").guid_text, port=1)
    assert metrics.values("port_up") == [1] * 16
    assert metrics.value("port_errors_total", counter="SymbolErrorCounter", device="leaf02", **port) == 7
    assert metrics.value("port_receive_bytes_total", **port) == pytest.approx(4e12, abs=1e7)
    assert metrics.value("port_info", peer_device="node03 mlx5_0", width="4x", speed="HDR", **port) == 1
    assert [labels["counter"] for labels, _ in metrics.series("port_errors_saturated")] == ["LinkDownedCounter"]
    assert metrics.values("port_up", device="back\\slash é") == [1] * 4


def test_nodes_logins_and_findings(lab, exported):
    metrics = Metrics(exported)
    assert metrics.values("socket_frequency_mean_hertz", node="node02") == [2501e6, 1200e6]
    assert metrics.value("node_scheduler_state", node="node03", state="drained") == 1
    assert metrics.value("logins", node="login1", activity="stale") >= 1
    assert metrics.value("login_idle_seconds", node="login1", pid=lab.old_login.pid) // DAY == 22
    assert metrics.value("finding_open", rule="node-unreachable", node="node04", severity="critical") == 1
    assert metrics.value("findings", severity="critical") == len(metrics.series("finding_open", severity="critical"))


def test_what_is_unknown_has_no_series(exported):
    metrics = Metrics(exported)
    assert (metrics.value("node_up", node="node04"), metrics.value("node_reach", node="node04", reach="auth")) == (0, 1)
    assert metrics.series("logins", node="node04") == metrics.series("socket_cpus", node="node04") == []


def test_every_metric_is_documented():
    tables = "".join(path.read_text() for path in (SOURCE / "backend").rglob("*.def"))
    names = re.findall(r'(?:METRIC\(|\.metric = )"(\w+)"', tables)
    documented = re.findall(r"`fabtop_(\w+)`", (SOURCE / "docs/prometheus.md").read_text())
    assert set(names) == set(documented)
    assert set(re.findall(r"fabtop_(\w+)", ALERTS.read_text())) <= set(names)


def test_the_textfile_holds_the_last_recorded_sample(fabtop):
    fabtop.run("record", "run.ftr", "-d", 0.1, "-n", 3, "--textfile", "fabtop.prom")
    kept = Metrics((fabtop.dir / "fabtop.prom").read_text())
    replayed = Metrics(fabtop.run("export", "--from", "run.ftr").stdout)
    del kept.lines["source_up"], replayed.lines["source_up"]
    assert kept.lines == replayed.lines
    assert (fabtop.dir / "fabtop.prom").stat().st_mode & 0o777 == 0o644
    assert [path.name for path in fabtop.dir.glob("*prom*")] == ["fabtop.prom"]


@pytest.mark.parametrize("path, cause", [("no/such.prom", "cannot write in no"), (".", "not a regular file"),
                                         ("./run.ftr", "that is the recording")])
def test_a_wrong_textfile_is_refused(offline, path, cause):
    done = offline.run("record", "run.ftr", "-n", 1, "--textfile", path, check=False)
    assert done.returncode != 0 and cause in done.stderr


def test_the_textfile_is_not_replaced_until_the_sources_have_answered(offline):
    """Else each restart would end every alert, and then begin it again."""
    PbsStandIn(offline, "torque", {"n1": {"state": "free"}}, queues={"work": {"queue_type": "Execution"}})
    qstat = offline.dir / "pbs/qstat"
    qstat.write_text(qstat.read_text().replace("exec", "until [ -e answer ]; do sleep 0.05; done; exec"))
    textfile = offline.space.write("f.prom", "earlier")
    offline.start("record", "run.ftr", "-d", 0.05, "--scheduler", "torque", "--textfile", textfile)
    times = set()

    def three_samples():
        recorded = offline.run("export", "--from", "run.ftr", check=False).stdout
        times.update(re.findall("^fabtop_sample.*", recorded, re.M))
        return len(times) >= 3

    wait_for(three_samples)
    assert textfile.read_text() == "earlier"
    (offline.dir / "answer").touch()
    wait_for(lambda: 'rule="queue-limit"' in textfile.read_text())


def test_the_textfile_is_always_whole_and_outlives_its_folder(fabtop):
    folder = fabtop.dir / "metrics"
    folder.mkdir()
    recorder = fabtop.start("record", "run.ftr", "-d", 0.05, "--no-nodes", "--textfile", folder / "f.prom")
    wait_for(lambda: (folder / "f.prom").exists() and "port_up" in (folder / "f.prom").read_text(), recorder.output)
    seen = set()

    def read_whole():
        metrics = Metrics((folder / "f.prom").read_text())
        assert len(metrics.values("port_up")) == 16
        seen.add(metrics.value("sample_timestamp_seconds"))
        return len(seen) >= 10

    wait_for(read_whole, interval=0)
    folder.rename(fabtop.dir / "moved")
    wait_for(lambda: 'source_up{source="textfile"} 0' in fabtop.run("export", "--from", "run.ftr").stdout)
    folder.mkdir()
    wait_for((folder / "f.prom").exists)
    recorder.send_signal(signal.SIGTERM)
    assert recorder.wait() == 0, recorder.output()


def test_prometheus_scrapes_it_through_node_exporter_and_alerts(fabtop):
    space = fabtop.space
    exporter_port, port = space.reserve_port(), space.reserve_port()
    fabtop.start("record", "run.ftr", "-d", 0.2, "--textfile", space.dir / "fabtop.prom")
    space.spawn([monitoring("prometheus-node-exporter"), f"--web.listen-address=127.0.0.1:{exporter_port}",
                 "--collector.disable-defaults", "--collector.textfile",
                 f"--collector.textfile.directory={space.dir}"], "exporter")
    config = space.write("prometheus.yml", json.dumps({
        "global": {"scrape_interval": "500ms", "evaluation_interval": "200ms"}, "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [f"127.0.0.1:{exporter_port}"]}]}]}))
    space.spawn([monitoring("prometheus"), f"--config.file={config}", f"--storage.tsdb.path={space.dir}/tsdb",
                 f"--web.listen-address=127.0.0.1:{port}"], "prometheus")
    wait_for(lambda: "Server is ready" in space.log("prometheus") and accepts("127.0.0.1", port),
             lambda: space.log("prometheus"), 60)

    def query(expression):
        url = f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            return [series["value"][1] for series in json.load(reply)["data"]["result"]]

    wait_for(lambda: query('ALERTS{alertname="FabtopCritical",rule="node-unreachable",node="node04"}'),
             lambda: space.log("exporter"), 60)
    assert query('fabtop_port_errors_total{device="leaf02",port="1",counter="SymbolErrorCounter"}') == ["7"]
    assert query("node_textfile_scrape_error") == ["0"]


def test_the_example_alerts(offline):
    def alert(name, time, *labels):
        expected = [{"exp_labels": each, "exp_annotations": {"summary": summary}} for each, summary in labels]
        return {"alertname": name, "eval_time": time, "exp_alerts": expected}

    finding = 'fabtop_finding_open{id="%d",rule="symbol-errors",where="%s",severity="critical",acknowledged="%s"}'
    # The finding has another id after the recorder's restart, and its alert must go on.
    series = {finding % (1, "leaf02/4", "false"): "1x4 stale", finding % (7, "leaf02/4", "false"): "_x5 1x25",
              finding % (2, "leaf02/5", "true"): "1x30",
              "fabtop_sample_timestamp_seconds": "0+60x10 600x20"}
    labels = {"rule": "symbol-errors", "where": "leaf02/4", "severity": "critical", "acknowledged": "false"}
    stopped = "fabtop has taken no sample for five minutes, so its other metrics are out of date"
    cases = offline.space.write("cases.yml", json.dumps({"rule_files": [str(ALERTS)], "tests": [{
        "interval": "1m", "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "alert_rule_test": [alert("FabtopCritical", "5m", (labels, "symbol-errors on leaf02/4")),
                            alert("FabtopWarning", "20m"), alert("FabtopRecorderStopped", "12m"),
                            alert("FabtopRecorderStopped", "25m", ({"severity": "warning"}, stopped))]}]}))
    assert "SUCCESS" in offline.space.run([monitoring("promtool"), "test", "rules", cases]).stdout
