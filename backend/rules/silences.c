#include "rules/silences.h"

#include "base/hostlist.h"
#include "base/words.h"
#include "model/findings.h"

#include <stdlib.h>

void silences_read(struct silences *silences, const struct model *model)
{
    model_each (silence, model, KIND_SILENCE) {
        char *links = mem_strdup(row_text(silence, SILENCE_LINKS)), *rest = links;
        struct vec hosts = {0};

        hostlist_expand(row_string(silence, SILENCE_NODES), &hosts, &(struct error){0});
        vec_each (const char *, host, &hosts)
            vec_push(map_list(&silences->places, host), silence);
        for (const char *link; (link = strsep(&rest, " ")) && *link;)
            vec_push(map_list(&silences->places, link), silence);
        vec_free_all(&hosts);
        free(links);
    }
}

void silences_free(struct silences *silences)
{
    map_free_lists(&silences->places);
}

static void consider(const struct silences *silences, const struct row *finding, const char *place,
                     const struct row **longest)
{
    const struct vec *list = place ? map_get(&silences->places, place) : NULL;

    if (list)
        vec_each (const struct row *, silence, list)
            if (row_int(silence, SILENCE_UNTIL) > row_int(*longest, SILENCE_UNTIL) &&
                (!row_text(silence, SILENCE_RULES) ||
                 list_has_word(row_text(silence, SILENCE_RULES), row_text(finding, FINDING_RULE))))
                *longest = silence;
}

const struct row *silences_of_host(const struct silences *silences, const struct row *finding,
                                   const char *host)
{
    const struct row *longest = NULL;

    consider(silences, finding, host, &longest);
    return longest;
}

const struct row *silences_of_link(const struct silences *silences, const struct row *finding, uint64_t guid,
                                   uint64_t port)
{
    const struct model *model = row_model(finding);
    const struct row *longest = NULL, *own = silences->places.count ? model_port(model, guid, port) : NULL;
    const uint64_t ends[2][2] = {{guid, port},
                                 {row_uint(own, PORT_PEER_GUID), row_uint(own, PORT_PEER_PORT)}};

    for (size_t i = 0; silences->places.count && i < COUNT_OF(ends); i++) {
        consider(silences, finding, link_place(ends[i][0], ends[i][1]).text, &longest);
        consider(silences, finding, link_place(ends[i][0], 0).text, &longest);
        consider(silences, finding,
                 row_text(model_find(model, KIND_DEVICE, KEY(.number = {ends[i][0]})), DEVICE_NODE),
                 &longest);
    }
    return longest;
}
