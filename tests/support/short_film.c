#include "support/short_film.h"

#include "support/film.h"
#include "support/unit.h"

const char *short_film_record(void (*fill)(struct model *model))
{
    struct model *model = model_new();
    struct film film = {0};

    film_add(&film, model, 1800000000000, 2000);
    fill(model);
    film_add(&film, model, 1800000002000, 4000);
    model_free(model);
    const char *path = unit_file("short.ftr", film.bytes.data, film.bytes.length);
    film_free(&film);
    return path;
}
