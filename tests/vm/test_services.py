"""The package's services under systemd."""

import json

import pytest

from lab import wait_for

CONFIG = """no_fabric = yes
scheduler = none
delay = 1
viewer_group = bob
[alert file]
command = tee -a /var/lib/fabtop/told
format = text
after = 0
[check fan]
file = /run/fan
equals = turns
"""


def main_pid(guest, unit):
    return guest.run(f"systemctl show --value -p MainPID {unit}").stdout.strip()


def test_the_hardened_server_sees_acts_and_alerts(guest):
    guest.run("cat >/etc/fabtop.conf; echo stuck >/run/fan; systemctl start fabtop", input=CONFIG)
    guest.run("until test -S /run/fabtop/socket; do sleep 0.2; done")
    state = json.loads(guest.run("fabtop snapshot --json --server /run/fabtop/socket", user="bob").stdout)
    [node] = state["nodes"]
    assert [client["access"] for client in state["clients"]] in ([], ["viewer"])
    assert node["hcas"] and node["mounts"] and "kernel-fault" not in [row["rule"] for row in node["unchecked"]]
    assert "admin_group" in guest.run(f"fabtop do silence {node['name']} --yes", user="bob", check=False).stderr
    assert "refuses" in guest.run("fabtop snapshot --server /run/fabtop/socket", user="ann", check=False).stderr
    wait_for(lambda: "check fan failed" in guest.run("cat /var/lib/fabtop/told", check=False).stdout, timeout=90)

    # A root shell that ann has logged in for, as under sudo, whose word about itself must not count.
    guest.run("install -m 4755 /usr/bin/setpriv /usr/local/bin/become")
    guest.run(f"become --reuid 0 env SUDO_USER=bob fabtop do silence {node['name']} --yes", user="ann")
    record = json.loads(guest.run("head -n 1 /var/lib/fabtop/audit.log").stdout)
    assert (record["action"], record["operator"], record["peer"]) == ("silence", "ann", "root")


@pytest.mark.parametrize("unit", ["fabtop", "fabtop-record"])
def test_an_upgrade_restarts_a_service_and_a_removal_stops_it(guest, unit):
    guest.run(f"cat >/etc/fabtop.conf; systemctl start {unit}", input=CONFIG)
    guest.run("until fabtop snapshot --from /var/lib/fabtop/recordings; do sleep 0.2; done")
    before = main_pid(guest, unit)
    guest.run("dpkg -i /root/fabtop.deb")
    after = main_pid(guest, unit)
    assert after not in (before, "0")
    wait_for(lambda: guest.run(f"readlink /proc/{after}/exe").stdout == "/usr/bin/fabtop\n")
    guest.run("dpkg -r fabtop")
    assert guest.run(f"test -e /proc/{after}", check=False).returncode == 1
