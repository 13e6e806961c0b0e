"""A fabric's devices and cables: a generated fat tree, or ibnetdiscover's output."""

import dataclasses
import math
import pathlib
import re

from .workspace import LabError

RADIX = 36
SWITCH_GUIDS = 0x0002C90200000000
HCA_GUIDS = 0x0002C90300000000
QUANTUM, QUANTUM_2, CONNECTX_6, CONNECTX_7, AGGREGATION_NODE = 0xD2F0, 0xD2F2, 0x101B, 0x1021, 0xCF09


def host_names(count):
    """node01, node02, ..., padded to the width of the last."""
    return _numbered("node", count)


def _numbered(prefix, count):
    return [f"{prefix}{number:0{max(2, len(str(count)))}}" for number in range(1, count + 1)]


@dataclasses.dataclass(eq=False)
class Device:
    name: str  # what ibsim calls it
    guid: int
    description: str
    is_switch: bool
    lid: int = 0  # as first assigned; Fabric.lid() gives the current one
    host: str = None
    model: int = 0
    links: dict = dataclasses.field(default_factory=dict, repr=False)  # port -> (Device, port)
    rates: dict = dataclasses.field(default_factory=dict, repr=False)  # port -> "4xHDR"

    @property
    def guid_text(self):
        """The GUID as fabtop's JSON writes it."""
        return f"0x{self.guid:016x}"


class Topology:
    def __init__(self, rate="4xHDR"):
        self.devices = {}
        self.source = None
        self._rate = rate
        self._switches = 0

    def add_switch(self, name, description=None, model=QUANTUM):
        self._switches += 1
        number = self._switches
        return self._add(Device(name, SWITCH_GUIDS + number, description or name, True, model=model))

    def add_hca(self, host, index=0, description=None, model=CONNECTX_6):
        """The first HCA of a host has the host's name; the others are HOST-1, HOST-2, ..."""
        number = len(self.devices) - self._switches + 1
        name = f"{host}-{index}" if index else host
        description = description or f"{host} mlx5_{index}"
        return self._add(Device(name, HCA_GUIDS + 16 * number, description, False, host=host, model=model))

    def _add(self, device):
        device.lid = len(self.devices) + 1
        self.devices[device.name] = device
        return device

    def connect(self, one, one_port, other, other_port):
        one.links[one_port] = (other, other_port)
        other.links[other_port] = (one, one_port)
        self.set_link_rate(one, one_port, self._rate)

    def set_link_rate(self, device, port, rate):
        """Makes both ends enable only `rate`, such as "1xHDR". It counts before the fabric starts."""
        device = self.find(device)
        peer, peer_port = device.links[port]
        device.rates[port] = peer.rates[peer_port] = rate

    def find(self, key):
        """The device with this name, GUID or description."""
        if isinstance(key, Device):
            return key
        if key in self.devices:
            return self.devices[key]
        for device in self.devices.values():
            if key in (device.guid, device.guid_text, device.description):
                return device
        raise LabError(f"the fabric has no device {key!r}")

    def peer(self, key, port=1):
        """(name, port) of the far end."""
        device, far_port = self.find(key).links[port]
        return device.name, far_port

    def hcas(self, host=None):
        return [d for d in self.devices.values() if not d.is_switch and host in (None, d.host)]

    def ends(self):
        """(Device, port) for each end of each link."""
        return [(device, port) for device in self.devices.values() for port in device.links]

    @classmethod
    def fat_tree(cls, hosts, hosts_per_leaf=None, hcas=1, rate="4xHDR"):
        """Hosts fill leaf01, leaf02, ... from port 1; uplinks start at port 19. Past 648 it has cores."""
        tree = cls(rate)
        names = host_names(hosts) if isinstance(hosts, int) else hosts
        cards = [tree.add_hca(name, index) for name in names for index in range(hcas)]
        per_leaf = hosts_per_leaf or min(RADIX // 2, math.ceil(len(cards) / 2))
        leaves = [tree.add_switch(name) for name in _numbered("leaf", math.ceil(len(cards) / per_leaf))]
        for number, card in enumerate(cards):
            tree.connect(card, 1, leaves[number // per_leaf], number % per_leaf + 1)
        if len(leaves) <= RADIX:
            tree._join(leaves, per_leaf + per_leaf % 2, iter(_numbered("spine", RADIX // 2)))
        else:
            tree._add_pods(leaves)
        return tree

    def _join(self, lower, uplinks, names):
        """Spreads the uplinks of `lower` over as few new switches as hold them, but at least two."""
        count = next(n for n in range(2, uplinks + 1)
                     if uplinks % n == 0 and len(lower) * uplinks <= n * RADIX)
        upper = [self.add_switch(next(names)) for _ in range(count)]
        self._cable(lower, uplinks, upper)

    def _cable(self, lower, uplinks, upper):
        for switch in lower:
            for uplink in range(uplinks):
                above = upper[uplink % len(upper)]
                self.connect(switch, RADIX // 2 + 1 + uplink, above, len(above.links) + 1)

    def _add_pods(self, leaves):
        half = RADIX // 2
        pods = [leaves[first:first + half] for first in range(0, len(leaves), half)]
        spines = [self.add_switch(name) for name in _numbered("spine", half * len(pods))]
        for number, pod in enumerate(pods):
            self._cable(pod, half, spines[number * half:(number + 1) * half])
        cores = iter(_numbered("core", half * half))
        for plane in range(half):
            self._join(spines[plane::half], half, cores)

    @classmethod
    def read(cls, path):
        tree = cls()
        tree.source = pathlib.Path(path).resolve()
        cables = []
        for line in tree.source.read_text().splitlines():
            if match := re.match(r"(?:switch|ca|rt)guid=(0x[0-9a-f]+)", line):
                guid = int(match[1], 16)
            elif match := re.match(r'(Switch|Ca|Rt)\s+\d+\s+"(.*?)"\s+# "(.*)"', line):
                device = tree._add(Device(match[2], guid, match[3], match[1] == "Switch"))
            elif match := re.match(r'\[(\d+)\].*?"(.*?)"\[(\d+)\]', line):
                cables.append((device, int(match[1]), match[2], int(match[3])))
        for device, port, peer, peer_port in cables:
            device.links[port] = (tree.devices[peer], peer_port)
        return tree

    def text(self):
        """The net file for ibsim."""
        if self.source:
            return self.source.read_text()
        return "".join(_describe(device) for device in self.devices.values())


def _describe(device):
    lines = ["vendid=0x2c9", f"sysimgguid={device.guid:#x}"]
    if device.is_switch:
        lines += [f"devid={device.model:#x}", f"switchguid={device.guid:#x}",
                  f'Switch\t{65 if device.model == QUANTUM_2 else RADIX} "{device.name}"\t# "{device.description}" '
                  f"enhanced port 0 lid {device.lid} lmc 0"]
    else:
        lines += [f"devid={device.model:#x}", f"caguid={device.guid:#x}",
                  f'Ca\t{max(device.links, default=1)} "{device.name}"\t# "{device.description}"']
    for port, (peer, peer_port) in sorted(device.links.items()):
        own = "" if device.is_switch else f"lid {device.lid} lmc 0 "
        lines.append(f'[{port}]\t"{peer.name}"[{peer_port}]\t# {own}"" lid {peer.lid} {device.rates[port]}')
    return "\n".join(lines) + "\n\n"
