"""Fails on an include that runs the wrong way, and on a struct tag with two meanings. Takes the tree's root."""

import re
import sys
from collections import defaultdict
from pathlib import Path

BELOW = ["base/", "config/", "model/"]
SOURCE = BELOW + ["sources/source.h"]
SCREEN = ["base/", "model/"]
# What a part may include beside its own files. The longest name that fits a file is its part.
MAY_INCLUDE = {
    "base/": [],
    "config/": ["base/"],
    "model/": ["base/"],
    "programs/agent/": ["base/", "model/"],
    "programs/fabric/": BELOW,
    "sources/": BELOW,
    "sources/fabric/": SOURCE + ["programs/fabric/protocol.h", "programs/fabric/topology.h"],
    "sources/routes/": SOURCE + ["sources/fabric/source.h", "sources/fabric/forwarding.h"],
    "sources/cabling/": SOURCE,
    "sources/parts/": SOURCE,
    "sources/history/": SOURCE,
    "sources/scheduler/": SOURCE,
    "sources/nodes/": SOURCE + ["sources/scheduler/scheduler.h", "programs/agent/protocol.h", "programs/agent/wire.h",
                                "programs/agent/collect/collector.h", "programs/agent/collect/run.h",
                                "programs/agent/collect/kernel_patterns.h"],
    "rules/": BELOW + ["sources/history/history.h"],
    "record/": BELOW,
    "export/": BELOW,
    "reports/": BELOW + ["record/", "export/json.h"],
    "actions/": BELOW + ["sources/", "rules/rules.h", "programs/agent/protocol.h"],
    "check/": BELOW + ["sources/", "rules/", "actions/"],
    "engine/": BELOW + ["sources/", "rules/", "actions/", "record/", "export/", "reports/"],
    "tui/term/": SCREEN + ["config/"],
    "tui/widgets/": SCREEN + ["tui/term/"],
    "tui/views/": SCREEN + ["tui/term/", "tui/widgets/"],
    "tui/details/": SCREEN + ["tui/term/", "tui/widgets/", "tui/views/"],
    "tui/": BELOW + ["tui/", "engine/session.h", "engine/inquiry.h", "record/player.h", "record/cut.h", "export/",
                     "check/check.h", "check/accept.h", "reports/report.h", "reports/document.h",
                     "reports/ticket.h"],
}


def part_of(name):
    return max((part for part in MAY_INCLUDE if name.startswith(part)), key=len, default=None)


def mistakes(root):
    tags = defaultdict(list)
    for path in sorted(path for top in ("backend", "tui") for path in (root / top).rglob("*.[ch]")):
        shown, text = str(path.relative_to(root)), path.read_text()
        part = part_of(re.sub("^backend/", "", shown))
        if not part:
            yield f"{shown}: its folder is not in tests/layers.py"
            continue
        for included in re.findall(r'^#include "(.*)"', text, re.M):
            name = f"tui/{included}" if (root / "tui" / included).exists() else included
            if ".." in name or (part_of(name) != part and not name.startswith(tuple(MAY_INCLUDE[part]))):
                yield f"{shown}: {part} may not include {name}"
        for tag in re.findall(r"\bstruct (\w+) \{", text):
            tags[tag].append(shown)
    yield from (f"struct {tag} is defined in {' and '.join(files)}" for tag, files in tags.items() if len(files) > 1)


if __name__ == "__main__":
    sys.exit("\n".join(mistakes(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1])) or None)
