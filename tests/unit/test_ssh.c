#include "support/unit.h"

#include "model/phrase.h"
#include "sources/nodes/link.h"
#include "sources/nodes/ssh/groups.h"
#include "sources/nodes/ssh/keys.h"
#include "sources/nodes/ssh/known_hosts.h"
#include "sources/nodes/ssh/launch.h"
#include "sources/nodes/ssh/login.h"
#include "sources/nodes/ssh/pattern.h"
#include "sources/nodes/ssh/peer.h"
#include "sources/nodes/ssh/refusal.h"
#include "sources/nodes/ssh/wire.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define KEY_TEXT "AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
#define KEY_FIELDS " ssh-ed25519 " KEY_TEXT

static void random_word(uint64_t *seed, const char *letters, char *word, size_t size)
{
    size_t length = unit_random(seed) % size;
    for (size_t i = 0; i < length; i++)
        word[i] = letters[unit_random(seed) % strlen(letters)];
    word[length] = '\0';
}

static void patterns_agree_with_fnmatch(void **state UNUSED)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char pattern[7], name[7];
        random_word(&seed, "ab*?", pattern, sizeof(pattern));
        random_word(&seed, "ab", name, sizeof(name));
        assert_int_equal(pattern_matches(pattern, strlen(pattern), name), fnmatch(pattern, name, 0) == 0);
    }
}

#define HASHED_N1 "|1|AAECAwQFBgcICQoLDA0ODxAREhM=|lUEcUUPZAbbEFu+qHoflhqg17Mc="

static bool finds_key(struct known_hosts *hosts, const char *name)
{
    struct host_keys keys = {0};
    struct buf key = {0};
    assert_true(keys_decode_base64(KEY_TEXT, strlen(KEY_TEXT), &key));
    known_hosts_find(hosts, name, &keys);
    bool trusted = host_keys_trust(&keys, &key);
    buf_free(&key);
    host_keys_free(&keys);
    return trusted;
}

/* The answer must not depend on what was asked before. */
static bool trusts(const char *file, const char *name)
{
    char *text = mem_strdup(file);
    struct known_hosts *hosts = known_hosts_parse(text);
    bool trusted = finds_key(hosts, name);
    finds_key(hosts, "n1");
    assert_int_equal(finds_key(hosts, name), trusted);
    known_hosts_free(hosts);
    free(text);
    return trusted;
}

static void known_hosts_trusts_only_plain_entries(void **state UNUSED)
{
    assert_true(trusts("N1" KEY_FIELDS " a comment\n", "n1"));
    assert_true(trusts("junk\n\n  a,n?\t" KEY_FIELDS "\r\n", "n1"));
    assert_true(trusts("n1" KEY_FIELDS "\n@revoked n2" KEY_FIELDS, "n1"));
    assert_true(trusts("a,n1,10.0.0.1" KEY_FIELDS, "n1"));
    assert_true(trusts(HASHED_N1 KEY_FIELDS, "n1"));
    assert_false(trusts(HASHED_N1 KEY_FIELDS, "n2"));
    assert_false(trusts("n1" KEY_FIELDS "\n@revoked " HASHED_N1 KEY_FIELDS, "n1"));
    assert_false(trusts("n1,!n1" KEY_FIELDS, "n1"));
    assert_false(trusts("n1" KEY_FIELDS, "n10"));
    assert_false(trusts("n1" KEY_FIELDS, "[n1]:2222"));
    assert_false(trusts("#n1" KEY_FIELDS, "#n1"));
    assert_false(trusts("n*,!n1" KEY_FIELDS, "n1"));
    assert_false(trusts("!n2" KEY_FIELDS, "n1"));
    assert_false(trusts("@revoked n1" KEY_FIELDS, "n1"));
    assert_false(trusts("n1" KEY_FIELDS "\n@revoked *" KEY_FIELDS, "n1"));
    assert_false(trusts("n1" KEY_FIELDS "\n@revoked * ssh-ed25519 damaged", "n1"));
    assert_false(trusts("@cert-authority n1" KEY_FIELDS, "n1"));
    assert_false(trusts("n1 ssh-rsa " KEY_TEXT, "n1"));
}

static bool grouped(const char *config, const char *left, const char *right)
{
    struct groups groups = {0};
    char *text = mem_strdup(config);
    groups_scan(&groups, text);
    char *left_key = groups_key(&groups, left), *right_key = groups_key(&groups, right);
    bool same = strcmp(left_key, right_key) == 0;
    free(left_key);
    free(right_key);
    free(text);
    groups_free(&groups);
    return same;
}

static void hosts_share_settings_only_when_nothing_tells_them_apart(void **state UNUSED)
{
    assert_true(grouped("", "n1", "n2"));
    assert_true(grouped("Host n*\n HostName %h-ib\nMatch final all\n# Host n1\n", "n1", "n2"));
    assert_true(grouped("Host n3 n4\n", "n1", "n2"));
    assert_false(grouped("Host n1\nHost n2\n", "n1", "n2"));
    assert_false(grouped("host=n1\n", "n1", "n2"));
    assert_false(grouped("Host * \"!n2\"\n", "n1", "n2"));
    assert_false(grouped("Match user root !host a,N1\n", "n1", "n2"));
    assert_false(grouped("HostName %h-ib\nMatch host n1-ib\n", "n1", "n2"));
    assert_false(grouped("Match exec \"test %h = n1\"\n", "n1", "n2"));
    assert_false(grouped("UserKnownHostsFile ~/.ssh/%h\n", "n1", "n2"));
    assert_false(grouped("CanonicalizeHostname yes\n", "n1", "n2"));
}

static void assert_hostname(const char *config, const char *of_n1, const char *expected_of_n2)
{
    struct groups groups = {0};
    char *text = mem_strdup(config);
    groups_scan(&groups, text);
    char *hostname = groups_hostname(&groups, "n1", of_n1, "N2");
    assert_string_equal(hostname ? hostname : "(ask ssh)", expected_of_n2);
    free(hostname);
    free(text);
    groups_free(&groups);
}

static void a_host_name_is_never_guessed(void **state UNUSED)
{
    assert_hostname("", "n1", "n2");
    assert_hostname("HostName %h-ib", "n1-ib", "n2-ib");
    assert_hostname("HostName n1-ib", "n1-ib", "n1-ib");
    assert_hostname("HostName n1", "n1", "(ask ssh)");
    assert_hostname("HostName n1-ib\nHostName %h-ib", "n1-ib", "(ask ssh)");
    assert_hostname("", "elsewhere", "(ask ssh)");
}

static void the_program_is_sent_once_however_the_bytes_arrive(void **state UNUSED)
{
    char *said =
        mem_printf("Hi\nfabtop-send-program %1$s\n\nfabtop-send-program %1$s\n\nfabtop-started\nhello",
                   agent_programs->machine);
    for (size_t cut = 0; cut < strlen(said) - 5; cut++) {
        struct launch launch;
        struct buf reply = {0};
        struct error error;
        launch_begin(&launch, NULL, &reply);
        buf_truncate(&reply, 0);
        struct cursor first = cursor_over(said, cut), second = cursor_over(said + cut, strlen(said) - cut);
        assert_true(launch_feed(&launch, &first, &reply, &error) &&
                    launch_feed(&launch, &second, &reply, &error));
        assert_true(launch.started);
        assert_int_equal(reply.length, *agent_programs->size);
        assert_string_equal((const char *)second.at, "hello");
        buf_free(&reply);
    }
    free(said);
}

static void what_ssh_says_is_private_and_clean(void **state UNUSED)
{
    struct stream_end end = {0};
    struct buf detail = {0};
    refusal_from_openssh(
        "REMOTE HOST IDENTIFICATION HAS CHANGED\r\nbob@n1:\030\033 Permission denied (publickey).\r\n", false,
        &end, &detail);
    assert_int_equal(end.reach, REACH_AUTH);
    assert_string_equal(detail.data,
                        "it refuses the login: \027bob@n1:?? Permission denied (publickey).\030");
    buf_free(&detail);
}

static void a_login_refuses_an_option_as_a_name(void **state UNUSED)
{
    struct config *config = config_new();
    struct vec argv = {0};
    struct error error;
    assert_false(ssh_login_argv(config, "-oProxyCommand=x", &argv, &error));
    assert_true(ssh_login_argv(config, "n1", &argv, &error));
    assert_int_equal(argv.count, 3);
    assert_string_equal(argv.items[2], "n1");
    vec_free_all(&argv);
    config_free(config);
}

static void a_wire_reads_a_ration_and_stops_at_its_memory_bound(void **state UNUSED)
{
    static const char banner[] = "SSH-2.0-chatty\r\n", ignore_packet[16] = {0, 0, 0, 12, 6, 2};
    static char chatter[100000];
    int ends[2];
    struct wire wire;
    for (size_t i = 0; i < sizeof(chatter); i++)
        chatter[i] = ignore_packet[i % sizeof(ignore_packet)];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    assert_int_equal(write(ends[1], banner, strlen(banner)), strlen(banner));
    assert_int_equal(write(ends[1], chatter, sizeof(chatter)), sizeof(chatter));
    assert_true(wire_open(&wire, ends[0]));
    wire_allow_reading(&wire);
    assert_int_equal(libssh2_session_handshake(wire.session, wire.fd), LIBSSH2_ERROR_EAGAIN);
    assert_in_range(wire.turn_bytes, 64 * 1024, 80 * 1024);
    assert_false(wire.flooded);

    void *hoard = wire_allocate(&wire, 3 << 20);
    wire_allow_reading(&wire);
    assert_int_not_equal(libssh2_session_handshake(wire.session, wire.fd), LIBSSH2_ERROR_EAGAIN);
    assert_true(wire.flooded && wire.turn_bytes == 0);
    libssh2_free(wire.session, hoard);
    wire_close(&wire);
    close(ends[1]);
}

static bool overdue_after(double delay, double floor_seconds, uint64_t quiet_ms)
{
    struct config config = {.delay = delay, .silence_floor = floor_seconds};
    struct live live = {.loop = uv_default_loop(), .config = &config};
    struct peer peer = {.pool = &(struct peer_pool){.live = &live}, .state = PEER_RUNNING, .reach = REACH_OK};
    peer.heard_ms = uv_now(live.loop) - quiet_ms;
    return peer_is_overdue(&peer);
}

static void silence_counts_from_two_intervals_or_the_floor(void **state UNUSED)
{
    assert_false(overdue_after(2, 1, 3800));
    assert_true(overdue_after(2, 1, 3990));
    assert_false(overdue_after(0.2, 1, 900));
    assert_true(overdue_after(0.2, 0, 400));
}

struct talker {
    struct batch_member member;
    int ends[2];
};

static size_t reads;

static void read_talker(void *context)
{
    struct talker *talker = context;
    assert_int_equal(read(talker->ends[0], &(char){0}, 1), 1);
    reads++;
}

static void make_all_talk(struct talker *talkers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_int_equal(write(talkers[i].ends[1], "x", 1), 1);
}

static void a_batch_is_read_in_parts_and_whole_before_a_sample(void **state UNUSED)
{
    static struct talker talkers[200];
    uv_loop_t *loop = uv_default_loop();
    struct batch *batch = batch_new(loop, 0.01);
    for (struct talker *talker = talkers; talker < talkers + COUNT_OF(talkers); talker++) {
        *talker = (struct talker){.member = {.on_readable = read_talker, .context = talker}};
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, talker->ends), 0);
        batch_join(batch, &talker->member, talker->ends[0]);
    }
    make_all_talk(talkers, COUNT_OF(talkers));
    batch_read(batch);
    assert_int_equal(reads, COUNT_OF(talkers));

    make_all_talk(talkers, COUNT_OF(talkers));
    for (size_t before = reads; reads < 2 * COUNT_OF(talkers); before = reads) {
        /* This runs the timers twice. */
        uv_run(loop, UV_RUN_ONCE);
        assert_true(reads - before <= 128);
    }
    for (struct talker *talker = talkers; talker < talkers + COUNT_OF(talkers); talker++) {
        batch_leave(&talker->member);
        close(talker->ends[0]);
        close(talker->ends[1]);
    }
    batch_free(batch);
    uv_run(loop, UV_RUN_DEFAULT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_agree_with_fnmatch),
        cmocka_unit_test(known_hosts_trusts_only_plain_entries),
        cmocka_unit_test(hosts_share_settings_only_when_nothing_tells_them_apart),
        cmocka_unit_test(a_host_name_is_never_guessed),
        cmocka_unit_test(the_program_is_sent_once_however_the_bytes_arrive),
        cmocka_unit_test(what_ssh_says_is_private_and_clean),
        cmocka_unit_test(a_login_refuses_an_option_as_a_name),
        cmocka_unit_test(a_wire_reads_a_ration_and_stops_at_its_memory_bound),
        cmocka_unit_test(silence_counts_from_two_intervals_or_the_floor),
        cmocka_unit_test(a_batch_is_read_in_parts_and_whole_before_a_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
