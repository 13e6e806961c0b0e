"""Debian's servers, unpacked into a cache. Installing them would enable their services."""

import fcntl
import functools
import hashlib
import os
import pathlib
import re
import subprocess
import sys
import sysconfig
import tempfile

from .workspace import HERE, LabError

MULTIARCH = sysconfig.get_config_var("MULTIARCH")
CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME") or pathlib.Path.home() / ".cache") / "fabtop-lab"
GROUPS = {
    "cluster": ["openssh-server", "opensm", "munge", "slurmctld", "slurmd", "slurm-client",
                "slurm-wlm-basic-plugins", "libnss-wrapper"],
    "accounts": ["slurmdbd", "slurm-wlm-mysql-plugin", "mariadb-server-core"],
    "monitoring": ["prometheus", "prometheus-node-exporter", "promtool"],
    "peers": ["clustershell", "python3-clustershell", "htop", "nftables"],
}


def _call(argv, cwd=None):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    if done.returncode != 0:
        raise LabError(f"{' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def _with_missing_libraries(packages):
    # promtool is a package of its own in some releases only.
    known = re.findall(r"^Package: (\S+)", _call(["apt-cache", "show", *packages]), re.M)
    packages = [name for name in packages if name in known or name != "promtool"]
    plan = _call(["apt-get", "install", "--simulate", "--no-install-recommends", *packages])
    return packages + re.findall(r"^Inst (lib(?!js-)\S+|python3-\S+) \(", plan, re.M)


def cached(name, make):
    """CACHE/name, which make(path) creates once, however many labs ask at the same time."""
    target = CACHE / name
    if not target.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / "lock", "w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not target.exists():
                make(pathlib.Path(scratch) / name)
                os.rename(pathlib.Path(scratch) / name, target)
    return target


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


@functools.cache
def root(group="cluster"):
    """The folder that holds a group's packages, downloaded on first use."""
    def unpack(target):
        packages = _with_missing_libraries(GROUPS[group])
        print(f"Unpacking into {CACHE}, without installing: {' '.join(packages)}", file=sys.stderr)
        _call(["apt-get", "download", *packages], cwd=target.parent)
        for deb in target.parent.glob("*.deb"):
            _call(["dpkg-deb", "-x", deb, target])

    release = pathlib.Path("/etc/os-release").read_text()
    return cached(f"{group}-{digest(GROUPS[group], release)}", unpack)


def program(name, group="cluster"):
    for folder in ("usr/sbin", "usr/bin", "sbin"):
        for path in (root(group) / folder / name, root(group) / folder / f"{name}-wlm"):
            if path.exists():
                return path
    raise LabError(f"{name} is not in {root(group)}; remove that folder to unpack it again")


def libraries(group="cluster"):
    return root(group) / "usr/lib" / MULTIARCH


def env(group="cluster"):
    """What the unpacked programs need to find their libraries."""
    folders = [libraries(group), libraries(group) / "slurm-wlm", root(group) / "lib" / MULTIARCH]
    return {"LD_LIBRARY_PATH": ":".join(map(str, folders))}


@functools.cache
def preload(name):
    """preload/NAME.c as a shared library."""
    source = HERE / "preload" / f"{name}.c"
    command = ["cc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-ldl", "-pthread", "-o"]
    return cached(f"{name}-{digest(source.read_bytes())}.so", lambda target: _call([*command, target]))
