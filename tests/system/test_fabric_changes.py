"""What a running fabtop makes of a fabric that changes under it, seen through its recording."""

import json
import os
import signal

from lab import Fabric, Fabtop, wait_for


class Watch:
    def __init__(self, own, fabric, config=""):
        self.fabric = fabric
        self.fabtop = own(Fabtop(fabric=fabric, config=config))
        self.path = self.fabtop.dir / "run.ftr"
        self.recorder = self.fabtop.start("record", self.path, "-d", "0.2")
        self.state = None
        self.until(lambda: self.state["topology_verified"], "the first sweep")

    def until(self, condition, what):
        def holds():
            output = self.fabtop.run("snapshot", "--json", "--from", self.path, check=False, bare=True)
            self.state = json.loads(output.stdout) if output.returncode == 0 else None
            return self.state and condition()
        wait_for(holds, lambda: f"{what}; the findings are {self.state and self.state['findings']}")

    def until_findings(self, *expected):
        self.until(lambda: self.findings() == sorted(expected), expected)

    def findings(self):
        return sorted((finding["rule"], finding["severity"]) for finding in self.state["findings"])

    def opened(self):
        return [event["rule"] for event in self.state["events"] if event["type"] == "opened"]

    def port(self, device, number=1):
        key = (self.fabric.device(device).guid_text, number)
        return next((port for port in self.state["ports"] if (port["guid"], port["port"]) == key), None)

    def source(self):
        return next(source for source in self.state["sources"] if source["name"] == "fabric")

    def assert_anonymous(self):
        self.fabtop.run("cut", self.path, "anonymous.ftr", "--anonymize", bare=True)
        text = self.fabtop.run("snapshot", "--json", "--from", "anonymous.ftr", bare=True).stdout
        assert json.loads(text)["events"]
        for device in self.fabric.topology.devices.values():
            assert device.name not in text and device.guid_text not in text

    def helper(self):
        return next(pid for pid in self.fabric.clients().values() if pid != self.fabric.opensm.pid)


def test_a_link_goes_down_comes_back_and_flaps(own):
    fabric = own(Fabric(8))
    watch = Watch(own, fabric, "flap_count = 2\n")
    fabric.unlink("leaf02", 2)
    watch.until_findings(("link-down", "critical"))
    assert watch.state["findings"][0]["node"] == "node06"
    assert watch.port("node06")["state"] == watch.port("leaf02", 2)["state"] == "down"
    assert not watch.port("node06")["answered"]
    fabric.relink("leaf02", 2)
    watch.until_findings(("link-flapping", "warning"))
    fabric.unlink("leaf02", 2)
    watch.until_findings(("link-down", "critical"), ("link-flapping", "critical"))

    watch.recorder.terminate()
    watch.recorder.wait()
    watch.state = watch.fabtop.snapshot()
    assert watch.findings() == [("link-down", "critical"), ("link-flapping", "critical")]


def test_a_dead_switch_is_one_finding(own):
    fabric = own(Fabric(24))
    watch = Watch(own, fabric)
    fabric.unlink("leaf02")
    watch.until_findings(("link-down", "critical"))
    finding = watch.state["findings"][0]
    assert finding["where"] == "leaf02" and finding["nodes"] == [f"node{n}" for n in range(13, 25)]
    assert watch.port("node02")["answered"]
    fabric.relink("leaf02")
    watch.until(lambda: not watch.findings() and all(port["answered"] for port in watch.state["ports"]), "recovery")
    assert watch.opened().count("link-down") == 1 and "link-flapping" not in watch.opened()

    fabric.unlink("leaf02", 19)
    watch.until_findings(("link-down", "warning"))
    assert watch.state["findings"][0]["possibly_affected"] == finding["nodes"]
    watch.assert_anonymous()


def test_a_silent_switch_is_one_finding(own):
    fabric = own(Fabric(24))
    watch = Watch(own, fabric, "[rule link-errors]\nenabled = no\n")
    fabric.drop_mads("leaf02", 100)
    watch.until_findings(("port-silent", "critical"))
    assert len(watch.state["findings"][0]["nodes"]) == 12
    fabric.drop_mads("leaf02", 0)
    watch.until(lambda: not watch.findings() and all(port["answered"] for port in watch.state["ports"]), "recovery")


def test_recabling_new_devices_and_swapped_lids(own):
    fabric = own(Fabric(8))
    fabric.set_counter("node02", 1, "SymbolErrorCounter", 9)
    fabric.unlink("leaf02", 4)
    watch = Watch(own, fabric, "[rule link-flapping]\nenabled = no\n")
    assert not watch.port("node08")
    fabric.relink("leaf02", 4)
    watch.until(lambda: watch.port("node08") and watch.port("node08")["answered"], "the new host")

    fabric.command('Unlink "leaf02"[1]', 'Unlink "leaf02"[2]', 'Link "leaf02"[1] "node06"[1]',
                   'Link "leaf02"[2] "node05"[1]')
    watch.until(lambda: watch.port("leaf02", 1)["peer"]["name"] == "node06 mlx5_0" and
                watch.port("node05")["peer"]["port"] == 2 and not watch.findings(), "the swapped cables")

    lids = fabric.lid("node02"), fabric.lid("node03")
    fabric.command(f'Baselid "node02"[1] {lids[1]}', f'Baselid "node03"[1] {lids[0]}')
    fabric.opensm.send_signal(signal.SIGHUP)
    watch.until(lambda: all(watch.port(host)["lid"] == fabric.lid(host) and watch.port(host)["answered"]
                            for host in ("node02", "node03")), "the new LIDs")
    assert [watch.port(host)["history"]["symbol_errors_hour"] for host in ("node02", "node03")] == [0, 0]
    assert any("recabled" in event["message"] for event in watch.state["events"])
    watch.assert_anonymous()


def test_subnet_managers(own):
    fabric = own(Fabric(4))
    watch = Watch(own, fabric)
    fabric.stop_opensm()
    fabric.unlink("leaf02", 2)
    fabric.relink("leaf02", 2)
    watch.until(lambda: ("subnet-manager", "critical") in watch.findings() and
                watch.port("node04")["state"] == "init", "no master")
    assert watch.state["subnet_manager"]["name"] is None
    fabric.start_opensm("node03")
    watch.until(lambda: any("failover" in finding["message"] for finding in watch.state["findings"]), "a failover")
    assert watch.state["subnet_manager"]["name"] == "node03 mlx5_0"
    watch.assert_anonymous()


def test_a_helper_that_dies_or_hangs_is_restarted(own):
    fabric = own(Fabric(4))
    watch = Watch(own, fabric, "helper_timeout = 3\n")
    first = watch.helper()
    os.kill(first, signal.SIGKILL)
    watch.until(lambda: any("has ended" in event["message"] for event in watch.state["events"]) and
                watch.source()["status"] == "ok", "the restart")
    wait_for(lambda: first not in fabric.clients().values(), "ibsim to drop the first helper")

    os.kill(watch.helper(), signal.SIGSTOP)
    watch.until(lambda: watch.source()["status"] == "degraded", "old data to be marked")
    assert not any(port["answered"] or port["tx_bytes_per_second"] is not None for port in watch.state["ports"])
    watch.until(lambda: watch.source()["status"] == "ok" and watch.port("node03")["state"] == "active", "recovery")
    assert not watch.opened()
