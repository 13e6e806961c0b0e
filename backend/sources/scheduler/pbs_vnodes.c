#include "sources/scheduler/pbs_vnodes.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "sources/scheduler/pbs_family.h"
#include "sources/scheduler/reason.h"

#include <stdlib.h>
#include <string.h>

/* The server writes this, and takes it away again unless someone has changed it. */
#define SERVER_COMMENT "node down"
#define USUAL_PORT "15002"

/* Its MOM no longer reports it. It takes no jobs, and the server refuses to change it. */
static bool is_stale(const struct listed_vnode *vnode)
{
    return family_has_word(vnode->state, "stale");
}

static bool is_offline(const struct listed_vnode *vnode)
{
    return family_has_word(vnode->state, "offline");
}

static size_t server_comment_length(const char *comment)
{
    return comment && text_starts_with(comment, SERVER_COMMENT ":") ? strcspn(comment, ";") : 0;
}

static const char *peoples_comment(const struct listed_vnode *vnode)
{
    const char *rest = vnode->comment ? vnode->comment + server_comment_length(vnode->comment) : "";

    return rest == vnode->comment ? rest : rest + strspn(rest, "; ");
}

/* It is in service, or fabtop took it out. */
static bool is_ours_to_change(const struct listed_vnode *vnode)
{
    char *own = reason_own_parts(peoples_comment(vnode));
    bool ours = !is_offline(vnode) || *own;

    free(own);
    return ours;
}

static void add_once(struct vec *seen, struct buf *out, const char *separator, const char *text)
{
    if (!text || !*text || vec_has_text(seen, text))
        return;
    vec_push(seen, (void *)text);
    buf_separate(out, separator);
    buf_puts(out, text);
}

/* Leaves out the stale ones, and those that someone else has taken offline, unless that leaves none. */
static void choose_vnodes(const struct vec *vnodes, struct vec *chosen, struct buf *held_back)
{
    bool any_current = false, any_ours = false;

    vec_each (const struct listed_vnode *, vnode, vnodes) {
        any_current |= !is_stale(vnode);
        any_ours |= !is_stale(vnode) && is_ours_to_change(vnode);
    }
    vec_each (struct listed_vnode *, vnode, vnodes) {
        if (any_current && is_stale(vnode))
            continue;
        if (!any_ours || is_ours_to_change(vnode)) {
            vec_push(chosen, vnode);
            continue;
        }
        buf_separate(held_back, "; ");
        buf_printf(held_back, "%s is offline%s%s", vnode->name, *peoples_comment(vnode) ? ": " : "",
                   peoples_comment(vnode));
    }
}

static bool is_plain_host(const char *host, const struct vec *vnodes)
{
    const struct listed_vnode *only = vnodes->items[0];

    return vnodes->count == 1 && text_equal(only->name, host) &&
           (!only->mom || text_equal(only->mom, host)) && (!only->port || text_equal(only->port, USUAL_PORT));
}

static void keep_vnode(struct batch_node *node, const struct listed_vnode *listed)
{
    struct batch_vnode *vnode = mem_new(1, sizeof(*vnode));

    *vnode = (struct batch_vnode){mem_strdup(listed->name), mem_strdup(peoples_comment(listed)),
                                  is_offline(listed)};
    vec_push(&node->vnodes, vnode);
}

/* A host is offline only when all of its vnodes are. */
void vnodes_add_host(struct batch_report *report, const char *host, const struct vec *vnodes)
{
    struct vec chosen = {0}, seen_states = {0}, seen_comments = {0}, seen_queues = {0};
    struct buf states = {0}, reason = {0}, queues = {0}, held_back = {0};
    bool any_online = false, has_jobs = false;

    choose_vnodes(vnodes, &chosen, &held_back);
    vec_each (const struct listed_vnode *, vnode, &chosen)
        any_online |= !is_offline(vnode);
    vec_each (const struct listed_vnode *, vnode, &chosen) {
        if (!any_online || !is_offline(vnode))
            add_once(&seen_states, &states, ",", vnode->state);
        add_once(&seen_comments, &reason, "; ", peoples_comment(vnode));
    }
    struct batch_node *node = batch_add_node(report, host, buf_text(&states), buf_text(&reason));

    vec_each (const struct listed_vnode *, vnode, vnodes) {
        has_jobs |= vnode->has_jobs;
        if (node)
            node->gpus += vnode->gpus;
        add_once(&seen_queues, &queues, ",", vnode->queue);
        if (node && !node->remark && server_comment_length(vnode->comment))
            node->remark = mem_strndup(vnode->comment, server_comment_length(vnode->comment));
    }
    if (node) {
        family_judge_node(node, has_jobs);
        node->held_back = mem_strdup(held_back.data);
        node->partitions = mem_strdup(queues.data);
        for (size_t i = 0; !is_plain_host(host, vnodes) && i < chosen.count; i++)
            keep_vnode(node, chosen.items[i]);
    }
    struct buf *texts[] = {&states, &reason, &queues, &held_back};
    struct vec *lists[] = {&chosen, &seen_states, &seen_comments, &seen_queues};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        buf_free(texts[i]);
        vec_free(lists[i]);
    }
}

char *vnodes_plain_comment(const char *comment)
{
    /* From U+00C0 on. */
    static const char letters[] = "AAAAAAACEEEEIIIIDNOOOOOxOUUUUYTsaaaaaaaceeeeiiiidnooooo/ouuuuyty";
    struct buf plain = {0};

    for (const unsigned char *at = (const unsigned char *)comment; *at; at++) {
        if (*at == 0xc3 && (at[1] & 0xc0) == 0x80)
            buf_add(&plain, &letters[at[1] & 0x3f], 1);
        else if ((*at & 0xc0) != 0x80)
            buf_add_u8(&plain, *at >= ' ' && *at < 0x7f ? *at : '?');
    }
    return buf_take(&plain);
}

static void add_directive(struct vec *commands, char *directive)
{
    struct vec *argv = mem_new(1, sizeof(*argv));

    batch_add_words(argv, "qmgr", "-c", NULL);
    vec_push(argv, directive);
    vec_push(commands, argv);
}

/* It stands in double quotes in qmgr's own language, which has no escapes and refuses an ampersand. */
static void add_comment(struct vec *commands, const struct batch_vnode *vnode, const char *comment)
{
    char *plain = vnodes_plain_comment(comment);

    for (char *at = plain; (at = strpbrk(at, "\"&\\"));)
        *at = (char)(*at == '"' ? '\'' : *at == '&' ? '+' : '/');
    add_directive(commands, *plain ? mem_printf("set node %s comment = \"%s\"", vnode->name, plain)
                                   : mem_printf("unset node %s comment", vnode->name));
    free(plain);
}

/* Each vnode keeps the words that others gave it. Our mark comes first and goes last, so that a vnode which
 * is left half done is still known for ours. */
static void change_vnode(const struct batch_vnode *vnode, bool drains, const char *own_parts,
                         struct vec *commands)
{
    char *others = reason_without(vnode->comment, NULL, NULL);
    char *comment = own_parts ? mem_printf("%s%s%s", others, *others && *own_parts ? "; " : "", own_parts)
                              : mem_strdup(vnode->comment);

    if (!drains && vnode->offline)
        add_directive(commands, mem_printf("set node %s state -= offline", vnode->name));
    if (!text_equal(comment, vnode->comment))
        add_comment(commands, vnode, comment);
    if (drains && !vnode->offline)
        add_directive(commands, mem_printf("set node %s state += offline", vnode->name));
    free(comment);
    free(others);
}

/* A host's name, perhaps with an index in brackets. */
static bool name_is_safe(const char *name)
{
    char *copy = mem_strdup(name);

    for (char *at = copy + (*copy != '\0'); (at = strpbrk(at, "[]"));)
        *at = '_';
    bool safe = hostlist_name_is_safe(copy);

    free(copy);
    return safe;
}

bool batch_vnode_commands(const struct batch_node *node, const struct batch_change *change,
                          struct vec *commands, struct error *error)
{
    vec_each (const struct batch_vnode *, vnode, &node->vnodes)
        if (!name_is_safe(vnode->name))
            return error_set(error, "the name of one of its vnodes cannot be given to a command");
    char *own_parts = change->reason ? reason_own_parts(change->reason) : NULL;

    vec_each (const struct batch_vnode *, vnode, &node->vnodes)
        change_vnode(vnode, change->verb == VERB_DRAIN, own_parts, commands);
    free(own_parts);
    return true;
}
