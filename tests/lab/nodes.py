"""Cluster nodes: one private sshd each, on its own loopback address.

Where the kernel allows, a node has its own mounts, processes, terminals and host name, with its
Hardware mounted over /proc and /sys. Elsewhere its sshd points agents at that tree with
FABTOP_SYSROOT, and only login nodes, which then show this machine, have logins and actions.
"""

import contextlib
import functools
import os
import pathlib
import re
import resource
import shlex
import signal
import subprocess

from . import fence, servers, usage, users
from .hardware import Hardware
from .login import Login
from .topology import HCA_GUIDS, host_names
from .workspace import Closing, LabError, Workspace, descendants, wait_for, words

UNSHARE = ["unshare", "--mount", "--pid", "--uts", "--fork", "--mount-proc", "--kill-child",
           *([] if users.IS_ROOT else ["--map-current-user", "--keep-caps"])]
PRIVATE_MOUNTS = ["mount -n -t tmpfs -o mode=755 run /run", "mkdir /run/sshd", ": >/run/utmp",
                  "mount -n -t tmpfs log /var/log", "mount -n -t tmpfs shm /dev/shm",
                  "mount -n -t devpts -o newinstance,ptmxmode=666,mode=620 devpts /dev/pts"]
NOT_MOUNTED = re.compile(r"proc/(uptime|sys/kernel/hostname|(net|self|\d+)/.*)")
SSHD_CONFIG = ["PidFile none", "StrictModes no", "UsePAM no", "UseDNS no", "MaxStartups 4096", "MaxSessions 100",
               "PasswordAuthentication no", "KbdInteractiveAuthentication no", "PermitUserRC no",
               "PrintLastLog no", "PrintMotd no"]
STARTING_AT_ONCE = 32


@functools.cache
def namespaces_work():
    """Whether nodes can be isolated here. FABTOP_LAB_NO_NAMESPACES=1 tries the lab without."""
    if os.environ.get("FABTOP_LAB_NO_NAMESPACES"):
        return False
    trial = subprocess.run([*UNSHARE, "sh", "-ec", "\n".join(PRIVATE_MOUNTS)], capture_output=True,
                           env={"PATH": ":".join(fence.SYSTEM_FOLDERS)})
    return trial.returncode == 0


class Node:
    """One node. Until start(), a test may change `hardware`, `shell`, `sshd_lines` and `setup`.

    It has its own processes, terminals, host name, /run and /dev/shm, and shares /tmp. `setup` lines may mount. Its
    `hardware` tree is mounted over /sys. The tree's files under proc/ and etc/ are mounted one by one at start, so
    a new one needs a restart. Under root, the users alice, bob, carol and dave can log in; without root every login
    is yours.

    Where namespaces are forbidden, agents read the tree through FABTOP_SYSROOT and take no actions. Login nodes
    then show this machine, with its real logins.
    """

    def __init__(self, nodes, name, address, hardware, is_login):
        self.nodes = nodes
        self.space = nodes.space
        self.name = name
        self.address = address
        self.hardware = hardware
        self.is_login = is_login
        self.dir = hardware.root
        self.shell = "/bin/bash"
        self.sshd_lines = []  # come first, so they override the lab's
        self.setup = []  # shell lines, run with the right to mount, before sshd starts
        self.authorized_keys = self.dir / "authorized_keys"
        self._init = None
        self.mend_key()
        for user in nodes.users:
            self.home(user).mkdir(parents=True)
            (self.home(user) / ".bash_profile").write_text(f"PS1='{user}@{name}$ '\n")
            if user in users.GUESTS:
                os.chown(self.home(user), users.GUESTS[user], users.GUESTS[user])

    def home(self, user=None):
        return self.dir / "home" / (user or self.nodes.user)

    def break_key(self):
        """Makes the node refuse the lab's key from now on."""
        self.authorized_keys.write_text("")

    def mend_key(self):
        self.authorized_keys.write_text(self.nodes.key.with_suffix(".pub").read_text())

    def start(self, wait=True):
        """Boots the node. Its first process is a shell, which reaps orphans and runs what it is told."""
        self.hardware.write_all("etc", passwd=users.passwd(self.dir / "home", self.shell).strip(),
                                group=users.group().strip(), shadow=users.shadow().strip())
        isolated = self.nodes.isolated
        self._init = self.space.spawn([*(UNSHARE if isolated else []), "bash", "--norc", "-s"], self.name,
                                      stdin=subprocess.PIPE)
        if isolated:
            self._tell("set -e", *self._mounts(), f"hostname {shlex.quote(self.name)}", *self.setup, "set +e")
        self.start_sshd(wait)

    def _mounts(self):
        yield from PRIVATE_MOUNTS
        for path in sorted([*self.dir.glob("proc/**/*"), *self.dir.glob("etc/**/*")]):
            name = str(path.relative_to(self.dir))
            if path.is_file() and not NOT_MOUNTED.fullmatch(name) and os.path.isfile(f"/{name}"):
                yield shlex.join(["mount", "-n", "--bind", str(path), f"/{name}"])
        if os.path.exists("/dev/kmsg"):
            yield shlex.join(["mount", "-n", "--bind", f"{self.dir}/dev/kmsg", "/dev/kmsg"])
        if os.path.isdir("/proc/driver/nvidia"):
            yield "mount -n -t tmpfs hidden /proc/driver/nvidia"
        yield shlex.join(["mount", "-n", "--bind", f"{self.dir}/sys", "/sys"])

    def _tell(self, *lines):
        try:
            self._init.stdin.write("\n".join([*lines, ""]).encode())
            self._init.stdin.flush()
        except OSError as error:
            raise LabError(f"{self.name} is not running:\n{self.log()}") from error

    def launch(self, *argv):
        """Starts a daemon on the node, outside any login."""
        plain = ["setsid"] if users.IS_ROOT else ["setsid", "setpriv", "--inh-caps=-all", "--ambient-caps=-all"]
        # A subshell, because a plain background command would start with SIGINT ignored.
        self._tell(f"(exec {shlex.join([*plain, *words(argv)])}) </dev/null &")

    def start_sshd(self, wait=True):
        sysroot = "" if self.nodes.isolated or self.is_login else f" FABTOP_SYSROOT={self.dir}"
        lines = [f"ListenAddress {self.address}:{self.nodes.port}", *self.nodes.sshd_config,
                 f"AuthorizedKeysFile {self.authorized_keys}", f"SetEnv FABTOP_LAB={self.space.dir}{sysroot}"]
        self.hardware.write("sshd_config", "\n".join([*self.sshd_lines, *self.nodes.sshd_lines, *lines]))
        self._starts = self.log().count("Server listening") + 1
        self.launch(*self.nodes.sshd_argv(self), "-D", "-e", "-f", self.dir / "sshd_config")
        if wait:
            self.wait_until_up()

    def wait_until_up(self):
        wait_for(lambda: self.log().count("Server listening") >= self._starts or self._init.poll() is not None,
                 lambda: f"sshd on {self.name}:\n{self.log()}", 120, 0.005)
        if self._init.poll() is not None:
            raise LabError(f"{self.name} did not boot:\n{self.log()}")

    def log(self):
        """What sshd has logged: one "Accepted publickey" for each login, for instance."""
        return self.space.log(self.name)

    def processes(self, containing=""):
        """{pid: command line} of the node's processes, by this machine's pids."""
        found = {}
        for pid in descendants(self._init.pid):
            with contextlib.suppress(OSError):
                found[pid] = pathlib.Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ").strip()
        return {pid: line for pid, line in found.items() if containing in line}

    def programs(self):
        """The pids of fabtop's agents and of their workers."""
        return [pid for pid in descendants(self._init.pid) if "fabtop" in usage.program(pid)]

    def agents(self):
        """The pids of fabtop's agents."""
        return [pid for pid in self.programs() if not usage.is_worker(pid)]

    def signal(self, number, containing=""):
        """Signals the node's processes. SIGSTOP to all of them is a hung node."""
        for pid in self.processes(containing):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def stop(self):
        """Cuts the power: every process ends, and connections are refused until start()."""
        pids = self.processes()
        self.signal(signal.SIGKILL)
        self._init.kill()
        self._init.wait()
        wait_for(lambda: not any(os.path.exists(f"/proc/{pid}/exe") for pid in pids), f"{self.name} to stop")

    def path(self, path):
        """Where this process finds a path of the node's, such as /dev/pts/0 or /run/utmp."""
        return pathlib.Path(f"/proc/{self._init.pid}/root{path}" if self.nodes.isolated else path)

    def ssh_argv(self, *options):
        return ["ssh", "-F", str(self.nodes.ssh_config), "-o", "BatchMode=yes", *options, self.name]

    def run(self, command, user=None, check=True):
        """Runs a shell command through ssh, and returns the CompletedProcess."""
        return self.space.run([*self.ssh_argv("-l", self.nodes.account(user)), command], check=check)

    def login(self, user=None, idle_seconds=None, tty=True, ssh_options=()):
        """Logs in. Without root every login is the lab's one user: read `user` from the result."""
        login = Login(self, self.nodes.account(user), tty, ssh_options)
        return login if idle_seconds is None else login.age(idle_seconds)


class Nodes(Closing):
    """`names` is a count or a list. `topology` gives the HCAs their GUIDs. nodes["node01"] is a Node."""

    def __init__(self, names=2, login_nodes=(), topology=None, sockets=2, cores=6, sshd_lines=(), ssh_lines=(),
                 start=True):
        names = host_names(names) if isinstance(names, int) else list(names)
        self.names = names + list(login_nodes)
        self.isolated = namespaces_work()
        # Outside a namespace, an sshd run by root would need this machine's /run/sshd and write its utmp.
        self.user = "dave" if users.IS_ROOT and not self.isolated else users.ME
        self.users = [self.user, *(users.GUESTS if users.IS_ROOT and self.isolated else [])]
        self.sshd_lines = list(sshd_lines)
        self.space = Workspace("nodes")
        hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
        with self.space.starting():
            self.port = self.space.reserve_port()
            self.key = self.make_key("id_ed25519")
            self.host_key = self.make_key("host_ed25519")
            self.sshd_config = [*SSHD_CONFIG, f"HostKey {self.host_key}", *_newer_options()]
            self._nodes = {name: self._make_node(number, name, name in login_nodes, topology, sockets, cores)
                           for number, name in enumerate(self.names)}
            host_key = self.host_key.with_suffix(".pub").read_text()
            self.known_hosts = self.space.write(
                "known_hosts", "".join(f"[{node.address}]:{self.port} {host_key}" for node in self))
            self.ssh_config = self.write_ssh_config("ssh_config", ssh_lines)
            self.space.every(min(max(0.05, len(self.names) / 200), 1.5), self._tick)
            if start:
                self.start()

    def __getitem__(self, name):
        return self._nodes[name]

    def __iter__(self):
        return iter(self._nodes.values())

    def close(self):
        self.space.close()

    def _make_node(self, number, name, is_login, topology, sockets, cores):
        hardware = Hardware(self.space.dir / name, name, sockets, cores)
        if topology:
            for index, hca in enumerate(topology.hcas(name)):
                hardware.add_hca(hca.guid, index, hca.lid)
        elif not is_login:
            hardware.add_hca(HCA_GUIDS + 16 * (number + 1), lid=number + 1)
        return Node(self, name, f"127.1.{number // 250}.{number % 250 + 1}", hardware, is_login)

    def _tick(self):
        for node in self:
            node.hardware.tick()

    def start(self):
        nodes = list(self)
        for first in range(0, len(nodes), STARTING_AT_ONCE):
            for node in nodes[first:first + STARTING_AT_ONCE]:
                node.start(wait=False)
            for node in nodes[first:first + STARTING_AT_ONCE]:
                node.wait_until_up()

    def account(self, user):
        return user if user in self.users else self.user

    def sshd_argv(self, node):
        env = servers.env()
        if not self.isolated:
            env.update(LD_PRELOAD="libnss_wrapper.so", NSS_WRAPPER_PASSWD=node.dir / "etc/passwd",
                       NSS_WRAPPER_GROUP=node.dir / "etc/group")
        settings = [f"{name}={value}" for name, value in env.items()]
        return [*users.become(self.user), "env", *settings, servers.program("sshd")]

    def make_key(self, name, kind="ed25519", passphrase=""):
        """Makes a key pair, and returns the private half's path. The other has the suffix .pub."""
        path = self.space.dir / name
        self.space.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-C", name, "-f", path])
        return path

    def write_ssh_config(self, name, lines=(), key=None, known_hosts=None):
        """Writes a file for -F. `lines` come first, so they win. key=False leaves the key out."""
        hosts = [f"Host {node.name}\n    HostName {node.address}" for node in self]
        # Any other name goes to a closed port on loopback, so that none is ever looked up.
        common = ["HostName 127.0.0.1", f"Port {self.port}", f"User {self.user}", "StrictHostKeyChecking yes",
                  f"UserKnownHostsFile {known_hosts or self.known_hosts}", "GlobalKnownHostsFile /dev/null",
                  "UpdateHostKeys no", f"IdentityFile {self.space.dir / 'no_key' if key is False else key or self.key}"]
        return self.space.write(name, "\n".join([*lines, *hosts, "\n    ".join(["Host *", *common]), ""]))


def _newer_options():
    """From OpenSSH 9.8, sshd hands each connection to further programs, and shuts out an address that keeps
    failing, as that of the tests does."""
    for option, name in ("SshdSessionPath", "sshd-session"), ("SshdAuthPath", "sshd-auth"):
        path = servers.root() / "usr/lib/openssh" / name
        if path.exists():
            yield from (f"{option} {path}", "PerSourcePenalties no")
