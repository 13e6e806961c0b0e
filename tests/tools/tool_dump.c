/* Prints every stored cell of every sample of a recording, hidden ones too, for tests to search. */
#include "base/units.h"
#include "record/unpacker.h"

#include <inttypes.h>
#include <stdio.h>

static void print_table(const struct sample_table *table)
{
    for (size_t row = 0; row < table->rows; row++) {
        printf("%s", table->name);
        vec_each (const struct sample_column *, column, &table->columns) {
            union datum value = column->values[row];

            if (!column->states[row])
                continue;
            printf("\t%s:%u=", column->name, column->states[row]);
            if (sample_column_is_text(column))
                printf("%s", value.text ? value.text->plain : "");
            else if (column->type == TYPE_GUID)
                printf("%s", units_guid(value.number).text);
            else
                printf("%" PRIu64, value.number);
        }
        printf("\n");
    }
}

int main(int argc, char **argv)
{
    struct error error = {"usage: tool_dump PATH"};
    struct frame_index *frames = argc == 2 ? frame_index_open(argv[1], &error) : NULL;
    struct place place;

    if (!frames) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    struct unpacker *unpacker = unpacker_new(frames);

    for (bool more = frame_index_first(frames, &place); more;) {
        const struct sample_tables *sample = unpacker_load(unpacker, &place, 1);

        for (size_t i = 0; sample && i < sample->tables.count; i++)
            print_table(sample->tables.items[i]);
        more = sample && frame_index_step(frames, &place, 1);
    }
    unpacker_free(unpacker);
    frame_index_free(frames);
    return 0;
}
