"""Presses keys and times the repaints, as a process of its own.

It stands for the admin's terminal. In the benchmark's process it would wait for Python's lock, which the
lab's threads hold while they move the hardware files of every node.
"""

import itertools
import json
import random
import sys

from .screen import Line


def time_keys(screen, keys, count):
    """The seconds that each of `count` presses took, going round the keys."""
    done = screen.space.run([sys.executable, "-m", __name__, screen.fd, count, json.dumps(keys)], timeout=3600,
                            env={"PYTHONPATH": ":".join(sys.path)}, pass_fds=[screen.fd], start_new_session=True)
    return json.loads(done.stdout)


def main(fd, count, keys):
    line, pauses, seconds = Line(int(fd)), random.Random(1), []
    line.watch(1)
    for key in itertools.islice(itertools.cycle(json.loads(keys)), int(count)):
        line.watch(pauses.uniform(0, 0.1))
        seconds.append(line.press(key))
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
