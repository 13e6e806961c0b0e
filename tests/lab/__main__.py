"""python3 -m lab run [FABTOP ARGUMENTS] | unpack GROUP..."""

import os
import signal
import subprocess
import sys

from . import LabError, servers
from .scenario import HOSTS, Scenario

TERMINAL_VARIABLES = ("TERM", "TERMINFO", "TERMINFO_DIRS", "COLORTERM", "NO_COLOR", "LANG", "LC_ALL", "LC_CTYPE",
                      "TZ")


def run(arguments):
    print(f"Starting a lab of {HOSTS} nodes...", file=sys.stderr)
    with Scenario() as lab:
        if not lab.nodes.isolated:
            print("This machine forbids namespaces: the login node shows its real logins, so K can end them,\n"
                  "and the other nodes take no actions.", file=sys.stderr)
            if sys.stdin.isatty():
                input("Press Enter to go on. ")
        fabtop = lab.fabtop()
        env = {**fabtop.env, **{name: os.environ[name] for name in TERMINAL_VARIABLES if name in os.environ}}
        console = subprocess.Popen(fabtop.argv(*arguments), env=env)
        # Ctrl-C is for the console; the lab goes when the console does.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        return console.wait()


def main(command=None, *arguments):
    if command not in ("run", "unpack"):
        return f"usage: {__doc__}"
    try:
        if command == "run":
            return run(arguments)
        for group in arguments:
            servers.root(group)
    except LabError as error:
        return f"lab: {error}"
    except KeyboardInterrupt:
        return 130
    return 0


sys.exit(main(*sys.argv[1:]))
