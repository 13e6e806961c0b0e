"""Options, exit statuses and the list of nodes."""

import json
import os

import pytest

from lab import Hardware


@pytest.mark.parametrize("arguments, cause", [
    (["--dealy", "2"], "unknown option --dealy; the nearest is --delay"),
    (["snapshot", "--js"], "unknown option --js"),
    (["snapshot", "-Z"], "unknown option -Z"),
    (["snapshto"], "the nearest is 'snapshot'"),
    (["snapshot", "-d", "0"], "--delay: 0 is outside"),
    (["snapshot", "-n", "x"], "not a whole number"),
    (["snapshot", "-w", "n[1-"], "is not closed"),
    (["snapshot", "-w", "^absent"], "absent: No such file"),
    (["snapshot", "-x", "n[2-1]"], "runs backwards"),
    (["snapshot", "-w", "n[1-99999999999]"], "limit of 100000"),
    (["snapshot", "-c", "absent.conf"], "absent.conf: No such file"),
    (["snapshot", "--anonymize"], "does not apply to snapshot"),
    (["snapshot", "--at", "03:12"], "needs --from"),
    (["snapshot", "--from", "x", "--at", "noon"], "'noon' is not a time"),
    (["snapshot", "extra"], "unexpected argument 'extra'"),
    (["cut", "one"], "usage: fabtop cut PATH OUT"),
    (["cut", "a", "b", "--since", "\x1b[2J"], "'?[2J' is not a time"),
])
def test_wrong_usage_exits_2_and_names_the_cause(offline, arguments, cause):
    result = offline.run(*arguments, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_check_exits_3_for_wrong_usage(offline):
    assert offline.run("--bogus", "check", check=False).returncode == 3


def test_an_unknown_rule_names_its_line(offline):
    offline.config.write_text("\n[rule stale-sesion]\nenabled = no\n")
    result = offline.run("snapshot", check=False)
    assert result.returncode == 2
    assert "fabtop.conf:2: unknown rule 'stale-sesion'; the nearest is 'stale-session'" in result.stderr


def test_a_misspelt_name_in_uniformity_ignore_is_refused(offline):
    offline.config.write_text("uniformity_ignore = system.kernel, firmware bois\n")
    result = offline.run("snapshot", check=False)
    assert result.returncode == 2
    assert "uniformity_ignore: unknown name 'bois'; the nearest is 'bios'" in result.stderr


def test_help_lists_only_the_commands_own_options(offline):
    assert "--anonymize" in offline.run("cut", "--help").stdout
    general = offline.run("--help").stdout
    assert "--fabric-via COMMAND" in general and "replay PATH" in general and "--anonymize" not in general


def test_the_users_config_is_found_and_the_example_is_valid(offline):
    offline.config.write_text(offline.run("--example-config").stdout.replace("#delay = 2\n", "delay = 0.03\n"))
    output = offline.run("snapshot", "--json", "--no-fabric", "--no-nodes", "--scheduler=none", bare=True).stdout
    assert json.loads(output)["delay_seconds"] == 0.03


def test_the_list_of_nodes(offline):
    def names(*options):
        return {node["name"] for node in offline.snapshot("--no-nodes", "-n", 1, *options)["nodes"]}

    this_host = os.uname().nodename.split(".")[0]
    offline.config.write_text("extra_nodes = login[1-2].invalid\n")
    offline.space.write("hosts", "n1 slots=4\r\nn2 slots=4\r\n")
    assert names() == {this_host, "login1.invalid", "login2.invalid"}
    assert names("-w", "+n1", "-x", f"login2,{this_host}") == {"login1.invalid", "n1"}
    assert names("-w", "^hosts", "-wn[2-3]") == {"n1", "n2", "n3"}


def test_output_that_cannot_be_written_is_a_failure(offline):
    command = ["sh", "-c", 'exec "$@" >/dev/full', "sh", *offline.argv("snapshot", "-n", 1)]
    result = offline.space.run(command, offline.env, False)
    assert result.returncode == 1 and "No space left" in result.stderr


def test_a_tilde_in_a_path_is_the_home_folder(offline):
    offline.config.write_text("state_dir = ~/st\n")
    Hardware(offline.dir / "node").add_hca(1)
    offline.run("check", "--sysroot", "node", check=False, env={"HOME": str(offline.dir / "me")})
    assert (offline.dir / "me/st").is_dir() and not (offline.dir / "~").exists()


def test_an_exclusion_that_matches_nothing_is_told(offline):
    done = offline.run("snapshot", "-w", "n[1-2]", "-x", "n1,n03", "--no-nodes", "-n", 1, check=False)
    assert "n03" in done.stdout + done.stderr


@pytest.mark.parametrize("limit", range(4, 12))
def test_too_few_descriptors_are_an_error(offline, limit):
    if b"__asan_init" in offline.program.read_bytes():
        pytest.skip("AddressSanitizer needs descriptors of its own")
    run = offline.start("snapshot", "-n", 1, under=["prlimit", f"--nofile={limit}"])
    assert run.wait(30) > 0 and "ulimit -n" in run.output()
