#include "rules/fabric/rails.h"

#include "base/map.h"
#include "base/text.h"
#include "model/phrase.h"
#include "rules/fabric/links.h"

#include <stdlib.h>

enum {
    /* A leaf serves a rail if it has this many of its cards, and a card is astray if the leaf's chief rail
     * has this many times as many. */
    RAIL_MAJORITY = 3,
};

struct railed_card {
    const struct row *port, *leaf;
    const char *host, *name;
    /* The same for hosts with the same set of cards; and then for the same card of those. */
    uint64_t kind, rail;
};

struct rail_tallies {
    /* By rail and leaf, by kind and leaf for its chief rail, and by rail alone for the leaf that has most. */
    struct guid_table index;
    struct vec all;
};

struct rail_tally {
    unsigned count;
    const struct railed_card *example;
};

static struct rail_tally *tally_of(struct rail_tallies *tallies, uint64_t what, const struct row *leaf)
{
    uint64_t key = map_hash_number(what, row_uint(leaf, DEVICE_GUID));
    struct rail_tally *tally = guid_table_get(&tallies->index, key, 0);

    if (!tally) {
        vec_push(&tallies->all, tally = mem_new(1, sizeof(*tally)));
        guid_table_add(&tallies->index, key, 0, tally);
    }
    return tally;
}

static void raise_tally(struct rail_tally *tally, unsigned count, const struct railed_card *card)
{
    if (count > tally->count)
        *tally = (struct rail_tally){count, card};
}

/* Those of hosts that have several. */
static void list_cards(const struct model *model, struct buf *cards)
{
    struct map by_host = {0};

    model_each (device, model, KIND_DEVICE) {
        const struct row *node = device_host(device);
        bool alone = node && node_first_device(node) == device && !device_next_of_node(device);

        if (row_text(device, DEVICE_NODE) && !alone && device_card_name(device) &&
            port_on_switch(port_peer(row_first_child(device, KIND_PORT))))
            vec_push(map_list(&by_host, row_text(device, DEVICE_NODE)), device);
    }
    map_each (entry, &by_host) {
        const struct vec *devices = entry->value;
        uint64_t kind = 0;

        vec_each (const struct row *, device, devices)
            kind += map_hash_text(row_uint(device, DEVICE_MODEL), device_card_name(device));
        for (size_t i = 0; devices->count > 1 && i < devices->count; i++) {
            const struct row *device = devices->items[i], *port = row_first_child(device, KIND_PORT);

            buf_add(cards,
                    &(struct railed_card){port, row_parent(port_peer(port)), row_text(device, DEVICE_NODE),
                                          device_card_name(device), kind,
                                          map_hash_text(kind, device_card_name(device))},
                    sizeof(struct railed_card));
        }
    }
    map_free_lists(&by_host);
}

static void report_host(const struct judge *judge, struct rail_tallies *tallies, const struct vec *astray)
{
    const struct railed_card *card = astray->items[0], *other = astray->items[astray->count - 1];
    const struct railed_card *chief = tally_of(tallies, card->kind, card->leaf)->example;
    const struct railed_card *home = tally_of(tallies, card->rail, NULL)->example;
    bool swapped = astray->count == 2 && chief->rail == other->rail;

    link_report(
        judge, card->port,
        (struct finding){
            .subject = judge_printf(judge, "rail %s", card->host),
            .severity = SEVERITY_WARNING,
            .message =
                swapped ? judge_printf(judge, "the cables of %s and %s are on each other's rail", card->name,
                                       other->name)
                : astray->count > 1
                    ? judge_printf(judge, "%zu of its cards are on other rails than those of like hosts",
                                   astray->count)
                    : judge_printf(judge, "%s is on the rail that like hosts use for %s", card->name,
                                   chief->name),
            .seen = judge_printf(judge, P_DEVICE " serves %s", device_short_name(card->leaf), chief->name),
            .expected = judge_printf(judge, "a leaf that serves %s, such as " P_DEVICE, card->name,
                                     device_short_name(home->leaf)),
            .next_step =
                swapped ? judge_printf(judge, "Swap the plugs in %s and %s of " P_HOST ".", card->name,
                                       other->name, card->host)
                        : "Move the cable to a leaf of its rail. If it is meant to be there, save a plan.",
        });
}

static void report_astray(const struct judge *judge, struct rail_tallies *tallies, const struct map *by_host)
{
    struct vec ports = {0};

    map_each (entry, by_host) {
        if (by_host->count <= FOLD_ABOVE)
            report_host(judge, tallies, entry->value);
        else
            vec_each (const struct railed_card *, card, (struct vec *)entry->value)
                vec_push(&ports, (void *)card->port);
    }
    if (ports.count)
        link_report_many(
            judge, &ports,
            (struct finding){
                .subject = "rails",
                .severity = SEVERITY_WARNING,
                .message =
                    judge_printf(judge, "%zu cards are on other rails than those of like hosts", ports.count),
                .next_step =
                    "Move each cable to a leaf of its rail. If they are meant to be there, save a plan."});
    vec_free(&ports);
}

void rails_judge(const struct judge *judge)
{
    struct rail_tallies tallies = {0};
    struct map astray = {0};
    struct buf list = {0};

    list_cards(judge->model, &list);

    struct railed_card *cards = (void *)list.data;
    size_t count = list.length / sizeof(*cards);

    for (size_t i = 0; i < count; i++) {
        unsigned here = ++tally_of(&tallies, cards[i].rail, cards[i].leaf)->count;

        raise_tally(tally_of(&tallies, cards[i].kind, cards[i].leaf), here, &cards[i]);
        raise_tally(tally_of(&tallies, cards[i].rail, NULL), here, &cards[i]);
    }
    for (size_t i = 0; i < count; i++) {
        unsigned least = RAIL_MAJORITY * tally_of(&tallies, cards[i].rail, cards[i].leaf)->count;

        if (tally_of(&tallies, cards[i].kind, cards[i].leaf)->count >= least &&
            tally_of(&tallies, cards[i].rail, NULL)->count >= least && port_live_peer(cards[i].port) &&
            !link_exempt(judge, cards[i].port))
            vec_push(map_list(&astray, cards[i].host), &cards[i]);
    }
    report_astray(judge, &tallies, &astray);
    map_free_lists(&astray);
    guid_table_free(&tallies.index);
    vec_free_all(&tallies.all);
    buf_free(&list);
}
