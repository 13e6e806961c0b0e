"""The steps of docs/architecture.md for a new metric, and the mistakes that the build and the lint refuse."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import layers

BACKEND = Path(__file__).parents[2] / "backend"
ROWS = """
KIND(FAN, "fans", WIRE("fan", 2), .parent = KIND_NODE)
FIELD(FAN, NODE, "node", HOST, "Its node", .key = true, .hidden = true)
FIELD(FAN, ID, "id", NUMBER, "Its place", .key = true)
FIELD(FAN, INLET, "inlet_celsius", SIGNED, "The air that it takes in", .metric = "fan_inlet_celsius")
COUNTER(FAN, CLOCK, "clock", "When it was read", .hidden = true)
COUNTER(FAN, STALLS, "stalls", "Times that it stopped", .clock = FAN_CLOCK, .metric = "fan_stalls_total")
"""
READER = """
#include "export/json.h"
#include "export/prometheus.h"
#include "programs/agent/collect/report.h"
#include "sources/nodes/decoder.h"
#include <stdio.h>

static bool take(void *decoder, char *line)
{
    struct message message;
    return message_parse(line, &message) && decoder_take(decoder, &message, 1000, &(struct error){0});
}

int main(void)
{
    struct model *model = model_new();
    struct decoder decoder = {.model = model, .node = "n1", .greeted = true};
    struct prometheus_sample *sample = prometheus_sample_new();
    struct report report = {0};
    struct buf out = {0};

    update_row(model, KIND_NODE, KEY(.text = {"n1"}));
    for (int pass = 1; pass <= 3; pass++) {
        struct buf lines = {0};
        report_row(&report, KIND_FAN);
        report_key_int(&report, FAN_ID, 4);
        report_signed(&report, FAN_INLET, -3);
        report_counter(&report, FAN_CLOCK, pass * 1000000);
        report_counter(&report, FAN_STALLS, pass == 1 ? 5 : 7);
        report_end(&report, KIND_FAN, &lines);
        for (int i = 0; i < 6; i++)
            report_event(&lines, SEVERITY_WATCH, "a fan \033[31mstalled");
        if (message_feed(&(struct buf){0}, lines.data, lines.length, take, &decoder) != FEED_OK)
            return 1;
        update_commit(model);
        const struct row *fan = model_first(model, KIND_FAN);
        buf_printf(&out, "%d ", row_known(fan, FAN_STALLS_DELTA) ? (int)row_int(fan, FAN_STALLS_DELTA) : -1);
    }
    buf_puts(&out, "\f");
    json_write_model(model, &out);
    buf_puts(&out, "\f");
    prometheus_take(sample, model);
    prometheus_format(sample, &out);
    return fputs(out.data, stdout) < 0;
}
"""
SOURCES = [f"base/{name}.c" for name in "mem error buf vec map text units pool file state_file".split()] + """
    base/home.c base/hostlist.c base/node_file.c base/words.c
    model/**/*.c export/json.c export/prometheus.c sources/nodes/decoder.c sources/nodes/fields.c
    sources/nodes/clock.c sources/nodes/memos.c sources/nodes/mlxlink.c
    programs/agent/protocol.c programs/agent/wire.c programs/agent/collect/report.c""".split()


def compile_with(folder, rows, reader, *arguments):
    table = folder / "model/metrics/node.def"
    table.parent.mkdir(parents=True, exist_ok=True)
    table.write_text((BACKEND / "model/metrics/node.def").read_text() + rows)
    (folder / "reader.c").write_text(reader)
    return subprocess.run(["cc", "-std=c11", "-D_GNU_SOURCE", '-DFABTOP_VERSION="0"', "-I.", f"-I{BACKEND}", "reader.c",
                           *arguments], cwd=folder, capture_output=True, text=True)


def test_rows_and_a_reader_make_a_metric(tmp_path):
    sources = [path for pattern in SOURCES for path in BACKEND.glob(pattern)]
    built = compile_with(tmp_path, ROWS, READER, *sources, "-ljansson", "-lm")
    assert built.returncode == 0, built.stderr
    gains, state, metrics = subprocess.check_output(tmp_path / "a.out", text=True).split("\f")
    state = json.loads(state)
    assert gains.split() == ["-1", "2", "0"]
    assert state["nodes"][0]["fans"][0]["inlet_celsius"] == -3
    assert 'fabtop_fan_inlet_celsius{node="n1",id="4"} -3\n' in metrics
    assert '# TYPE fabtop_fan_stalls_total counter\nfabtop_fan_stalls_total{node="n1",id="4"} 7\n' in metrics
    assert [(event["node"], event["severity"]) for event in state["events"]] == [("n1", "watch")] * 10
    assert not any("\033" in event["message"] for event in state["events"])
    assert sum("left out" in event["message"] for event in state["events"]) == 1


@pytest.mark.parametrize("right, wrong", [
    ("FAN_INLET, -3", "FAN_INLTE, -3"),
    ("report_signed(&report, FAN_INLET", "report_int(&report, FAN_INLET"),
    ("report_signed(&report, FAN_INLET", "report_int(&report, PORT_LID"),
    ('SIGNED, "The air', 'NUMBER, "The air'),
    ('WIRE("fan", 2), ', ""),
])
def test_a_mistake_does_not_compile(tmp_path, right, wrong):
    arguments = ["-fsyntax-only", BACKEND / "programs/agent/wire.c"]
    assert compile_with(tmp_path, ROWS, READER, *arguments).returncode == 0
    assert compile_with(tmp_path, ROWS.replace(right, wrong), READER.replace(right, wrong), *arguments).returncode


@pytest.mark.parametrize("path, line, complaint", [
    ("tui/console/act.c", '#include "actions/action.h"', "tui/ may not include actions/action.h"),
    ("tui/views/jobs.c", '#include "details/detail.h"', "tui/views/ may not include tui/details/detail.h"),
    ("backend/base/buf.c", '#include "config/config.h"', "base/ may not include config/config.h"),
    ("backend/sources/source.c", '#include "rules/rules.h"', "sources/ may not include rules/rules.h"),
    ("backend/rules/table.c", "struct plan {", "struct plan is defined in"),
])
def test_the_lint_names_a_wrong_include(tmp_path, path, line, complaint):
    for top in ("backend", "tui"):
        shutil.copytree(BACKEND.parent / top, tmp_path / top)
    with open(tmp_path / path, "a") as file:
        print(line, file=file)
    found, = layers.mistakes(tmp_path)
    assert complaint in found
