"""A healthy cluster that is as awkward as a real site.

It has managed and factory switch names, aggregation nodes, long host names and two machine models. The GPU nodes
have eight H100s, four rails, a storage port on a subnet that is not swept, an Ethernet card whose second port only
some have cabled, and virtual functions. The cards have both kinds of error counter, and some have their
factory's name.
"""

import math

from .cluster import Lab
from .gpus import Gpus, tool_path
from .topology import AGGREGATION_NODE, CONNECTX_7, QUANTUM_2, Topology

RAILS = 4
STORAGE, ETHERNET, SPARE, FIRST_VIRTUAL = range(RAILS, RAILS + 4)
UNSWEPT_GUIDS = 0x0002C90400000000
UPLINKS = range(33, 49)
LEAVES = {"leaf01": "R07-P1-IBLEAF-01", "leaf02": "R07-P1-IBLEAF-02", "leaf03": "R12-P1-IBLEAF-01"}
LOGIN = "login-ext-01"


def _cable(cpu_hosts, gpu_hosts):
    tree = Topology()
    cards = [tree.add_hca(host, model=CONNECTX_7) for host in cpu_hosts]
    rails = [tree.add_hca(host, rail, "MT4129 ConnectX7   Mellanox Technologies" if rail == RAILS - 1 else None,
                          CONNECTX_7) for host in gpu_hosts for rail in range(RAILS)]
    leaves = [tree.add_switch(name, f"MF0;{label}:MQM9700/U1", QUANTUM_2) for name, label in LEAVES.items()]
    spines = [tree.add_switch(f"spine0{number}", "Quantum-2 Mellanox Technologies", QUANTUM_2) for number in (1, 2)]
    half = math.ceil(len(cards) / 2)
    for leaf, below in zip(leaves, (cards[:half], cards[half:], rails)):
        for port, card in enumerate(below, 1):
            tree.connect(card, 1, leaf, port)
        for port in UPLINKS:
            spine = spines[2 * (port - UPLINKS[0]) // len(UPLINKS)]
            tree.connect(leaf, port, spine, len(spine.links) + 1)
    for switch in leaves + spines:
        inside = tree.add_hca(f"{switch.name}-sharp", 0, "Mellanox Technologies Aggregation Node", AGGREGATION_NODE)
        tree.connect(inside, 1, switch, 65)
    return tree


class Site(Lab):
    """`names` are the CPU nodes and then the GPU nodes. To change a node before it starts, override prepare()."""

    def __init__(self, cpu_nodes=28, gpu_nodes=8, slurm=True):
        self.cpu_names = [f"r07-p1-cpu-node{number:02}" for number in range(1, cpu_nodes + 1)]
        self.gpu_names = [f"r12-p1-dgx-node{number:02}" for number in range(1, gpu_nodes + 1)]
        topology = _cable(self.cpu_names, self.gpu_names)
        self.prepare_fabric(topology)
        super().__init__(self.cpu_names + self.gpu_names, nodes=dict(start=False), slurm=slurm, login_nodes=[LOGIN],
                         fabric=dict(topology=topology, tick_seconds=0.2, real_devices=True))
        self.nodes[LOGIN].hardware.set_machine("Login 1U")
        for number, name in enumerate(self.gpu_names):
            self._equip(self.nodes[name].hardware, number)
        self.gpus = {name: Gpus(self.nodes[name].hardware) for name in self.gpu_names}
        self.prepare()
        self.nodes.start()

    def fabtop(self, config=""):
        return super().fabtop(f"nvidia_smi = {tool_path(self.nodes.space.dir)}\n{config}")

    def prepare_fabric(self, topology):
        """Runs before the fabric starts."""

    def prepare(self):
        """Runs before the nodes start."""

    @staticmethod
    def _equip(hardware, number):
        guid = UNSWEPT_GUIDS + 256 * number
        hardware.set_machine("GPU 8U")
        hardware.add_hca(guid, STORAGE, lid=100 + number, bridges=["0000:40:01.0", "0000:50:00.0", "0000:51:00.0"])
        for index in ETHERNET, SPARE:
            card = hardware.add_hca(guid + index, index, 0, "Ethernet", f"0000:60:00.{index - ETHERNET}",
                                    board="MT_0000000531")
            hardware.write(f"{card}/ports/1/rate", "25 Gb/sec (1X EDR)")
        hardware.set_link(SPARE, up=number % 4 != 1)
        for function in range(2):
            index = FIRST_VIRTUAL + function
            hardware.add_virtual_function(guid + index, index, of=0, slot=f"0000:41:00.{function + 1}")
            hardware.set_link(index, up=function < number % 3)
