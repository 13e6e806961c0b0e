"""What real Torque and OpenPBS servers printed, played back to fabtop. The unit tests have Slurm's."""

import csv
import json
import shlex

import pytest

from dialogs import by_name

SERVERS = {"torque": "torque-6.1.3", "pbs": "openpbs-23.06.06"}
ASKED = {"torque": {"nodes": "pbsnodes -x", "jobs": "qstat -t -x", "queues": "qstat -Q -f"},
         "pbs": {"nodes": "pbsnodes -av -F json", "jobs": "qstat -t -f -F json", "queues": "qstat -Q -f -F json"}}


@pytest.fixture
def play(offline, real_data):
    def snapshot(flavour, **captures):
        folder = real_data / "schedulers/captured" / SERVERS[flavour]
        index = by_name(csv.DictReader((folder / "INDEX.tsv").open(), delimiter="\t", quoting=csv.QUOTE_NONE))
        script = '#!/bin/sh\ncase "${0##*/} $*" in\nqselect*) echo 1.head ;;\n'
        for subject, name in {"nodes": "nodes-healthy", "jobs": "jobs-none", "queues": "queues", **captures}.items():
            out, err = (shlex.quote(str(folder / f"{name}.{kind}")) for kind in ("out", "err"))
            script += (f'"{ASKED[flavour][subject]}"*) [ ! -e {out} ] || cat {out}; [ ! -e {err} ] || cat {err} >&2\n'
                       f'exit {index[name]["exit"]} ;;\n')
        for program in "pbsnodes", "qstat", "qselect":
            offline.space.write(f"bin/{program}", f"{script}esac\n", 0o755)
        return offline.snapshot("--scheduler", flavour, "--no-nodes", "-n", 1, check=False,
                                env={"PATH": f"{offline.dir}/bin:{offline.env['PATH']}"})

    snapshot.names = lambda flavour, pattern: sorted(
        {path.stem for path in (real_data / "schedulers/captured" / SERVERS[flavour]).glob(pattern)})
    return snapshot


def states(state):
    return {node["name"]: node["scheduler"]["state"] for node in state["nodes"] if node["scheduler"]}


@pytest.mark.parametrize("flavour", SERVERS)
def test_every_listing_is_read(play, flavour):
    for name in play.names(flavour, "nodes-*.out"):
        seen = states(play(flavour, nodes=name))
        assert seen and "unknown" not in seen.values() and not any("[" in host for host in seen), (name, seen)
    for name in play.names(flavour, "jobs-*.out"):
        state = play(flavour, jobs=name)
        assert by_name(state["sources"])["scheduler"]["status"] == "ok", name
        assert all(job["user"] in ("alice", "bob") for job in state["jobs"]), name
        assert state["jobs"] or name != "jobs-running"
    assert all(queue["started"] and queue["enabled"] for queue in state["queues"] if queue["name"] == "short")


@pytest.mark.parametrize("flavour", SERVERS)
def test_a_server_that_is_down_is_not_an_empty_cluster(play, flavour):
    for captures in {"nodes": "error-down"}, {"jobs": "error-down-qstat"}:
        assert by_name(play(flavour, **captures)["sources"])["scheduler"]["status"] in ("failed", "degraded")


def test_a_stale_or_offline_vnode_leaves_its_host_in_service(play):
    for name in "nodes-stale-vnode", "nodes-one-vnode-offline", "nodes-multi-vnode":
        assert states(play("pbs", nodes=name))["n1"] in ("idle", "busy"), name


@pytest.mark.parametrize("flavour, server, program, capture, job, expected", [
    ("slurm", "slurm-22.05.8", "sacct", "ended-sacct-epoch-duplicates", "6", ("hardware", "node_fail", "n3")),
    ("slurm", "slurm-26.05.3", "sacct", "ended-sacct-epoch-duplicates", "7", ("hardware", "node_fail", "n3")),
    ("pbs", SERVERS["pbs"], "qstat", "ended-qstat-one", "3.head", ("not-watched", "cancelled", "n[1-2]")),
    ("torque", SERVERS["torque"], "qstat", "ended-qstat-one", "3", ("not-watched", "cancelled", "n[1-2]"))])
def test_a_job_that_ended_before_the_recording(offline, real_data, flavour, server, program, capture, job, expected):
    offline.run("record", "run.ftr", "-n", 1)
    path = real_data / "schedulers/captured" / server / f"{capture}.out"
    offline.space.write(f"bin/{program}", f"#!/bin/sh\ncat {shlex.quote(str(path))}\n", 0o755)
    report = json.loads(offline.run("job", job, "--json", "--from", "run.ftr", "--scheduler", flavour,
                                    env={"PATH": f"{offline.dir}/bin:{offline.env['PATH']}"}).stdout)
    assert (report["verdict"], report["state"], report["hostlist"]) == expected
