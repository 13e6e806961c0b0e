/* Prints every stored cell of every sample of a recording, hidden ones too, for tests to search. */
#include "base/units.h"
#include "record/unpacker.h"

#include <inttypes.h>
#include <stdio.h>

static void print_table(const struct sheet_table *table)
{
    for (size_t row = 0; row < table->rows; row++) {
        printf("%s", table->name);
        vec_each (const struct sheet_column *, column, &table->columns) {
            union datum value = column->values[row];

            if (!column->states[row])
                continue;
            printf("\t%s:%u=", column->name, column->states[row]);
            if (sheet_column_is_text(column))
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
    struct reel *reel = argc == 2 ? reel_open(argv[1], &error) : NULL;
    struct place place;

    if (!reel) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    struct unpacker *unpacker = unpacker_new(reel);

    for (bool more = reel_first(reel, &place); more;) {
        const struct sheet *sheet = unpacker_load(unpacker, &place, 1);

        for (size_t i = 0; sheet && i < sheet->tables.count; i++)
            print_table(sheet->tables.items[i]);
        more = sheet && reel_step(reel, &place, 1);
    }
    unpacker_free(unpacker);
    reel_free(reel);
    return 0;
}
