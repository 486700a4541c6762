// Variables as objects.
#include "catalog/internal.h"

// From a frame's upper bound to where rbp points, in a function that keeps a frame pointer.
#define FRAME_POINTER_DEPTH 16

struct globals *catalog_globals(struct catalog *catalog, struct catalog_module *module)
{
    if (!module->globals)
        module->globals =
            globals_create(module->debuginfo, module->is_runtime ? NULL : &catalog->types);
    return module->globals;
}

uint32_t catalog_plain_object(struct catalog *catalog, const char *kind, const char *name)
{
    struct run_object row = { kind, name, .size = RUN_UNKNOWN };
    return run_writer_intern(catalog->writer, RUN_OBJECTS, &row);
}

uint32_t catalog_global_object(struct catalog *catalog, const struct global *global)
{
    uint32_t *id = id_map_get(&catalog->data_ids, (uintptr_t)global, NULL);
    struct run_object row = {
        .kind = global->is_thread_local ? RUN_OBJECT_THREAD_LOCAL : RUN_OBJECT_GLOBAL,
        .name = global->name,
        .variable = global->name,
        .size = (int64_t)(global->range.end - global->range.start),
    };
    if (!*id)
        *id = run_writer_intern(catalog->writer, RUN_OBJECTS, &row);
    return *id;
}

struct catalog_spot catalog_global_at(struct catalog *catalog, const struct code_origin *origin,
                                      uint64_t address, uint64_t code)
{
    struct catalog_module *module = catalog_module_of(catalog, origin);
    const struct global *global =
        module->debuginfo ? globals_find(catalog_globals(catalog, module), address, code) : NULL;
    if (!global)
        return (struct catalog_spot){ 0 };
    return (struct catalog_spot){ catalog_global_object(catalog, global), global->type,
                                  .offset = (int64_t)(address - global->range.start) };
}

struct catalog_spot catalog_local_at(struct catalog *catalog, const struct code_origin *origin,
                                     uint64_t code, struct address_range frame, uint64_t address)
{
    struct catalog_function *function = catalog_function_of(catalog, origin, code);
    if (!function->symbol)
        return (struct catalog_spot){ 0 };
    const struct locals *locals = &catalog_function_data(catalog, function)->locals;
    struct frame_bases bases = { (int64_t)frame.end, (int64_t)frame.start, FRAME_BASE_UNKNOWN };
    if (locals->has_frame_pointer)
        bases.bp = bases.cfa - FRAME_POINTER_DEPTH;

    struct catalog_spot spot = { 0 };
    struct run_object row = { RUN_OBJECT_STACK, .function = function->id, .size = RUN_UNKNOWN };
    if (!function->module->is_runtime) {
        catalog_describe_function(catalog, function);
        row.file = function->file;
        row.line = function->line;
    }
    const struct local *local = locals_find(locals, code, bases, (int64_t)address, &spot.offset);
    if (local && local->name && !local->is_indirect) {
        spot.type = local->type;
        row.variable = local->name;
        row.size = (int64_t)local->type->size;
    }
    AUTO_FREE char *name = row.variable
                               ? xasprintf("%s in %s", row.variable, function->symbol->name)
                               : xasprintf("stack of %s", function->symbol->name);
    row.name = name;
    spot.object = run_writer_intern(catalog->writer, RUN_OBJECTS, &row);
    return spot;
}
