"""What the tests of reaching nodes read from a state, and from a running recorder."""

from lab import wait_for


def by_name(state):
    return {node["name"]: node for node in state["nodes"]}


def unreachable(state):
    return [finding for finding in state["findings"] if finding["rule"] == "node-unreachable"]


def source(state):
    return next(source for source in state["sources"] if source["name"] == "nodes")


class Watch:
    """A running recorder, and its latest state."""

    def __init__(self, fabtop, *arguments, **options):
        self.fabtop = fabtop
        self.process = fabtop.start("record", "watch.ftr", "-d", "0.2", *arguments, **options)

    def until(self, condition, what):
        def check():
            with_samples = self.fabtop.run("snapshot", "--from", "watch.ftr", check=False).returncode == 0
            self.state = self.fabtop.snapshot("--from", "watch.ftr") if with_samples else None
            return with_samples and condition(self.state)
        wait_for(check, lambda: f"{what}: {self.state and self.state['nodes']}", interval=0.2)
        return self.state

    def until_reach(self, name, reach):
        return by_name(self.until(lambda state: by_name(state)[name]["reach"] == reach, f"{name} {reach}"))[name]
