"""Runs fabtop on parts of the lab, through its ordinary options, with its own config and state."""

import itertools
import json
import os
import pathlib
import socket

from .terminal import Terminal
from .workspace import HERE, Closing, LabError, Workspace, wait_for, words

LOCAL_COMMANDS = ("replay", "cut", "check")


def bin_dir():
    return pathlib.Path(os.environ.get("FABTOP_BIN") or HERE.parent.parent / "build/bin").resolve()


def _listens(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


class Fabtop(Closing):
    """Sources that are not given are turned off. An option in a call replaces the lab's own.

    Relative paths are in `dir`. `env` and the files at `config` and in `state_dir` may be changed.

    It adds -c, --fabric-via, -w, -F and --scheduler; `bare=True` in a call adds none. A name outside the lab leads
    to a closed port on loopback. `under` is a command to run fabtop through, such as prlimit.
    """

    def __init__(self, fabric=None, nodes=None, slurm=None, config=""):
        self.fabric, self.nodes, self.slurm = fabric, nodes, slurm
        self.program = bin_dir() / "fabtop"
        self.space = Workspace("run")
        self.dir = self.space.dir
        self.state_dir = self.dir / "state/fabtop"
        self.socket = self.dir / "socket"
        self.attach = ["--server", self.socket]
        self.config = self.space.write("config/fabtop/fabtop.conf", config)
        self.env = {**self.space.env, **{f"XDG_{kind.upper()}_HOME": str(self.dir / kind)
                                         for kind in ("config", "state", "cache", "data")}}
        if slurm:
            self.env.update(PATH=f"{slurm.bin}:{self.env['PATH']}", SLURM_CONF=str(slurm.conf))
        # With no nodes behind it, a name that a test gives with -w must not be looked up or dialled.
        self._nowhere = self.space.write("nowhere", f"HostName 127.0.0.1\nPort {self.space.reserve_port()}\n")
        self._terminals = []
        self._numbers = itertools.count()

    def close(self):
        for terminal in self._terminals:
            terminal.close()
        self.space.close()

    def _source_options(self):
        """(the options that would replace it, an option of the lab's)"""
        yield ("--fabric-via", "--no-fabric"), ["--fabric-via", self.fabric.via()] if self.fabric else ["--no-fabric"]
        yield ("--scheduler",), ["--scheduler", "slurm" if self.slurm else "none"]
        if not self.nodes:
            yield ("-w", "--nodes", "--no-nodes", "--sysroot"), ["--no-nodes"]
            yield ("-F", "--ssh-config"), ["-F", self._nowhere]
            return
        # Naming the nodes leaves out this host, whose real logins must never be offered to K.
        yield ("-w", "--nodes"), ["-w", ",".join(self.nodes.names)]
        yield ("-F", "--ssh-config"), ["-F", self.nodes.ssh_config]

    def argv(self, *arguments, bare=False):
        """The whole command line. bare=True adds nothing to `arguments`."""
        arguments = words(arguments)
        if bare:
            return [str(self.program), *arguments]
        options = [(("-c", "--config"), ["-c", self.config])]
        command = arguments[0] if arguments else ""
        if command == "serve" or command not in LOCAL_COMMANDS and {"--from", "--server"}.isdisjoint(arguments):
            options += self._source_options()
        given = {argument.partition("=")[0] for argument in arguments}
        added = [word for names, option in options if given.isdisjoint(names) for word in option]
        return words([self.program, *arguments, *added])

    def run(self, *arguments, check=True, bare=False, env=None, **popen):
        """Runs to the end, and returns the CompletedProcess. check=False allows any exit status."""
        try:
            return self.space.run(self.argv(*arguments, bare=bare), {**self.env, **(env or {})}, check, **popen)
        finally:
            self.space.check_sanitizers()

    def snapshot(self, *arguments, **options):
        """`snapshot --json`, parsed. A live one uses -d 0.2 unless told otherwise."""
        quick = [] if {"-d", "--delay", "--from", "--server"} & set(words(arguments)) else ["-d", "0.2"]
        return json.loads(self.run("snapshot", "--json", *quick, *arguments, **options).stdout)

    def start(self, *arguments, bare=False, env=None, under=(), **popen):
        """Starts it in the background, after the words `under`. The Popen's output() gives what it has printed."""
        log = f"fabtop{next(self._numbers)}"
        argv = [*under, *self.argv(*arguments, bare=bare)]
        process = self.space.spawn(argv, log, {**self.env, **(env or {})}, **popen)
        process.output = lambda: self.space.log(log)
        return process

    def serve(self, *arguments, **options):
        """Starts a server at `socket`, and returns it once it listens. Pass `attach` to a call to use it."""
        quick = [] if "-d" in arguments else ["-d", "0.2"]
        server = self.start("serve", *self.attach, *quick, *arguments, **options)
        wait_for(lambda: _listens(self.socket) or server.poll() is not None, server.output)
        if server.poll() is not None:
            raise LabError(f"the server ended:\n{server.output()}")
        return server

    def console(self, *arguments, columns=120, rows=40, bare=False, env=None, under=()):
        """Opens it in a Terminal."""
        self._terminals.append(Terminal([*under, *self.argv(*arguments, bare=bare)], {**self.env, **(env or {})},
                                        columns, rows, self.dir))
        return self._terminals[-1]
