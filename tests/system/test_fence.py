"""The lab reaches no scheduler, HCA or config of the machine that it runs on."""

import os
import pathlib
import sys

import pytest

from lab import fence

ROOT = pathlib.Path(__file__).resolve().parent.parent.parent
TESTS = ["tests/system/test_pbs.py::test_it_is_detected_and_read", "tests/system/test_check.py::test_sparse_trees",
         "tests/system/test_check.py::test_what_could_not_run_does_not_pass"]
pytestmark = [pytest.mark.root, pytest.mark.namespaces]


def run_beside(offline, setup, tests, **env):
    """Runs those tests as on a machine that has Slurm, Torque and the verbs tools, and returns their decoys' log."""
    called = offline.space.write("called", "")
    for name in fence.COMMANDS:
        offline.space.write(f"decoys/{name}", f"#!/bin/sh\necho $0 >>{called}\n", 0o755)
    script = f'mount -n --bind {offline.dir}/decoys /usr/local/bin && sinfo && {setup} && exec "$@"'
    done = offline.space.run(["unshare", "-m", "sh", "-c", script, "sh", sys.executable, "-B", "-m", "pytest", "-q",
                              "-p", "no:cacheprovider", *tests],
                             {"FABTOP_BIN": str(offline.program.parent), "HOME": os.path.expanduser("~"), **env},
                             check=False, cwd=ROOT, timeout=300)
    return done, called.read_text()


def with_an_hca(offline):
    offline.space.write("class/infiniband/mlx5_0/ports/1/state", "4: ACTIVE\n")
    return f"mount -n --bind {offline.dir}/class /sys/class"


def test_mounts_hide_the_commands_and_the_hca(offline):
    probe = offline.space.write("test_probe.py", "import os, lab\ndef test():\n    with lab.Workspace('x'):\n"
                                                 "        assert not os.listdir('/sys/class/infiniband')\n")
    done, called = run_beside(offline, with_an_hca(offline), ["--rootdir", ROOT, "-c", "pytest.ini", *TESTS, probe])
    assert done.returncode == 0, done.stdout
    assert called == "/usr/local/bin/sinfo\n"


def test_without_namespaces_the_commands_are_left_off_path(offline):
    done, called = run_beside(offline, "true", TESTS[:1], FABTOP_LAB_NO_NAMESPACES="1")
    assert done.returncode == 0, done.stdout
    assert called == "/usr/local/bin/sinfo\n"


def test_without_namespaces_the_lab_will_not_run_beside_an_hca(offline):
    done, _ = run_beside(offline, with_an_hca(offline), TESTS[:1], FABTOP_LAB_NO_NAMESPACES="1")
    assert done.returncode == 1 and "cannot hide /sys/class/infiniband" in done.stdout
