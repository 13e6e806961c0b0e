#include "support/unit.h"

#include "base/buf.h"
#include "base/file.h"
#include "sources/scheduler/batch.h"

#include <stdlib.h>

static struct batch_report report;
static struct error error;

/* Fields of Slurm end with ~F here, and records with ~R. */
static bool parse(const struct scheduler_ops *ops, enum batch_subject subject, const char *text)
{
    char *copy = mem_strdup(text);

    batch_report_free(&report);
    bool parsed = batch_parse(ops, subject, copy, "~", &report, &error);
    free(copy);
    return parsed;
}

static const struct batch_node *node(const char *name)
{
    assert_non_null(map_get(&report.nodes, name));
    return map_get(&report.nodes, name);
}

static const struct batch_job *job(const char *id)
{
    assert_non_null(map_get(&report.jobs, id));
    return map_get(&report.jobs, id);
}

static void slurm_states(UNUSED void **state)
{
    static const struct {
        const char *brief, *complete;
        enum batch_state state;
        bool drained, reboot_pending;
    } cases[] = {
        {"idle*", "", BATCH_IDLE, false, false},
        {"mixed-", "mixed+planned", BATCH_BUSY, false, false},
        {"allocated+", "", BATCH_BUSY, false, false},
        {"draining@", "", BATCH_DRAINING, true, true},
        {"drained*", "", BATCH_DRAINED, true, false},
        {"drained", "down+drain", BATCH_DOWN, true, false},
        {"reboot", "idle+drain+reboot_requested", BATCH_DRAINED, true, true},
        {"reboot^", "down+reboot_issued", BATCH_BOOTING, false, true},
        {"idle~", "", BATCH_OFF, false, false},
        {"drained~", "idle+cloud+drain+powered_down", BATCH_OFF, true, false},
        {"idle%", "", BATCH_OFF, false, false},
        {"idle!", "idle+power_down", BATCH_IDLE, false, false},
        {"allocated#", "", BATCH_BOOTING, false, false},
        {"maint", "", BATCH_MAINTENANCE, false, false},
        {"down$", "", BATCH_MAINTENANCE, false, false},
        {"failing", "", BATCH_DRAINING, false, false},
        {"inval", "", BATCH_DRAINED, true, false},
        {"newfangled", "", BATCH_UNKNOWN, false, false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *text = mem_printf("n1~F%s~F%s~Fnone~R\n", cases[i].brief, cases[i].complete);
        assert_true(parse(&slurm_ops, SUBJECT_NODES, text));
        assert_int_equal(node("n1")->state, cases[i].state);
        assert_int_equal(node("n1")->drained, cases[i].drained);
        assert_int_equal(node("n1")->reboot_pending, cases[i].reboot_pending);
        free(text);
    }
}

static void slurm_keeps_the_records_around_an_odd_one(UNUSED void **state)
{
    assert_true(
        parse(&slurm_ops, SUBJECT_NODES,
              "CLUSTER: a\nn[1-2]~Fdrained~F~Ftwo|\nlines~R\nn[3~Fidle~F~Fnone~R\nALL~Fidle~F~Fnone~R\n"
              "~Fn/a~Fn/a~Fnone~R\nn[2,4]~Fidle~F~Fnone~R\n"));
    assert_int_equal(report.nodes.count, 3);
    assert_int_equal(report.skipped, 2);
    assert_string_equal(node("n2")->reason, "two|\nlines");
    assert_string_equal(node("n4")->reason, "");
}

static void slurm_jobs(UNUSED void **state)
{
    assert_true(parse(&slurm_ops, SUBJECT_JOBS,
                      "7_2~Fann~Fp~FRUNNING~F1-02:03:04~FUNLIMITED~Fn[1-3]~Fa\nb~R\n"
                      "8+0~Fbo~Fp~FSUSPENDED~FINVALID~F5:00~Fn1~F~R\n"));
    assert_int_equal(job("7_2")->elapsed_seconds, 93784);
    assert_int_equal(job("7_2")->limit_seconds, BATCH_NO_LIMIT);
    assert_int_equal(job("7_2")->nodes.count, 3);
    assert_int_equal(job("8+0")->elapsed_seconds, BATCH_NOT_KNOWN);
    assert_int_equal(job("8+0")->limit_seconds, 300);
}

static void torque_xml_that_is_not_well_formed(UNUSED void **state)
{
    assert_true(parse(&torque_ops, SUBJECT_NODES,
                      "<Data><Node><name>a</name><state>offline</state><jobs>0/1.s</jobs>"
                      "<note>R&D \016b> ]]> &amp; \xff\xef\xbf\xbf</note></Node>"
                      "<Node><name>b</name><state>free</Node>"
                      "<Node><name>c</name><state>down</state><power_state>Hibernate</power_state></Node>"
                      "<Node><name>-d</name><state>free</state></Node></Data>"));
    assert_int_equal(node("a")->state, BATCH_DRAINING);
    assert_string_equal(node("a")->reason, "R&D <b> ]]> & ????");
    assert_int_equal(node("c")->state, BATCH_OFF);
    assert_int_equal(report.skipped, 2);
}

static void torque_jobs_and_queues(UNUSED void **state)
{
    assert_true(
        parse(&torque_ops, SUBJECT_JOBS,
              "<?xml version=\"1.0\"?>\n<Data><Job><Job_Id>5[2].s.org</Job_Id><Job_Owner>ann@h</Job_Owner>"
              "<resources_used><walltime>181:00:05</walltime></resources_used><job_state>R</job_state>"
              "<exec_host>b/0-3,5+a/0+b/7</exec_host></Job>"
              "<Job><Job_Id>6.s</Job_Id><job_state>C</job_state><exec_host>a/0</exec_host></Job></Data>"));
    assert_int_equal(report.jobs.count, 1);
    assert_string_equal(job("5[2]")->user, "ann");
    assert_int_equal(job("5[2]")->nodes.count, 2);
    assert_int_equal(job("5[2]")->elapsed_seconds, 181 * 3600 + 5);

    assert_true(parse(&torque_ops, SUBJECT_QUEUES,
                      "Queue: q\n    resources_max.walltime = 720:00:00\n"
                      "    disallowed_types = job_array,inter\n\tactive\n\n"));
    const struct batch_queue *queue = map_get(&report.queues, "q");
    assert_int_equal(queue->max_seconds, 720 * 3600);
    assert_true(queue->refuses_interactive && queue->refuses_other_types);
}

static void pbs_vnodes_make_one_host(UNUSED void **state)
{
    assert_true(
        parse(&pbs_ops, SUBJECT_NODES,
              "{\"nodes\":{\"a\":{\"state\":\"free\"},\"a[0]\":{\"state\":\"offline\"},"
              "\"a[1]\":{\"state\":\"free\",\"jobs\":[\"1.s\"]},\"odd\":7,"
              "\"v\":{\"state\":\"offline\",\"comment\":4711,\"resources_available\":{\"host\":\"b\"}}}}"));
    assert_int_equal(report.nodes.count, 2);
    assert_int_equal(report.skipped, 1);
    assert_int_equal(node("a")->state, BATCH_BUSY);
    assert_int_equal(node("b")->state, BATCH_DRAINED);
    assert_string_equal(node("b")->reason, "4711");
}

static void pbs_keeps_the_comment_of_each_vnode(UNUSED void **state)
{
    assert_true(parse(&pbs_ops, SUBJECT_NODES,
                      "{\"nodes\":{\"a\":{\"state\":\"free\",\"comment\":\"loan\"},"
                      "\"a[0]\":{\"state\":\"offline\",\"comment\":\"bad GPU\"},"
                      "\"a[1]\":{\"state\":\"free\",\"comment\":\"loan\"}}}"));
    assert_string_equal(node("a")->reason, "loan");
    assert_string_equal(node("a")->held_back, "a[0] is offline: bad GPU");
}

static void pbs_json_that_one_job_spoils(UNUSED void **state)
{
    assert_true(parse(
        &pbs_ops, SUBJECT_JOBS,
        "{\n\"Jobs\":{\n\"1.s\":{\n\"Job_Name\":007,\n\"X\":\"a\\(\"b\",\n\"job_state\":\"R\",\n"
        "\"exec_host\":\"a/0*8+b/0*8\"\n},\n\"2.s\":{\n\"job_state\":\"R\",\n\"Y\\\":\":inf\n}\n}\n}\n"));
    assert_string_equal(job("1")->name, "007");
    assert_int_equal(job("1")->nodes.count, 2);
    assert_int_equal(report.jobs.count, 2);
}

static void nonsense_is_never_an_empty_cluster(UNUSED void **state)
{
    const struct scheduler_ops *const all[] = {&slurm_ops, &torque_ops, &pbs_ops};

    for (size_t i = 0; i < COUNT_OF(all); i++) {
        for (enum batch_subject subject = 0; subject < SUBJECT_CLUSTER; subject++) {
            if (!all[i]->listings[subject].parse)
                continue;
            assert_false(parse(all[i], subject, "Segmentation fault\n"));
            assert_int_equal(parse(all[i], subject, "\n"), subject != SUBJECT_NODES);
        }
    }
    assert_false(
        parse(&torque_ops, SUBJECT_NODES, "<Data><Node><name>a</name><state>free</state></Node><No"));
    assert_true(parse(&pbs_ops, SUBJECT_JOBS, "{\"timestamp\":1,\"pbs_version\":\"23\"}"));
}

static void parse_capture(const char *server, const char *name, enum batch_subject subject)
{
    char *path = mem_printf("%s/schedulers/captured/%s/%s.out", getenv("FABTOP_REAL_DATA"), server, name);
    struct buf text = {0};

    assert_true(file_read_text(path, 1 << 20, &text, &error));
    buf_puts(&text, "\n");
    batch_report_free(&report);
    assert_true(batch_parse(&slurm_ops, subject, text.data, "|MARK", &report, &error));
    assert_int_equal(report.skipped, 0);
    buf_free(&text);
    free(path);
}

static void what_real_slurm_servers_printed(UNUSED void **state)
{
    static const char *const servers[] = {"slurm-22.05.8", "slurm-26.05.3"};

    if (!getenv("FABTOP_REAL_DATA"))
        skip();
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        parse_capture(servers[i], "nodes-healthy", SUBJECT_NODES);
        assert_int_equal(node("n1")->state, BATCH_IDLE);
        parse_capture(servers[i], "nodes-faulty", SUBJECT_NODES);
        map_each (entry, &report.nodes)
            assert_int_not_equal(node(entry->key)->state, BATCH_UNKNOWN);
        parse_capture(servers[i], "nodes-faulty-scontrol", SUBJECT_DETAILS);
        assert_string_equal(node("n1")->name, "n1");
        parse_capture(servers[i], "jobs-none", SUBJECT_JOBS);
        assert_int_equal(report.jobs.count, 0);
        parse_capture(servers[i], "jobs-running", SUBJECT_JOBS);
        assert_int_equal(job(i ? "6" : "5")->nodes.count, 2);
        parse_capture(servers[i], "queues", SUBJECT_QUEUES);
        assert_non_null(map_get(&report.queues, "batch"));
    }
}

static bool build(const struct scheduler_ops *ops, enum batch_verb verb, const char *name, const char *reason,
                  const char *wanted)
{
    struct vec names = {0}, argv = {0};
    struct buf line = {0};

    vec_push(&names, (void *)name);
    bool built = batch_command(
        ops, &(struct batch_change){.verb = verb, .names = &names, .reason = reason, .seconds = 93784}, &argv,
        &error);
    vec_each (const char *, word, &argv)
        buf_printf(&line, "%s|", word);
    assert_string_equal(buf_text(&line), wanted);
    vec_free(&names);
    vec_free_all(&argv);
    buf_free(&line);
    return built;
}

static void commands(UNUSED void **state)
{
    build(&slurm_ops, VERB_DRAIN, "n1", "\"q\" x",
          "scontrol|update|NodeName=n1|State=DRAIN|Reason=\"\"q\" x\"|");
    build(&slurm_ops, VERB_WALLTIME, "7_2", NULL, "scontrol|update|JobId=7_2|TimeLimit=1-02:03:04|");
    build(&torque_ops, VERB_UNDRAIN, "n1", "", "pbsnodes|-c|-N||n1|");
    build(&pbs_ops, VERB_UNDRAIN, "n1", NULL, "pbsnodes|-r|n1|");
    build(&pbs_ops, VERB_QUEUE_MIN, "q", NULL, "qmgr|-c|set queue q resources_min.walltime = 26:03:04|");
}

static void dangerous_names_reach_no_command(UNUSED void **state)
{
    static const char *const nodes[] = {"ALL", "all", "-a", ":property", "n1,n2", "n[1-2]", "n1 n2", ""};

    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        assert_false(build(&slurm_ops, VERB_DRAIN, nodes[i], "x", ""));
        assert_false(build(&torque_ops, VERB_DRAIN, nodes[i], "x", ""));
    }
    assert_false(build(&torque_ops, VERB_DELETE_JOB, "all", NULL, ""));
    assert_false(build(&torque_ops, VERB_QUEUE_MAX, "q;delete queue r", NULL, ""));
    assert_false(build(&slurm_ops, VERB_REFUSE_INTERACTIVE, "q", NULL, ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slurm_states),
        cmocka_unit_test(slurm_keeps_the_records_around_an_odd_one),
        cmocka_unit_test(slurm_jobs),
        cmocka_unit_test(torque_xml_that_is_not_well_formed),
        cmocka_unit_test(torque_jobs_and_queues),
        cmocka_unit_test(pbs_vnodes_make_one_host),
        cmocka_unit_test(pbs_keeps_the_comment_of_each_vnode),
        cmocka_unit_test(pbs_json_that_one_job_spoils),
        cmocka_unit_test(what_real_slurm_servers_printed),
        cmocka_unit_test(nonsense_is_never_an_empty_cluster),
        cmocka_unit_test(commands),
        cmocka_unit_test(dangerous_names_reach_no_command),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    batch_report_free(&report);
    return failed;
}
