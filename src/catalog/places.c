// Source files and inlined calls.
#include "catalog/internal.h"
#include "run/source_map.h"
#include "run/user_code.h"

// The digest lets a reader prove that a file on its disk is this one. A relative path is from some
// folder on the machine that built the code, not from this one.
static bool admit_file(struct catalog *catalog, uint32_t id, struct run_file row,
                       const char *built_path)
{
    const struct catalog_options *options = catalog->options;
    bool is_mapped = source_map_folder(&options->source_map, built_path);
    if (row.path[0] != '/' && !is_mapped)
        return false;
    if (!source_is_trusted(options->source_claim, &options->source_map, built_path)) {
        if (is_user_source(row.path, &options->user_code) && !options->omits_source &&
            row.modified != RUN_UNKNOWN) {
            run_writer_note(
                catalog->writer,
                "Some sources were not read, as nothing shows that they are this program's. "
                "If you trust the profile, name their folder: --source-map FOLDER=FOLDER.");
        }
        return false;
    }
    AUTO(source_text_deinit) struct source_text text = { 0 };
    if (!succeeded(source_text_read(row.path, &text)))
        return false;
    row.digest = text.digest;
    run_writer_replace(catalog->writer, RUN_FILES, id, &row);
    return true;
}

static uint32_t describe_file(struct catalog *catalog, const struct catalog_module *module,
                              const char *built_path)
{
    const struct catalog_options *options = catalog->options;
    AUTO_FREE char *path = source_map_apply(&options->source_map, built_path);
    bool may_be_user = !module->is_runtime || options->user_code.count;
    struct run_file row = {
        .path = path,
        .modified = source_modified(path),
        .is_user = may_be_user && is_user_source(path, &options->user_code),
    };
    uint32_t id = run_writer_intern(catalog->writer, RUN_FILES, &row);
    if (id == catalog->files.count) {
        struct catalog_file file = { .path = arena_strdup(&catalog->arena, path), row.is_user };
        file.is_readable = admit_file(catalog, id, row, built_path);
        vec_push(&catalog->files, file);
    }
    return id;
}

uint32_t catalog_file_id(struct catalog *catalog, struct catalog_module *module, const char *path)
{
    if (!path)
        return 0;
    uint32_t *id = id_map_get(&module->files, (uintptr_t)path, NULL);
    if (!*id)
        *id = describe_file(catalog, module, path);
    return *id;
}

static uint32_t inline_id(struct catalog *catalog, struct catalog_module *module, uint32_t caller,
                          const struct inlined_call *call)
{
    struct run_inline row = {
        .name = call->name ? call->name : "[inlined]",
        .caller = caller,
        .file = catalog_file_id(catalog, module, call->call_at.file),
        .line = call->call_at.line,
    };
    uint32_t id = run_writer_intern(catalog->writer, RUN_INLINES, &row);
    if (id == catalog->inlines.count)
        vec_push(&catalog->inlines, row);
    return id;
}

struct catalog_place catalog_place_at(struct catalog *catalog, struct catalog_module *module,
                                      uint64_t address)
{
    struct catalog_place place = { 0 };
    if (!module->debuginfo)
        return place;
    struct source_place source = debuginfo_place(module->debuginfo, address);
    for (size_t i = source.inline_count; i-- > 0;)
        place.inlined = inline_id(catalog, module, place.inlined, &source.inlines[i]);
    place.file = catalog_file_id(catalog, module, source.at.file);
    place.line = source.at.line;
    return place;
}
