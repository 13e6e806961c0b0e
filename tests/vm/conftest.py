"""One guest for all tests, which each finds as it was after the install."""

import pytest

from guest import Guest
from lab import Fabtop


@pytest.fixture(scope="session")
def booted():
    with Guest() as guest:
        yield guest


@pytest.fixture
def guest(booted):
    booted.restore()
    return booted


@pytest.fixture
def fabtop(guest):
    """A runner outside the guest. Its `guest` are the options that watch it."""
    with Fabtop() as runner:
        runner.guest = ["-F", guest.ssh_config, "-w", "vm1"]
        yield runner
