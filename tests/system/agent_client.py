"""Talks to a real fabtop-agent in its own protocol, for what a snapshot cannot show."""

import itertools
import re
import subprocess
import urllib.parse

from lab import wait_for


class Agent:
    """`words` go before the agent's path, such as an ssh command. Keyword arguments are settings."""

    _numbers = itertools.count(1)

    def __init__(self, space, bin_dir, words=(), **settings):
        self._space = space
        self._log = f"agent{next(self._numbers)}"
        program = space.dir / "fabtop-agent"
        if not program.exists():
            program.write_bytes((bin_dir / "fabtop-agent").read_bytes())
            program.chmod(0o755)
        self.process = space.spawn([*words, program], self._log, stdin=subprocess.PIPE)
        self._settings = {"version": 1, "delay": 0.1}
        self.set(**settings)
        wait_for(lambda: self.lines("settled"), self.output)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.wait()

    def send(self, kind, **words):
        text = "".join(f" {key}={urllib.parse.quote(str(value))}" for key, value in words.items())
        self.process.stdin.write(f"{kind}{text}\n".encode())
        self.process.stdin.flush()

    def set(self, **settings):
        self._settings.update(settings)
        self.send("settings", **self._settings)

    def output(self):
        return self._space.log(self._log)

    def lines(self, kind):
        return [{key: urllib.parse.unquote(value) for key, value in re.findall(r" (\S+?)=(\S*)", line)}
                for line in re.findall(rf"^{kind}(?: .*)?\n", self.output(), re.MULTILINE)]

    def row(self, kind, **keys):
        """The latest values of a row."""
        lines = [line for line in self.lines(kind) if all(line.get(key) == str(keys[key]) for key in keys)]
        return {key: value for line in lines for key, value in line.items()}

    def wait_for_samples(self, count):
        count += len(self.lines("sample"))
        wait_for(lambda: len(self.lines("sample")) >= count, self.output)

    def ask(self, name, **arguments):
        """Returns (whether it worked, the text)."""
        number = next(self._numbers)
        self.send("request", id=number, name=name, **arguments)
        done = wait_for(lambda: self.row("done", id=number), self.output)
        return done["ok"] == "1", done["text"]
