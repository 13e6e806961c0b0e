"""Debian with systemd under QEMU, with fabtop's package installed. It needs no KVM."""

import json
import pathlib
import socket
import subprocess
import time

from lab import LabError, Workspace, servers, users, wait_for
from lab.runner import bin_dir
from lab.workspace import Closing

HERE = pathlib.Path(__file__).resolve().parent
# All three are the guest.
NAMES = "vm1", "vm2", "filer"
AER_DEVICE, BAD_DISK = "0000:02:00.0", "/dev/vdb"
PREPARE = """set -e
dpkg -i /root/fabtop.deb
modprobe e1000e
udevadm settle
ip addr add 192.168.77.1/24 dev eth1
ip link set eth1 up
rdma link add rxe0 type rxe netdev eth1
until grep -q ACTIVE /sys/class/infiniband/rxe0/ports/1/state; do sleep 0.2; done
echo 1 >/sys/devices/system/machinecheck/machinecheck0/check_interval
"""


def image():
    def make(folder):
        subprocess.run([*([] if users.IS_ROOT else ["sudo"]), "sh", HERE / "make_image.sh", folder], check=True)

    return servers.cached(f"vm-{servers.digest((HERE / 'make_image.sh').read_text())}", make)


class Guest(Closing):
    """`ssh_config` reaches it as any of NAMES, as root or as the users ann and bob."""

    def __init__(self):
        folder = image()
        self.space = space = Workspace("vm")
        with space.starting():
            port = space.reserve_port()
            self.ssh_config = space.write("ssh_config", "\n".join([
                "HostName 127.0.0.1", f"Port {port}", "User root", f"IdentityFile {folder}/key", "HostKeyAlias vm",
                f"UserKnownHostsFile {folder}/known_hosts", "StrictHostKeyChecking yes", "ConnectTimeout 20",
                "ServerAliveInterval 20", ""]))
            self._folder, self._port = folder, port
            self._make_disks()
            self._boot()
            space.run(["cpack", "--config", bin_dir().parent / "CPackConfig.cmake", "-G", "DEB", "-B", "."],
                      timeout=300)
            space.run(["cc", "-o", "map_forever", HERE.parent / "tools/tool_map_forever.c"])
            self._wait_for_ssh()
            self.put(next(space.dir.glob("fabtop*.deb")), "/root/fabtop.deb")
            self.put(space.dir / "map_forever", "/usr/local/bin/map_forever")
            self.run(PREPARE)
            self.monitor("savevm ready")
            self.monitor("stop")

    def close(self):
        self.space.close()

    def _make_disks(self):
        self.space.run(["qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", self._folder / "disk", "disk"])
        self.space.write("bad_disk", "\0" * 2**23)
        self.space.write("bad_sector", '[inject-error]\nevent = "read_aio"\nerrno = "5"\nsector = "10001"\n')

    def _boot(self, *options):
        folder, port = self._folder, self._port
        self._qemu = self.space.spawn([
            "qemu-system-x86_64", "-accel", "tcg", "-M", "q35", "-cpu", "Nehalem", "-smp", 2, "-m", 768, "-nodefaults",
            "-display", "none", "-serial", "stdio", "-qmp", "unix:monitor,server,nowait",
            "-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off",
            "-kernel", folder / "kernel", "-initrd", folder / "initrd",
            "-append", "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off tsc=reliable nosoftlockup",
            "-drive", "file=disk,if=virtio,cache=unsafe",
            "-drive", "file=blkdebug:bad_sector:bad_disk,format=raw,if=virtio,readonly=on,rerror=report",
            "-netdev", f"user,id=ssh,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22",
            "-device", "virtio-net-pci,netdev=ssh,romfile=",
            "-device", "pcie-root-port,id=port1,chassis=1", "-device", "pcie-root-port,id=port2,chassis=2",
            "-netdev", "user,id=rdma,restrict=on", "-device", "e1000e,bus=port1,netdev=rdma,romfile=",
            "-device", "virtio-rng-pci,id=aer,bus=port2,aer=on", *options], "qemu")

    def _wait_for_ssh(self):
        wait_for(lambda: self.run("true", check=False).returncode == 0, lambda: self.space.log("qemu"), 300, 0.2)

    def monitor(self, command):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(60)
            connection.connect(str(self.space.dir / "monitor"))
            for request in ({"execute": "qmp_capabilities"},
                            {"execute": "human-monitor-command", "arguments": {"command-line": command}}):
                connection.sendall(json.dumps(request).encode())
            answers = (answer for answer in map(json.loads, connection.makefile()) if {"return", "error"} & set(answer))
            said = str([next(answers), next(answers)][1])
        if "error" in said.lower():
            raise LabError(f"{command}: {said}")

    def restore(self):
        """Goes back to the moment after the install."""
        self._qemu.kill()
        self._qemu.wait()
        self._boot("-loadvm", "ready")
        self._wait_for_ssh()
        self.set_clock()

    def set_clock(self, ahead_seconds=0):
        """The time is sent once the login is through, which takes a second here."""
        with subprocess.Popen(self.ssh_argv("echo; read -r now; date -s @$now"), stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, text=True) as ssh:
            ssh.stdout.readline()
            ssh.communicate(f"{time.time() + ahead_seconds}\n")

    def ssh_argv(self, *command, user="root", options=()):
        return ["ssh", "-F", str(self.ssh_config), "-o", "BatchMode=yes", "-l", user, *options, "vm1", *command]

    def run(self, command, user="root", check=True, **popen):
        return self.space.run(self.ssh_argv(command, user=user), check=check, timeout=180, **popen)

    def put(self, source, target):
        with open(source, "rb") as file:
            self.run(f"cat >{target} && chmod 755 {target}", stdin=file)

    def check(self, options=""):
        return self.run(f"fabtop check {options}", check=False)

    def check_until(self, words, options=""):
        """The first check that says those words."""
        seen = []
        return wait_for(lambda: seen.append(self.check(options)) or words in seen[-1].stdout and seen[-1],
                        lambda: f"{words!r} in {seen[-1].stdout}", 90)
