"""The parts of the lab, put together as one cluster."""

import contextlib

from .fabric import Fabric
from .nodes import Nodes
from .runner import Fabtop
from .slurm import Slurm
from .topology import host_names
from .workspace import Closing


class Lab(Closing):
    """Each of `fabric`, `nodes` and `slurm` is True, False or a dict of that part's own arguments.

    Each part also works alone, as a context manager, and has a `space`: a Workspace for its files and processes. A
    sanitizer report from any program run in the lab fails the test.
    """

    def __init__(self, hosts=4, fabric=True, nodes=True, slurm=True, login_nodes=()):
        self.names = host_names(hosts) if isinstance(hosts, int) else list(hosts)
        with contextlib.ExitStack() as self._parts:
            self.fabric = self._start(Fabric, fabric, topology=self.names)
            self.nodes = self._start(Nodes, nodes, names=self.names, login_nodes=login_nodes,
                                     topology=self.fabric and self.fabric.topology)
            self.slurm = self._start(Slurm, slurm, names=self.names)
            self._parts = self._parts.pop_all()

    def _start(self, part, wanted, **arguments):
        if wanted is False:
            return None
        return self._parts.enter_context(part(**{**arguments, **({} if wanted is True else wanted)}))

    def fabtop(self, config=""):
        """A runner on this lab, with fresh state. It closes with the lab, if not before."""
        return self._parts.enter_context(Fabtop(self.fabric, self.nodes, self.slurm, config))

    def close(self):
        self._parts.close()
