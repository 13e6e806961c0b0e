"""A small cluster on one machine, made of the real programs. docs/development.md describes it."""

from .cluster import Lab
from .fabric import Fabric
from .gpus import Gpus
from .hardware import Hardware
from .nodes import Nodes, namespaces_work
from .runner import Fabtop
from .site import Site
from .slurm import Slurm
from .terminal import Terminal
from .topology import Topology, host_names
from .workspace import DAY, LabError, Workspace, wait_for

__all__ = [
    "DAY", "Fabric", "Fabtop", "Gpus", "Hardware", "Lab", "LabError", "Nodes", "Site", "Slurm", "Terminal",
    "Topology", "Workspace", "host_names", "namespaces_work", "wait_for",
]
