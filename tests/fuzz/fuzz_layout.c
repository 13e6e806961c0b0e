/* The user's views.ini: whatever it says, every table can be drawn. */
#include "support/fuzz.h"

#include "base/file.h"
#include "console/console.h"
#include "support/unit.h"

#include <assert.h>
#include <stdlib.h>

static void write_layout(const uint8_t *data, size_t size)
{
    static const char *path;
    struct error error;

    if (!path) {
        setenv("XDG_CONFIG_HOME", unit_path(""), 1);
        file_make_folders(unit_path("fabtop"), 0700, &error);
        path = unit_path("fabtop/views.ini");
    }
    if (!file_replace(path, data, size, 0600, &error))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config *config;
    static struct model *model;
    struct canvas *canvas = canvas_new(80, 4);
    struct error error;
    uv_loop_t loop;

    if (!config) {
        config = config_new();
        model = model_new();
    }
    write_layout(data, size);
    uv_loop_init(&loop);
    struct console *console = console_new(&loop, config, NULL, NULL);

    layout_load(console);
    for (size_t view = 0; view < VIEW_COUNT; view++) {
        for (size_t pane = 0; pane < VIEW_PANES && console->tables[view][pane]; pane++) {
            fuzz_decoded(console->tables[view][pane]->inverted);
            table_update(console->tables[view][pane], model, false);
            table_draw(console->tables[view][pane], canvas, (struct area){0, 0, 80, 4}, true);
        }
    }
    bool saved = layout_save(console, &error);

    assert(saved);
    console_end(console);
    uv_run(&loop, UV_RUN_DEFAULT);
    console_free(console);
    uv_loop_close(&loop);
    free(canvas);
    return 0;
}
