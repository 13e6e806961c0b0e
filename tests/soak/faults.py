"""The faults of a soak. Each is a generator that yields (what, condition) wherever fabtop must show something.

A condition is a function of one sample's Metrics. A third item limits the seconds that fabtop may take.
"""

import contextlib
import math
import os
import random
import signal
import socket
import time

from lab import LabError, servers, usage

from .checks import FRESH_SECONDS


def lasting(seconds):
    end = time.time() + seconds
    return "time to pass", lambda sample: sample.value("sample_timestamp_seconds") > end


def signal_all(pids, number):
    if not pids:
        raise LabError("the fault found no process to signal")
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def fabric_is_whole(rig):
    ports = len(rig.fabric.topology.ends())
    return "every port to be active and fresh", lambda sample: (
        sample.value("source_up", source="fabric") == 1 and sum(sample.values("port_up")) == ports
        and len(sample.values("port_errors_total", counter="SymbolErrorCounter")) == ports
        and not any(sample.series("finding_open", rule=rule) for rule in ("link-down", "port-silent")))


def fabric_is_out_of_date():
    return "the switches' counters to be out of date", lambda sample: (
        sample.value("source_up", source="fabric") == 0 and not sample.series("port_errors_total", device="leaf01")
    ), FRESH_SECONDS


def helpers_are_replaced(rig, old):
    return "new helpers", lambda _: len(set(rig.helpers()) - set(old)) == len(rig.pids)


def kill_the_helpers(rig):
    yield fabric_is_whole(rig)
    old = rig.helpers()
    signal_all(old, signal.SIGKILL)
    yield helpers_are_replaced(rig, old)
    yield fabric_is_whole(rig)


def stop_the_helpers(rig):
    yield fabric_is_whole(rig)
    old = rig.helpers()
    signal_all(old, signal.SIGSTOP)
    yield fabric_is_out_of_date()
    yield helpers_are_replaced(rig, old)
    yield "the stopped helpers to be ended", lambda _: not any(map(usage.program, old))
    yield fabric_is_whole(rig)


def stop_ibsim(rig):
    yield fabric_is_whole(rig)
    rig.fabric.ibsim.send_signal(signal.SIGSTOP)
    yield fabric_is_out_of_date()
    rig.fabric.ibsim.send_signal(signal.SIGCONT)
    yield fabric_is_whole(rig)


def kill_ibsim(rig):
    yield fabric_is_whole(rig)
    rig.fabric.stop_opensm()
    rig.fabric.ibsim.kill()
    yield fabric_is_out_of_date()
    rig.fabric.start_simulator()
    rig.mark_ports()
    rig.fabric.opensm = rig.fabric.start_opensm()
    yield fabric_is_whole(rig)


def manager_is_missed(missed):
    return (f"the subnet manager's finding to {'open' if missed else 'close'}",
            lambda sample: missed == any(labels["severity"] == "critical" or labels["severity"] == "warning"
                                         for labels, _ in sample.series("finding_open", rule="subnet-manager")))


def kill_opensm(rig):
    yield fabric_is_whole(rig)
    rig.fabric.stop_opensm()
    yield manager_is_missed(True)
    rig.fabric.opensm = rig.fabric.start_opensm()
    yield manager_is_missed(False)


def stop_opensm(rig):
    rig.fabric.opensm.send_signal(signal.SIGSTOP)
    yield lasting(3)
    rig.fabric.opensm.send_signal(signal.SIGCONT)
    yield manager_is_missed(False)
    yield fabric_is_whole(rig)


def drop_a_tenth_of_the_mads(rig):
    yield fabric_is_whole(rig)
    rig.links.lossy.add("leaf02")
    rig.fabric.drop_mads("leaf02", 10)
    yield lasting(2 if rig.short else 10)
    rig.fabric.drop_mads("leaf02", 0)
    # OpenSM loses MADs too, and may have taken the switch out of its routes.
    rig.fabric.opensm.send_signal(signal.SIGHUP)
    yield fabric_is_whole(rig)
    yield "the losses to be counted", lambda sample: any(
        sample.values("port_errors_total", device="leaf02", counter="PortRcvErrors"))


def flap_a_link(rig):
    host = rig.nodes.names[-1]
    leaf, port = rig.fabric.peer(host)
    rig.links.pulled.add(host)
    yield fabric_is_whole(rig)
    for _ in range(3):
        rig.fabric.unlink(leaf, port)
        yield "the link to be down", lambda sample: (
            sample.value("port_up", device=leaf, port=port) == 0
            and sample.series("finding_open", rule="link-down", node=host)), FRESH_SECONDS
        rig.fabric.relink(leaf, port)
        yield "the link to be up", lambda sample: sample.value("port_up", device=leaf, port=port) == 1
    yield fabric_is_whole(rig)


def swap_two_lids(rig):
    """A new subnet manager keeps the LIDs that it finds, and routes to them."""
    yield fabric_is_whole(rig)
    one, other = rig.nodes.names[1], rig.nodes.names[-2]
    lids = rig.fabric.lid(one), rig.fabric.lid(other)
    rig.fabric.stop_opensm()
    rig.fabric.set_lid(one, lids[1])
    rig.fabric.set_lid(other, lids[0])
    rig.fabric.opensm = rig.fabric.start_opensm()
    if (rig.fabric.lid(other), rig.fabric.lid(one)) != lids:
        raise LabError("OpenSM has given the LIDs back")
    yield lasting(1)
    yield fabric_is_whole(rig)


def node_is_up(node):
    return f"{node.name} to report", lambda sample: (
        sample.value("node_up", node=node.name) == 1 and sample.series("socket_cpus", node=node.name))


def node_is_out_of_date(node):
    return f"{node.name} to be out of date", lambda sample: (
        sample.value("node_up", node=node.name) == 0 and not sample.series("socket_load_ratio", node=node.name)
    ), FRESH_SECONDS


def agents_are_replaced(rig, node, old):
    return "new agents", lambda _: len(set(node.agents()) - set(old)) >= len(rig.pids)


def kill_the_agents(rig):
    node = rig.nodes[rig.nodes.names[0]]
    yield node_is_up(node)
    old = node.agents()
    signal_all(old, signal.SIGKILL)
    yield agents_are_replaced(rig, node, old)
    yield node_is_up(node)


def stop_the_agents(rig):
    node = rig.nodes[rig.nodes.names[1]]
    yield node_is_up(node)
    old = node.agents()
    signal_all(old, signal.SIGSTOP)
    yield node_is_out_of_date(node)
    signal_all(old, signal.SIGCONT)
    yield node_is_up(node)


def stop_sshd(rig):
    node = rig.nodes[rig.nodes.names[2]]
    yield node_is_up(node)
    node.signal(signal.SIGSTOP, "sshd")
    yield node_is_out_of_date(node)
    node.signal(signal.SIGCONT, "sshd")
    yield node_is_up(node)


def kill_sshd(rig):
    node = rig.nodes[rig.nodes.names[3]]
    yield node_is_up(node)
    node.stop()
    yield node_is_out_of_date(node)
    node.start()
    yield node_is_up(node)


def partition_a_node(rig):
    if not rig.isolated:
        rig.skip("the partition", "it needs a network namespace")
        return
    node = rig.nodes[rig.nodes.names[4]]
    nft = [servers.program("nft", "peers"), "-f", "-"]
    yield node_is_up(node)
    rules = ["table ip partition {", "chain input {", "type filter hook input priority 0",
             f"ip saddr {node.address} drop", f"ip daddr {node.address} drop", "}", "}", ""]
    done = rig.space.run(nft, servers.env("peers"), check=False, input="\n".join(rules))
    if done.returncode != 0:
        rig.skip("the partition", f"nftables does not work here: {done.stderr.splitlines()[0]}")
        return
    yield node_is_out_of_date(node)
    rig.space.run(nft, servers.env("peers"), input="delete table ip partition\n")
    yield node_is_up(node)


def scheduler_is_known(rig, known):
    return f"the scheduler's states to be {'fresh' if known else 'out of date'}", lambda sample: (
        sample.value("source_up", source="scheduler") == known
        and len(sample.series("node_scheduler_state")) == known * len(rig.nodes.names)
    ), math.inf if known else FRESH_SECONDS


def stop_slurmctld(rig):
    yield scheduler_is_known(rig, True)
    rig.slurm.pause_controller()
    yield scheduler_is_known(rig, False)
    rig.slurm.continue_controller()
    yield scheduler_is_known(rig, True)


def kill_slurmctld(rig):
    yield scheduler_is_known(rig, True)
    rig.slurm.slurmctld.kill()
    yield scheduler_is_known(rig, False)
    rig.slurm.start_controller()
    yield scheduler_is_known(rig, True)


def attach_a_console(rig):
    console = rig.fabtop.console(*rig.fabtop.attach)
    yield "a console to attach", lambda _: "attached as admin" in console.screen()
    return console


def stall_a_client(rig):
    console = yield from attach_a_console(rig)
    console.keys("T")
    yield "it to rewind", lambda _: "PAUSED" in console.screen()
    console.signal(signal.SIGSTOP)
    yield lasting(2 if rig.short else 20)
    console.signal(signal.SIGKILL)
    console.close()


def kill_a_client_in_a_dialog(rig):
    console = yield from attach_a_console(rig)
    console.keys("3")
    yield "its nodes", lambda _: "a Actions" in console.screen() and "[3 " in console.screen()
    console.keys("a")
    yield "its menu", lambda _: "┌ Actions" in console.screen()
    console.keys("Enter")
    yield "its dialog", lambda _: "┌ Actions" not in console.screen()
    console.signal(signal.SIGKILL)
    console.close()


def send_garbage(rig):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(rig.fabtop.socket))
        client.sendall(random.Random(1).randbytes(4096))
        yield lasting(1)
    done = rig.fabtop.start("snapshot", *rig.fabtop.attach)
    yield "an attached snapshot", lambda _: done.poll() == 0


def exhaust_descriptors(rig):
    """Neither program can open anything while its helper and one node's agents need replacing."""
    node = rig.nodes[rig.nodes.names[0]]
    rig.hog.touch()
    yield "the descriptors to run out", lambda _: all(
        usage.descriptors(pid) == rig.descriptor_limit for pid in rig.pids.values())
    signal_all(rig.helpers() + node.agents(), signal.SIGKILL)
    yield fabric_is_out_of_date()
    # The fault is this host's, so the node is unknown: neither up nor blamed.
    yield f"{node.name} to be unknown", lambda sample: (
        sample.value("source_up", source="nodes") == 0 and sample.value("node_up", node=node.name) is None
        and not sample.series("socket_load_ratio", node=node.name))
    yield scheduler_is_known(rig, False)
    rig.hog.unlink()
    yield fabric_is_whole(rig)
    yield node_is_up(node)
    yield scheduler_is_known(rig, True)


def fill_the_disk(rig):
    """It holds both programs' recordings and their state."""
    if not rig.isolated:
        rig.skip("the full disk", "it needs a mount namespace")
        return

    def while_full(condition):
        def fill_and_look():
            # Again at each look, since saving the state frees the old copy's room.
            with contextlib.suppress(OSError), open(rig.disk / "ballast", "ab", buffering=0) as ballast:
                while ballast.write(bytes(1 << 20)):
                    continue
            return condition()

        return fill_and_look

    # The history is saved twice a minute, which is too seldom for the short form.
    for notice in "recording has stopped", *([] if rig.short else ["history could not be saved"]):
        rig.wait_without_recordings(f"both programs to say: {notice}", while_full(
            lambda: notice in rig.server.output() and notice in rig.console.screen()))
    (rig.disk / "ballast").unlink()
    room_at = time.time()
    rig.wait_without_recordings("the recordings to go on", lambda: all(
        sample.value("sample_timestamp_seconds") > room_at for sample in rig.latest_samples()))
    yield "the history to be saved", lambda sample: sample.value("source_up", source="history") == 1
    yield fabric_is_whole(rig)


def settle(rig):
    """No fault: everything works, and no node has an agent or helper left over from one."""
    yield fabric_is_whole(rig)
    yield scheduler_is_known(rig, True)
    yield "every node to report", lambda sample: sum(sample.values("node_up")) == len(rig.nodes.names)
    yield "the server's clients to have left", lambda _: not rig.fabtop.snapshot("--from", rig.recordings[0])["clients"]
    yield "one helper, and one agent on each node, for each program", lambda _: (
        len(rig.helpers()) == len(rig.pids) and all(len(node.agents()) == len(rig.pids) for node in rig.nodes))


# Faults in one track never overlap; the tracks run at the same time.
TRACKS = [
    [kill_the_helpers, stop_the_helpers, stop_ibsim, kill_ibsim, kill_opensm, stop_opensm, drop_a_tenth_of_the_mads,
     flap_a_link, swap_two_lids],
    [kill_the_agents, stop_the_agents], [stop_sshd], [kill_sshd], [partition_a_node],
    [stop_slurmctld, kill_slurmctld], [stall_a_client, kill_a_client_in_a_dialog, send_garbage],
]
SLOW = {stop_the_helpers, kill_ibsim, kill_opensm, stop_opensm, flap_a_link, kill_slurmctld}
