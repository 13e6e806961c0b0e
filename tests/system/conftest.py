"""Fixtures for every system test. docs/development.md describes them and the lab."""

import contextlib
import os
import pathlib

import pytest

from lab import Fabtop, Lab, namespaces_work
from lab.runner import bin_dir as find_bin_dir
from lab.users import IS_ROOT
from machine import Machine


def pytest_configure(config):
    config.addinivalue_line("markers", "namespaces: needs nodes with their own /proc, /sys and logins")
    config.addinivalue_line("markers", "root: needs root, for several users on one node or in Slurm")


def pytest_runtest_setup(item):
    if item.get_closest_marker("namespaces") and not namespaces_work():
        pytest.skip("this machine forbids namespaces")
    if item.get_closest_marker("root") and not IS_ROOT:
        pytest.skip("needs root")


@pytest.fixture(scope="session")
def bin_dir():
    return find_bin_dir()


@pytest.fixture(scope="session")
def real_data():
    """The folder of captures from real clusters."""
    if not os.environ.get("FABTOP_REAL_DATA"):
        pytest.skip("FABTOP_REAL_DATA is not set")
    return pathlib.Path(os.environ["FABTOP_REAL_DATA"]).resolve()


@pytest.fixture(scope="module")
def lab(request):
    """One Lab for the module, made from its LAB = dict(...) if it has one."""
    with Lab(**getattr(request.module, "LAB", {})) as cluster:
        yield cluster


@pytest.fixture
def fabtop(lab):
    """A runner on the module's lab, with fresh config and state."""
    with lab.fabtop() as runner:
        yield runner


@pytest.fixture
def offline():
    """A runner with no lab behind it."""
    with Fabtop() as runner:
        yield runner


@pytest.fixture
def machine(offline):
    """A generated node, with a runner."""
    return Machine(offline)


@pytest.fixture
def own():
    """own(Fabric(8)) returns that part, and closes it after the test."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context
