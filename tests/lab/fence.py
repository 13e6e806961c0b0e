"""Keeps whatever the lab starts away from this machine's own scheduler, HCAs, and fabtop config and server.

An admin's machine has them all. They are hidden by mounts, in a namespace that this process enters and its
children inherit. Where namespaces are forbidden, commands are left off PATH instead, and the lab refuses to run
beside the rest.
"""

import ctypes
import functools
import os
import pathlib

SYSTEM_FOLDERS = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"]
COMMANDS = """sinfo squeue scontrol scancel salloc sbatch srun sacct pbsnodes qstat qalter qdel qmgr qsub
    ibv_devinfo ib_write_lat ib_write_bw nvidia-smi""".split()
PLACES = ["/sys/class/infiniband", "/sys/class/infiniband_mad", "/sys/class/infiniband_verbs", "/dev/infiniband",
          "/etc/fabtop.conf", "/run/fabtop"]
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_BIND, MS_REC, MS_SLAVE = 0x1000, 0x4000, 0x80000
LIBC = ctypes.CDLL(None, use_errno=True)


def _commands():
    paths = (pathlib.Path(folder, name) for folder in ["/usr/local/sbin", *SYSTEM_FOLDERS] for name in COMMANDS)
    return {path.resolve() for path in paths if path.is_file() and os.access(path, os.X_OK)}


def _places():
    paths = map(pathlib.Path, PLACES)
    return {path for path in paths if path.is_file() or path.is_dir() and any(path.iterdir())}


def _mount(source, target, kind, flags):
    return LIBC.mount(source, os.fsencode(target), kind, ctypes.c_ulong(flags), None) == 0


def _enter_namespace():
    user, group = os.geteuid(), os.getegid()
    if os.environ.get("FABTOP_LAB_NO_NAMESPACES") or LIBC.unshare(CLONE_NEWNS | (CLONE_NEWUSER if user else 0)):
        return False
    if user:
        for name, text in ("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1"):
            pathlib.Path("/proc/self", name).write_text(text)
    # Without this, the mounts would reach the machine itself.
    return _mount(None, "/", None, MS_REC | MS_SLAVE)


@functools.cache
def put_up():
    """Hides what it can, and returns the places that are still in reach. Call it before any thread starts."""
    paths = _commands() | _places()
    if paths and _enter_namespace():
        for path in paths:
            if path.is_dir():
                _mount(b"hidden", path, b"tmpfs", 0)
            else:
                _mount(b"/dev/null", path, None, MS_BIND)
    return sorted(map(str, _places()))


def search_path(scratch):
    """A PATH with none of the COMMANDS. If they could not be hidden, it is a folder of links in `scratch`."""
    if not _commands():
        return ":".join(SYSTEM_FOLDERS)
    links = scratch / "path"
    links.mkdir()
    for folder in filter(os.path.isdir, SYSTEM_FOLDERS):
        for name in set(os.listdir(folder)) - {*COMMANDS, *os.listdir(links)}:
            (links / name).symlink_to(f"{folder}/{name}")
    return str(links)
