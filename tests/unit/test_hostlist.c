#include "support/unit.h"

#include "base/hostlist.h"
#include "base/hostset.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static void check_names(const char *list, const char *expected)
{
    struct vec names = {0};
    struct buf joined = {0};
    struct error error = {""};

    hostlist_expand_argument(list, &names, &error);
    assert_string_equal(error.text, "");
    text_add_command(&joined, &names);
    assert_string_equal(buf_text(&joined), expected);
    vec_free_all(&names);
    buf_free(&joined);
}

static void check_refusal(const char *list, const char *cause)
{
    struct vec names = {0};
    struct error error;

    assert_false(hostlist_expand_argument(list, &names, &error));
    assert_contains(error.text, cause);
    vec_free_all(&names);
}

static void lists_expand_as_in_pdsh_and_slurm(void **state UNUSED)
{
    check_names("n[8-10]", "n8 n9 n10");
    check_names("n[08-10,003],login", "n08 n09 n10 n003 login");
    check_names("r[1-2]n[01-02]-ib.site", "r1n01-ib.site r1n02-ib.site r2n01-ib.site r2n02-ib.site");
    check_names(" a, b c,,", "a b c");
    check_names("10.0.0.[1-2]", "10.0.0.1 10.0.0.2");
}

static void wrong_lists_name_the_cause(void **state UNUSED)
{
    check_refusal("n[1-3", "is not closed");
    check_refusal("n1-3]", "has no [");
    check_refusal("n[3-1]", "runs backwards");
    check_refusal("n[]", "numbers and ranges");
    check_refusal("n[a-c]", "numbers and ranges");
    check_refusal("n[1,[2]]", "has no [");
    check_refusal("-oProxyCommand=x", "starts with a letter or digit");
    check_refusal("a;b", "starts with a letter or digit");
    check_refusal("n[1-999999999999]", "limit of 100000");
    check_refusal("n[1-999][1-999][1-999]", "limit of 100000");
    check_refusal("^/nonexistent", "No such file");

    char *name = mem_printf("n%0*d", HOST_NAME_LIMIT, 1);

    check_refusal(name, "at most 253 characters");
    name[HOST_NAME_LIMIT] = '\0';
    check_names(name, name);
    free(name);
}

static char *file_argument(const char *content)
{
    return mem_printf("^%s", unit_file("my nodes", content, strlen(content)));
}

static void node_files_work_as_people_keep_them(void **state UNUSED)
{
    static const char *const files[] = {
        "n1\nn2\nn3\n",
        "\xef\xbb\xbf# rack=1\r\nn1 \r\n\r\n\tn2 # spare\r\nn3",
        "n1 slots=4 max_slots=8\nn2 slots = 4\nn3\n",
        "n1:16\nn2:16\nn3:2:ifhn=n3-ib\n",
        "n1 np=8 bigmem\nn2:ts np=8\nn3 gpu\n",
        "n[1-2],n3\n",
        "n1 n2 n3\n",
        "NODELIST\nn[1-3]\n",
        "Hostname\n\nn1\nn2\nn3\n",
        "n1 n2\nn3 slots=4\n",
        "n1\nn1\nn2\nn2\nn3\nn3\n",
    };

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char *argument = file_argument(files[i]);

        check_names(argument, "n1 n2 n3");
        free(argument);
    }
    char *argument = file_argument("n1\n\nn[2\n");

    check_refusal(argument, "nodes:3: hostlist 'n[2'");
    unit_file("my nodes", "\xff\xfen\0", 4);
    check_refusal(argument, "UTF-16");
    free(file_argument("n1 bigmem\nn2\n"));
    check_refusal(argument, "nodes:1: is 'bigmem' a host?");
    free(file_argument("Compute nodes\nn1\n"));
    check_refusal(argument, "nodes:1: 'Compute' looks like a title");
    unit_file("my nodes", "# none\n", 7);
    check_refusal(argument, "names no host");
    free(argument);
}

static void repeats_do_not_count_towards_the_limit(void **state UNUSED)
{
    struct buf text = {0};
    struct vec names = {0};
    struct error error;

    for (int i = 0; i < 2000 * 64; i++)
        buf_printf(&text, "n%d\n", i / 64);
    char *argument = file_argument(text.data);

    assert_true(hostlist_expand_argument(argument, &names, &error));
    assert_int_equal(names.count, 2000);
    vec_free_all(&names);
    free(argument);
    buf_free(&text);
}

static void lists_fold(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"n3,n1,n2,n2,n7,login", "login,n[1-3,7]"},
        {"n09,n10,n11,n9", "n[09,9-11]"},
        {"n099,n100", "n[099-100]"},
        {"r1n1,r1n2,r2n1", "r1n[1-2],r2n1"},
        {"n1.dc2.site,n2.dc2.site", "n[1-2].dc2.site"},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct vec names = {0};

        assert_true(hostlist_expand(cases[i][0], &names, &error));
        char *folded = hostlist_fold(&names);

        assert_string_equal(folded, cases[i][1]);
        free(folded);
        vec_free_all(&names);
    }
}

static void folding_never_changes_the_set(void **state UNUSED)
{
    for (uint64_t seed = 0; seed < 50000;) {
        struct vec names = {0}, back = {0};
        struct error error;

        for (int i = 0; i < 40; i++) {
            int width = (int)(unit_random(&seed) % 4), number = (int)(unit_random(&seed) % 14);

            vec_push(&names, mem_printf(unit_random(&seed) % 4 ? "n%0*d" : "n%0*d-ib", width, number));
        }
        char *folded = hostlist_fold(&names);

        assert_true(hostlist_expand(folded, &back, &error));
        vec_sort_unique(&names);
        assert_int_equal(back.count, names.count);
        vec_each (const char *, name, &names)
            assert_true(vec_has_text(&back, name));
        free(folded);
        vec_free_all(&names);
        vec_free_all(&back);
    }
}

static void a_short_name_finds_its_host_only_when_that_is_certain(void **state UNUSED)
{
    struct hostset set = {0};
    struct error error;

    assert_true(hostset_add_list(&set, "a.one,a.two,b.one,c,10.0.0.1", &error));
    assert_string_equal(hostset_find(&set, "B"), "b.one");
    assert_string_equal(hostset_find(&set, "c.one"), "c");
    assert_string_equal(hostset_find(&set, "a.two"), "a.two");
    assert_null(hostset_find(&set, "a"));
    assert_null(hostset_find(&set, "b.two"));
    assert_null(hostset_find(&set, "10"));
    hostset_free(&set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_expand_as_in_pdsh_and_slurm),
        cmocka_unit_test(wrong_lists_name_the_cause),
        cmocka_unit_test(node_files_work_as_people_keep_them),
        cmocka_unit_test(repeats_do_not_count_towards_the_limit),
        cmocka_unit_test(lists_fold),
        cmocka_unit_test(folding_never_changes_the_set),
        cmocka_unit_test(a_short_name_finds_its_host_only_when_that_is_certain),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
