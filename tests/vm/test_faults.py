"""Faults injected into a real kernel, judged by the installed package."""

import re
import subprocess

import dialogs
from guest import AER_DEVICE, BAD_DISK
from lab import wait_for
from machine import unchecked, verdicts

DEAD_FILER = """set -e
mkdir -p /srv/x /scratch; echo data >/srv/x/input
echo '/srv/x *(rw,no_root_squash,no_subtree_check,fsid=1)' >/etc/exports
systemctl start nfs-server
mount -t nfs -o vers=3,nolock,noac,timeo=20,retrans=1 filer:/srv/x /scratch
"""
CUT = """nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }
              add rule ip t c tcp dport 2049 drop'"""


def log_in(guest, user, command=""):
    """Returns the ssh client, and the login's terminal."""
    client = guest.space.spawn(guest.ssh_argv(user=user, options=["-tt"]), f"login-{user}", stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE, text=True)
    print(f"{command}\necho on $(tty).", file=client.stdin, flush=True)
    return client, next(match[1] for line in client.stdout if (match := re.search(r"on /dev/(pts/\d+)\.", line)))


def open_kill_dialog(console, tty):
    dialogs.show(console, 5)
    console.wait_for(tty, 60)
    console.keys("Home", "K")
    return console.wait_for("y Do it")


def test_a_healthy_machine_is_ok_and_says_what_it_could_not_check(guest, fabtop):
    done = guest.check()
    assert done.returncode == 0 and "memory-errors" in done.stdout.splitlines()[0], done.stdout
    assert "the kernel log needs root" in guest.run("fabtop check", user="ann", check=False).stdout
    state = fabtop.snapshot(*fabtop.guest)
    assert verdicts(state) == [] and not {"kernel-fault", "mount", "roce-errors"} & set(unchecked(state["nodes"][0]))
    guest.set_clock(ahead_seconds=400)
    assert verdicts(fabtop.snapshot(*fabtop.guest)) == [("clock-skew", "critical")]


def test_pcie_errors(guest):
    guest.run(f"setpci -s {AER_DEVICE} COMMAND=100:100")
    guest.monitor("pcie_aer_inject_error aer POISON_TLP")
    assert guest.check_until(f"pcie: vm1: {AER_DEVICE} had an uncorrected PCIe error").returncode == 1
    guest.monitor("pcie_aer_inject_error aer MALF_TLP")
    assert guest.check_until("had a fatal PCIe error").returncode == 2
    guest.check("--repaired")
    assert guest.check().returncode == 0


def test_a_corrected_machine_check_is_a_watch(guest):
    guest.monitor("mce 0 8 0x9c00004000010090 0 0x12345000 0x86")
    assert guest.check_until("a corrected machine check").returncode == 0


def test_a_kill_at_a_jobs_own_limit_is_an_event_and_the_nodes_a_warning(guest, fabtop):
    guest.run("mkdir /sys/fs/cgroup/job_77; cd /sys/fs/cgroup/job_77; echo 20M >memory.max;"
              "sh -c 'echo $$ >cgroup.procs; exec tail /dev/zero'", check=False)
    state = fabtop.snapshot(*fabtop.guest)
    assert verdicts(state) == []
    assert [event["job"] for event in state["events"] if "memory limit" in event["message"]] == ["77"]
    guest.run("choom -n 1000 tail /dev/zero", check=False)
    assert guest.check_until("the node ran out of memory").returncode == 1


def test_disk_errors_and_forged_lines(guest):
    guest.run("echo '<2>NVRM: Xid (PCI:0000:91:00): 79, GPU has fallen off the bus.' >/dev/kmsg;"
              "cp /bin/tail '/tmp/EDAC MC0: 1 UE '; systemd-run --wait -p MemoryMax=20M /tmp/EDAC* /dev/zero",
              check=False)
    assert guest.check().returncode == 0
    guest.run(f"dd if={BAD_DISK} of=/dev/null bs=1M", check=False)
    assert guest.check_until("vdb gave I/O errors").returncode == 1
    guest.run("echo lab >/sys/fs/ext4/vda/trigger_fs_error")
    assert guest.check_until("read-only").returncode == 2


def test_a_process_stuck_on_dead_nfs_hangs_nothing_else(guest, fabtop):
    guest.run(DEAD_FILER)
    client, tty = log_in(guest, "ann", "map_forever /scratch/input &")
    guest.run(f"{CUT}; until grep -qs '(map_forever) D' /proc/*/stat; do sleep 0.2; done")
    fabtop.config.write_text("mount_slow_after = 1\nmount_hung_after = 3\n")
    for _ in range(3):
        state = fabtop.snapshot(*fabtop.guest)
        assert verdicts(state) == [("mount", "critical")] and state["findings"][0]["message"] == "/scratch is hung"
        assert [session["tty"] for session in state["nodes"][0]["sessions"]] == [tty]
    assert guest.check_until("/scratch is hung", "--timeout 8").returncode == 2
    # ps and pgrep would hang on that process.
    left = "grep -hs '(fabtop' /proc/[0-9]*/stat"
    wait_for(lambda: len(guest.run(left, check=False).stdout.splitlines()) <= 2, lambda: guest.run(left).stdout)

    console = fabtop.console(*fabtop.guest, "-d", 0.5, columns=160)
    console.wait_for("/scratch is hung", 60)
    open_kill_dialog(console, tty)
    dialogs.confirm(console)
    client.wait(30)
    guest.run("nft flush ruleset")
    dialogs.show(console, 1)
    console.wait_until_gone("/scratch is", 120)


def test_a_soft_roce_link_that_goes_down(guest):
    assert guest.check().returncode == 0
    guest.run("ip link set eth1 down")
    done = guest.check_until("link-down")
    assert done.returncode == 2 and "rxe0" in done.stdout


def test_the_real_perftest(guest, fabtop):
    """Emulation is slow, so a wrapper shortens each run."""
    for name in "ib_write_lat", "ib_write_bw":
        guest.run(f"cat >/usr/local/bin/{name}; chmod 755 /usr/local/bin/{name}",
                  input=f'#!/bin/sh\nexec /usr/bin/{name} -n 20 "$@"\n')
    for probe, unit in ("latency", "µs"), ("bandwidth", "b/s"):
        said = fabtop.run("probe", probe, "-F", guest.ssh_config, "-w", "vm1,vm2", timeout=180).stdout
        assert re.search(rf"\d \w?{unit}", said), said


def test_the_dialog_knows_what_logind_will_kill(guest, fabtop):
    for kills in "no", "yes":
        guest.run(f"echo KillUserProcesses={kills} >>/etc/systemd/logind.conf; systemctl restart systemd-logind")
        client, tty = log_in(guest, "bob", "tmux new -d 'sleep 1000'")
        console = fabtop.console(*fabtop.guest, "-d", 0.5, columns=160)
        console.wait_for("Sessions")
        assert ("KillUserProcesses" in open_kill_dialog(console, tty)) == (kills == "yes")
        dialogs.confirm(console)
        client.wait(30)
        console.close()
        if kills == "no":
            guest.run("tmux kill-server", user="bob")
    wait_for(lambda: guest.run("pgrep -u bob tmux", check=False).returncode == 1, "logind to end tmux")
