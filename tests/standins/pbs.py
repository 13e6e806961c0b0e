"""A stand-in for the commands of Torque and OpenPBS, which no distribution packages.

It takes only the options that the real commands take, as read in their source, and prints their formats with
their known flaws. Usage: pbs.py STATE.json PROGRAM ARGUMENTS. Changes are appended to STATE.json.calls.
"""

import getopt
import json
import os
import re
import sys

CLOCK = r"\d{2,}:[0-5]\d:[0-5]\d"


def xml(tag, value):
    """As Torque prints it: nothing is escaped, and '<' becomes byte 14."""
    if isinstance(value, dict):
        return f"<{tag}>{''.join(xml(key, item) for key, item in value.items() if item != '')}</{tag}>"
    return f"<{tag}>{value.replace('<', chr(14))}</{tag}>"


def print_xml(tag, key, records):
    print(f"<Data>{''.join(xml(tag, {key: name, **record}) for name, record in records.items())}</Data>")


def print_json(member, records):
    print(json.dumps({"pbs_version": "23.06.06", "pbs_server": "head", **({member: records} if records else {})},
                     indent=4, separators=(",", ":")))


def mark(node, offline, note_key, note):
    if offline is not None:
        words = [word for word in node["state"].split(",") if word not in ("free", "offline")]
        node["state"] = ",".join(words + ["offline"] * offline) or "free"
    if note is not None:
        node[note_key] = note


def torque_pbsnodes(state, arguments):
    options, names = getopt.gnu_getopt(arguments, "coxN:")
    options = dict(options)
    if options == {"-x": ""} and not names:
        return print_xml("Node", "name", state["nodes"])
    assert names and ("-o" in options) != ("-c" in options) and len(options.get("-N", "").encode()) <= 256
    for name in names:
        # Torque's pbsnodes exits with 0 even when the server refuses.
        if name in state["refused"]:
            print(f"Error setting note attribute for {name} - Unauthorized Request  MSG=error in permissions "
                  "(PERM_OPorMGR)", file=sys.stderr)
        else:
            mark(state["nodes"][name], "-o" in options, "note", options.get("-N"))
    return None


def pbs_pbsnodes(state, arguments):
    options, names = getopt.getopt(arguments, "aorvC:F:")
    options = dict(options)
    if options == {"-a": "", "-v": "", "-F": "json"} and not names:
        return print_json("nodes", state["nodes"])
    assert names and ("-o" in options) != ("-r" in options)
    # The real one stores other bytes than it was given, if they are not ASCII.
    comment = options["-C"].encode()[:79].decode("ascii", "replace") if "-C" in options else None
    complaints = [mark_host(state, name, "-o" in options, comment) for name in names]
    return "\n".join(f"Error marking node {name} - {text}" for name, text in zip(names, complaints) if text) or None


def mark_host(state, host, offline, comment):
    """The server looks for a MOM of that name at the usual port, and changes all of its vnodes."""
    vnodes = {name: vnode for name, vnode in state["nodes"].items()
              if vnode.get("Mom", name) == host and vnode.get("Port", 15002) == 15002}
    if host in state["refused"] or not vnodes:
        return "Unauthorized Request " if vnodes else "Unknown node "
    stale = [name for name, vnode in vnodes.items() if "Stale" in vnode["state"]]
    for name in set(vnodes) - set(stale):
        mark(vnodes[name], offline, "comment", comment)
    return stale and f"Modification failed for {','.join(stale)}"


def print_queues(queues):
    for name, queue in queues.items():
        print(f"Queue: {name}")
        for key, value in queue.items():
            for suffix, text in value.items() if isinstance(value, dict) else [("", value)]:
                print(f"    {key}{'.' * bool(suffix)}{suffix} = {text}")
        print()


def qstat(state, arguments):
    options, rest = getopt.getopt(arguments, "Qftx" if state["flavour"] == "torque" else "QftF:")
    options = dict(options)
    assert not rest or state["flavour"] == "pbs"
    if state["flavour"] == "pbs":
        assert "-f" in options and options["-F"] == "json"
        jobs = {name: job for name, job in state["jobs"].items() if name in rest or not rest}
        print_json(*(("Queue", state["queues"]) if "-Q" in options else ("Jobs", jobs)))
    elif "-Q" in options:
        assert set(options) == {"-Q", "-f"}
        print_queues(state["queues"])
    else:
        assert "-x" in options
        print('<?xml version="1.0"?>')
        print_xml("Job", "Job_Id", state["jobs"])


def qselect(state, arguments):
    assert state["flavour"] == "pbs" and arguments[:2] == ["-T", "-s"]
    for name, job in state["jobs"].items():
        if job["job_state"] in arguments[2]:
            print(name)


def qalter(state, arguments):
    option, resource, job = arguments
    assert option == "-l"
    if state["flavour"] == "pbs" and "[" in job:
        return f"qalter: Invalid request {job}"
    state["jobs"][job]["Resource_List"]["walltime"] = re.fullmatch(f"walltime=({CLOCK})", resource)[1]


def qdel(state, arguments):
    force = ["-p"] if state["flavour"] == "torque" else ["-W", "force"]
    forced = arguments[:len(force)] == force
    dead = {name.split(".")[0] for name, node in state["nodes"].items() if "down" in node["state"]}
    for job in arguments[len(force) * forced:]:
        if not forced and state["jobs"][job].get("exec_host", "").split("/")[0] in dead:
            return f"qdel: Server could not connect to MOM {job}"
        del state["jobs"][job]
    return None


def change_vnode(state, name, attribute, rest):
    vnode = state["nodes"][name]
    if name in state["refused"] or "Stale" in vnode["state"]:
        return f"qmgr obj={name} svr=default: Unauthorized Request"
    if attribute == "state":
        assert rest[1] == "offline"
        return mark(vnode, {"+=": True, "-=": False}[rest[0]], None, None)
    assert attribute == "comment"
    vnode.pop("comment", None)
    return mark(vnode, None, "comment", re.fullmatch(r'"([^"&]+)"', rest[1])[1] if rest else None)


def qmgr(state, arguments):
    option, directive = arguments
    verb, kind, name, attribute, *rest = directive.split(maxsplit=5)
    assert (option, len(rest)) == ("-c", {"set": 2, "unset": 0}[verb])
    return {"node": change_vnode, "queue": change_queue}[kind](state, name, attribute, rest)


def change_queue(state, name, attribute, rest):
    queue = state["queues"][name]
    if attribute in ("started", "enabled"):
        queue[attribute] = {"true": "True", "false": "False"}[rest[1].lower()]
        return
    if attribute == "disallowed_types":
        assert state["flavour"] == "torque"
        old = set(filter(None, queue.pop(attribute, "").split(",")))
        new = rest and {"=": {rest[1]}, "+=": old | {rest[1]}, "-=": old - {rest[1]}}[rest[0]]
        if new:
            queue[attribute] = ",".join(sorted(new))
        return
    group = re.fullmatch(r"(resources_(?:min|max))\.walltime", attribute)[1]
    queue.pop(group, None)
    if rest:
        assert rest[0] == "=" and re.fullmatch(CLOCK, rest[1])
        queue[group] = {"walltime": rest[1]}


def main(path, program, *arguments):
    with open(path) as file:
        before = file.read()
    state = json.loads(before)
    torque = state["flavour"] == "torque"
    if arguments == ("--version",):
        return print("Version: 6.1.3", file=sys.stderr) if torque else print("pbs_version = 23.06.06")
    if state["garble"]:
        return print("Segmentation fault")
    commands = {"pbsnodes": torque_pbsnodes if torque else pbs_pbsnodes, "qstat": qstat, "qalter": qalter,
                "qdel": qdel, "qselect": qselect, "qmgr": qmgr}
    complaint = commands[program](state, list(arguments))
    if state != json.loads(before):
        with open(f"{path}.calls", "a") as calls:
            print(json.dumps([program, *arguments]), file=calls)
        with open(f"{path}.new", "w") as file:
            json.dump(state, file)
        os.replace(f"{path}.new", path)
    return complaint


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
