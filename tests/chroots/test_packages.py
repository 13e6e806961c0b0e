"""What `./dev package` made, on other releases of Debian and away from the checkout."""

import json
import re
import shutil
import tarfile

import pytest

from lab import Lab, Terminal
from lab.runner import bin_dir
from lab.workspace import HERE

PACKAGES = bin_dir().parent / "packages"
SLURM_TESTS = ["test_slurm.py", "test_slurm_actions.py", "test_reports.py"]


@pytest.fixture(scope="module")
def lab():
    with Lab(2, slurm=False) as lab:
        yield lab


def install(chroot, kind):
    """Returns the path of fabtop."""
    shutil.copy(next(PACKAGES.glob(f"*.{kind}")), chroot.root / f"package.{kind}")
    if kind == "tar.gz":
        chroot.run("sh", "-c", "mkdir /opt/anywhere && tar -C /opt/anywhere --strip-components=1 -xf /package.tar.gz")
        return "/opt/anywhere/bin/fabtop"
    chroot.run(*{"deb": ["apt-get", "install", "-qq", "/package.deb"],
                 "rpm": ["rpm", "-i", "--nodeps", "/package.rpm"]}[kind])
    return "/usr/bin/fabtop"


@pytest.mark.parametrize("release, kind", [("11", "tar.gz"), ("12", "tar.gz"), ("13", "tar.gz"), ("11", "rpm"),
                                           ("13", "rpm"), ("12", "deb"), ("13", "deb")])
def test_it_sweeps_reaches_nodes_and_draws(lab, chroot, kind):
    with lab.fabtop() as fabtop:
        fabtop.program = install(chroot, kind)
        state = json.loads(chroot.run(*fabtop.argv("snapshot", "--json", "-d", 0.2), env=fabtop.env))
        assert len(state["ports"]) == 12 and not state["findings"]
        assert [(node["reach"], node["transport"], node["agent"]["kind"]) for node in state["nodes"]] == [
            ("ok", "libssh2", "binary")] * 2
        console = Terminal(chroot.argv(*fabtop.argv()), {**fabtop.env, "PATH": "/usr/sbin:/usr/bin:/bin"}, 120, 40,
                           fabtop.dir)
        try:
            console.wait_for("2 up")
        finally:
            console.close()


def test_the_tarball_is_roots_and_has_a_licence_for_each_library():
    with tarfile.open(next(PACKAGES.glob("*.tar.gz"))) as archive:
        members = archive.getmembers()
    assert all(member.uid == member.gid == 0 and not member.mode & 0o022 for member in members)
    names = [member.name.partition("/")[2] for member in members]
    licensed = {name.split("/")[4] for name in names if name.startswith("share/doc/fabtop/licences/")}
    owners = {"libcrypto": "openssl", "libz": "libzlib", "libzstd": "zstd", "libjansson": "jansson",
              "libibmad": "rdma-core", "libibumad": "rdma-core", "libibnetdisc": "rdma-core"}
    libraries = [re.match(r"lib/fabtop/([^.]+)", name)[1] for name in names if name.startswith("lib/fabtop/")]
    assert len(libraries) > 8 and {owners.get(name, name) for name in libraries} | {"ncurses", "musl"} <= licensed
    assert {"bin/fabtop-agent-aarch64", "bin/fabtop-agent-ppc64le"} <= set(names)


@pytest.mark.parametrize("release", ["13"])
def test_the_slurm_tests_pass_on_slurm_24_11(chroot):
    install(chroot, "tar.gz")
    shutil.copytree(HERE.parent, chroot.root / "src/tests")
    shutil.copy(HERE.parent.parent / "pytest.ini", chroot.root / "src")
    env = {"FABTOP_BIN": "/opt/anywhere/bin", "HOME": "/root", "XDG_CACHE_HOME": "/root/.cache", "LANG": "C.UTF-8"}
    assert "Candidate: 24.11" in chroot.run("apt-cache", "policy", "slurmctld")
    output = chroot.run("env", "-C", "/src", "python3", "-B", "-m", "pytest", "-q",
                        *(f"tests/system/{name}" for name in SLURM_TESTS), env=env)
    assert re.search(r"^\d+ passed", output, re.M), output
