"""What `cmake --install` and the packages hold, and that it runs with the checkout gone."""

import json
import re
import shlex
import shutil

import pytest

from lab import Workspace, namespaces_work
from lab.runner import bin_dir
from lab.users import IS_ROOT
from lab.workspace import HERE

LAB = dict(hosts=2, slurm=False)
SOURCE, BUILD = HERE.parent.parent, bin_dir().parent
FILES = """bin/fabtop bin/fabtop-fabric bin/fabtop-agent lib/systemd/system/fabtop-record.service
    share/bash-completion/completions/fabtop share/fabtop/fabtop.conf share/fabtop/fabtop-alerts.yml
    share/fabtop/themes/default.ini share/man/man1/fabtop.1 share/man/man5/fabtop.conf.5
    share/man/man8/fabtop-fabric.8 share/man/man8/fabtop-agent.8 share/doc/fabtop/docs/install.md""".split()

pytestmark = pytest.mark.skipif("FABTOP_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text(),
                                reason="nobody installs a sanitized build")


@pytest.fixture(scope="module")
def space():
    with Workspace("install") as workspace:
        yield workspace


@pytest.fixture(scope="module")
def prefix(space):
    space.run(["cmake", "--install", BUILD, "--prefix", space.dir / "first"])
    return (space.dir / "first").rename(space.dir / "moved")


def package(space, kind):
    space.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-G", kind.upper(), "-B", space.dir], timeout=300)
    return next(space.dir.glob(f"fabtop*.{kind}"))


def assert_runs_without_the_checkout(fabtop, prefix):
    """Hides the source and the build under empty mounts, where namespaces allow it."""
    assert [name for name in FILES if not (prefix / name).is_file()] == []
    fabtop.program = prefix / "bin/fabtop"
    argv = fabtop.argv("snapshot", "--json", "-d", 0.2, "-c", prefix / "share/fabtop/fabtop.conf")
    if namespaces_work():
        hide = "".join(f"mount -n -t tmpfs gone {shlex.quote(str(folder))}; " for folder in (BUILD, SOURCE))
        argv = ["unshare", "--mount", *([] if IS_ROOT else ["--map-current-user", "--keep-caps"]),
                "sh", "-ec", hide + 'exec "$@"', "sh", *argv]
    state = json.loads(fabtop.space.run(argv, fabtop.env).stdout)
    assert len(state["ports"]) == 12
    assert [(node["reach"], len(node["sockets"])) for node in state["nodes"]] == [("ok", 2)] * 2


def test_it_runs_from_a_prefix_that_was_moved(fabtop, prefix):
    assert_runs_without_the_checkout(fabtop, prefix)


def test_it_runs_from_the_deb(fabtop, space):
    deb = package(space, "deb")
    depends = space.run(["dpkg-deb", "-f", deb, "Depends"]).stdout
    assert all(name in depends for name in ("libibmad", "libssh2", "libncursesw", "openssh-client"))
    space.run(["dpkg-deb", "-x", deb, space.dir / "deb"])
    assert_runs_without_the_checkout(fabtop, space.dir / "deb/usr")


@pytest.mark.skipif(not shutil.which("rpmbuild"), reason="needs rpmbuild")
def test_the_rpm_holds_every_file_and_no_shared_folder(space):
    query = ["rpm", "--dbpath", space.dir / "rpmdb", "-qpl", package(space, "rpm")]
    listed = {name.removesuffix(".gz") for name in space.run(query).stdout.split()}
    assert {f"/usr/{name}" for name in FILES} <= listed
    assert [name for name in listed if "fabtop" not in name and ".build-id" not in name] == []


def test_the_manual_renders_and_lists_every_option(space, prefix):
    pages = {}
    for page in prefix.glob("share/man/*/*"):
        done = space.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", "-rLL=200n", page])
        assert done.stderr == "" and "@" not in done.stdout
        pages[page.name] = done.stdout
    for command in [], ["record"], ["check"], ["probe"]:
        flags = set(re.findall(r"--[a-z-]+", space.run([prefix / "bin/fabtop", *command, "--help"]).stdout))
        assert len(flags) > 3 and {flag for flag in flags if flag not in pages["fabtop.1"]} == set()
    assert "record_max_age" in pages["fabtop.conf.5"] and "[rule NAME]" in pages["fabtop.conf.5"]


@pytest.mark.parametrize("line, expected", [
    ("fabtop re", "record relay replay report"), ("fabtop record --text", "--textfile"), ("fabtop snapshot --text", ""),
    ("fabtop --scheduler s", "slurm"), ("fabtop probe j", "jitter"), ("fabtop -d ", ""),
    ("fabtop --theme d", "default"), ("fabtop probe files ", ""),
])
def test_completion(space, prefix, line, expected):
    words = line.split(" ")
    script = (f"source {prefix}/share/bash-completion/completions/fabtop; COMP_WORDS=({shlex.join(words)});"
              f"COMP_CWORD={len(words) - 1}; _fabtop fabtop {shlex.join(words[:-3:-1])}; echo ${{COMPREPLY[@]}}")
    assert sorted(space.run(["bash", "-c", script]).stdout.split()) == expected.split()


def test_the_completion_passes_shellcheck(space, prefix):
    space.run(["shellcheck", "-s", "bash", prefix / "share/bash-completion/completions/fabtop"])


def test_the_command_of_the_systemd_unit_records(fabtop, prefix):
    unit = (prefix / "lib/systemd/system/fabtop-record.service").read_text()
    program, *arguments = re.search(r"^ExecStart=(.*) \$FABTOP_OPTIONS$", unit, re.M)[1].split()
    (fabtop.dir / "recordings").mkdir()
    fabtop.program = prefix / "bin" / program
    fabtop.run(*(word.replace("/var/lib/fabtop/", "") for word in arguments), "-d", 0.2, "-n", 2)
    assert len(fabtop.snapshot("--from", "recordings")["ports"]) == 12
