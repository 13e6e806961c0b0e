"""Stand-ins for programs that the lab cannot run."""

import json
import pathlib
import sys

PBS = pathlib.Path(__file__).with_name("pbs.py")


class PbsStandIn:
    """Puts the commands of "torque" or "pbs" on a Fabtop runner's PATH. Records are as the scheduler names them."""

    def __init__(self, runner, flavour, nodes, jobs=None, queues=None):
        self._path = runner.space.write("pbs/state.json", json.dumps(
            dict(flavour=flavour, nodes=nodes, jobs=jobs or {}, queues=queues or {}, refused=[], garble=False)))
        self._calls = runner.space.write("pbs/state.json.calls", "")
        for name in ("pbsnodes", "qstat", "qalter", "qdel", "qmgr", "qselect"):
            runner.space.write(f"pbs/{name}", f'#!/bin/sh\nexec {sys.executable} -SB {PBS} {self._path} {name} "$@"\n',
                               0o755)
        runner.env["PATH"] = f"{self._path.parent}:{runner.env['PATH']}"

    def state(self):
        return json.loads(self._path.read_text())

    def change(self, **members):
        """`refused` lists nodes that the server will not change; `garble` makes every output nonsense."""
        new = self._path.with_suffix(".next")
        new.write_text(json.dumps({**self.state(), **members}))
        new.replace(self._path)

    def calls(self):
        """The commands that changed something."""
        return [json.loads(line) for line in self._calls.read_text().splitlines()]
