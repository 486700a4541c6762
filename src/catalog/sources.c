// Stores the source lines of hot functions, and no more of a file than those.
#include "catalog/internal.h"
#include "run/source_map.h"

static void want_line(struct catalog *catalog, uint32_t file, uint32_t line)
{
    if (file && line)
        vec_push(&catalog->files.items[file].wanted_lines, line);
}

void catalog_want_source(struct catalog *catalog, struct catalog_place place)
{
    if (catalog->options->omits_source)
        return;
    want_line(catalog, place.file, place.line);
    for (uint32_t id = place.inlined; id; id = catalog->inlines.items[id].caller)
        want_line(catalog, catalog->inlines.items[id].file, catalog->inlines.items[id].line);
}

static void store_file(struct catalog *catalog, uint32_t id, struct catalog_file *file)
{
    AUTO(source_text_deinit) struct source_text text = { 0 };
    if (!file->is_readable || !succeeded(source_text_read(file->path, &text)))
        return;
    vec_sort(&file->wanted_lines, compare_u32);
    uint32_t last = 0;
    vec_foreach (wanted, &file->wanted_lines) {
        uint32_t line = last && *wanted - last <= SOURCE_GAP ? last + 1 : *wanted;
        for (; line <= *wanted && line <= text.lines.count; line++) {
            struct run_source row = { id, line, text.lines.items[line - 1] };
            run_writer_intern(catalog->writer, RUN_SOURCES, &row);
        }
        last = *wanted;
    }
}

void catalog_store_sources(struct catalog *catalog)
{
    for (uint32_t id = 1; id < catalog->files.count; id++) {
        struct catalog_file *file = &catalog->files.items[id];
        if (file->wanted_lines.count)
            store_file(catalog, id, file);
        vec_deinit(&file->wanted_lines);
    }
}
