#include "engine/server/protocol.h"

#include "actions/action.h"
#include "model/phrase.h"

#include <stdlib.h>
#include <string.h>

char *protocol_read_string(struct cursor *in)
{
    uint64_t length = cursor_varint(in);
    const char *bytes = cursor_bytes(in, length);

    return mem_strndup(bytes ? bytes : "", bytes ? length : 0);
}

const char *protocol_read_name(struct cursor *in, struct map *names)
{
    char *name = protocol_read_string(in);

    if (!map_get(names, name))
        map_put(names, name, phrase_plain(name));
    const char *kept = map_get(names, name);
    free(name);
    return kept;
}

/* No list is longer than the bytes that are left. */
static size_t read_count(struct cursor *in)
{
    uint64_t count = cursor_varint(in);

    in->failed |= count > in->left;
    return in->failed ? 0 : count;
}

static void add_optional(struct buf *out, const char *text)
{
    buf_add_u8(out, text != NULL);
    if (text)
        buf_add_string(out, text);
}

static char *read_optional(struct cursor *in)
{
    return cursor_u8(in) ? protocol_read_string(in) : NULL;
}

/* It is cleaned, since the other end may be on another host. */
static char *read_phrase(struct cursor *in, bool optional)
{
    char *text = optional ? read_optional(in) : protocol_read_string(in);
    struct buf clean = {0};

    if (!text)
        return NULL;
    phrase_add_clean(&clean, text);
    free(text);
    return buf_take(&clean);
}

void protocol_add_rows(struct buf *out, const struct vec *rows)
{
    buf_add_varint(out, rows->count);
    vec_each (const struct row *, row, rows) {
        const struct key *key = row_key(row);

        buf_add_string(out, kind_table[row_kind(row)].id);
        for (size_t i = 0; i < COUNT_OF(key->text); i++) {
            add_optional(out, key->text[i]);
            buf_add_varint(out, key->number[i]);
        }
    }
}

void protocol_read_rows(struct cursor *in, const struct model *model, struct vec *rows)
{
    for (size_t count = read_count(in); count && !in->failed; count--) {
        char id[64];
        struct row_ref ref = {.kind = schema_find_kind(cursor_string(in, id, sizeof(id)))};

        for (size_t i = 0; i < COUNT_OF(ref.key.text); i++) {
            ref.key.text[i] = read_optional(in);
            ref.key.number[i] = cursor_varint(in);
        }
        struct row *row = row_ref_find(&ref, model);
        if (row)
            vec_push(rows, row);
        row_ref_set(&ref, NULL);
    }
}

void protocol_add_plan(struct buf *out, const struct plan *plan)
{
    buf_add_string(out, plan->name);
    buf_add_string(out, plan->title);
    buf_add_string(out, plan->overruled_by ? plan->overruled_by : "");
    add_optional(out, plan->operator_name);
    add_optional(out, plan->meaning);
    buf_add_u8(out, plan->can_cancel);
    buf_add_varint(out, plan->typed_count);
    buf_add_varint(out, plan->targets.count);
    vec_each (const struct plan_target *, target, &plan->targets) {
        buf_add_string(out, target->label);
        add_optional(out, target->node);
        add_optional(out, target->result);
        buf_add_u8(out, (uint8_t)target->outcome);
        buf_add_u8(out, target->waits);
    }
    buf_add_varint(out, plan->notes.count);
    vec_each (const struct plan_note *, note, &plan->notes) {
        buf_add_u8(out, (uint8_t)note->severity);
        buf_add_string(out, note->text);
    }
    buf_add_varint(out, plan->inputs.count);
    vec_each (const struct plan_input *, input, &plan->inputs) {
        buf_add_string(out, input->name);
        buf_add_string(out, input->label);
        buf_add_string(out, input->value);
        buf_add_u8(out, input->optional);
    }
    buf_add_varint(out, plan->commands.count);
    vec_each (const char *, command, &plan->commands)
        buf_add_string(out, command);
}

static void read_target(struct cursor *in, struct plan *plan)
{
    struct plan_target *target = mem_new(1, sizeof(*target));

    target->label = read_phrase(in, false);
    target->node = read_phrase(in, true);
    target->result = read_phrase(in, true);
    target->outcome = cursor_u8(in) % (OUTCOME_FAILED + 1);
    target->waits = cursor_u8(in);
    plan->done_count += target->outcome == OUTCOME_DONE;
    plan->failed_count += target->outcome == OUTCOME_FAILED;
    vec_push(&plan->targets, target);
}

static void read_note(struct cursor *in, struct plan *plan)
{
    struct plan_note *note = mem_new(1, sizeof(*note));

    note->severity = cursor_u8(in) % (SEVERITY_CRITICAL + 1);
    note->text = read_phrase(in, false);
    vec_push(&plan->notes, note);
}

static void read_input(struct cursor *in, struct plan *plan, struct map *names)
{
    struct plan_input *input = mem_new(1, sizeof(*input));

    input->name = protocol_read_name(in, names);
    input->label = protocol_read_name(in, names);
    input->value = read_phrase(in, false);
    input->optional = cursor_u8(in);
    vec_push(&plan->inputs, input);
}

void protocol_read_plan(struct cursor *in, struct plan *plan, struct map *names)
{
    plan_free_contents(plan);
    plan->done_count = plan->failed_count = 0;
    plan->name = protocol_read_name(in, names);
    plan->title = protocol_read_name(in, names);
    plan->overruled_by = protocol_read_name(in, names);
    plan->overruled_by = *plan->overruled_by ? plan->overruled_by : NULL;
    plan->operator_name = read_phrase(in, true);
    plan->meaning = read_phrase(in, true);
    plan->can_cancel = cursor_u8(in);
    plan->typed_count = cursor_varint(in);
    for (size_t count = read_count(in); count; count--)
        read_target(in, plan);
    for (size_t count = read_count(in); count; count--)
        read_note(in, plan);
    for (size_t count = read_count(in); count; count--)
        read_input(in, plan, names);
    for (size_t count = read_count(in); count; count--)
        vec_push(&plan->commands, read_phrase(in, false));
    in->failed |= !plan->targets.count;
}

void protocol_add_player(struct buf *out, const struct player_state *state, const struct player_mark *parts,
                         size_t count)
{
    const struct player_span *span = &state->span;
    const int64_t times[] = {span->first_ms, span->last_ms, span->current_ms, span->first_time_ms,
                             span->last_time_ms};

    for (size_t i = 0; i < COUNT_OF(times); i++)
        buf_add_zigzag(out, times[i]);
    buf_add_u8(out, state->after_gap);
    buf_add_u8(out, state->thinned);
    buf_add_string(out, state->fell_short ? state->why.text : "");
    for (const struct player_mark *part = parts; part < parts + count; part++) {
        buf_add_zigzag(out, part->position_ms);
        buf_add_u8(out, (uint8_t)(part->severity << 2 | (unsigned)part->action << 1 | part->gap));
    }
}

void protocol_read_player(struct cursor *in, struct player_state *state, struct player_mark *parts,
                          size_t count)
{
    struct player_span *span = &state->span;
    int64_t *const times[] = {&span->first_ms, &span->last_ms, &span->current_ms, &span->first_time_ms,
                              &span->last_time_ms};

    for (size_t i = 0; i < COUNT_OF(times); i++)
        *times[i] = cursor_zigzag(in);
    state->after_gap = cursor_u8(in);
    state->thinned = cursor_u8(in);
    state->fell_short = *cursor_string(in, state->why.text, sizeof(state->why.text));
    for (struct player_mark *part = parts; part < parts + count; part++) {
        part->position_ms = cursor_zigzag(in);
        unsigned bits = cursor_u8(in);
        part->severity = bits >> 2 & 3;
        part->action = bits & 2;
        part->gap = bits & 1;
    }
}
