// Modules and functions.
#include "base/clock.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "catalog/internal.h"
#include "run/user_code.h"

#define UNKNOWN_NAME "[unknown]"

struct catalog *catalog_create(struct run_writer *writer, const struct catalog_options *options)
{
    struct catalog *catalog = new_object(struct catalog);
    catalog->writer = writer;
    catalog->options = options;
    vec_resize(&catalog->functions, 1);
    vec_resize(&catalog->files, 1);
    vec_resize(&catalog->inlines, 1);
    return catalog;
}

static void module_deinit(struct catalog_module *module)
{
    if (module->globals)
        globals_destroy(module->globals);
    catalog_access_map_deinit(&module->accesses);
    if (module->debuginfo) {
        code_destroy(module->code);
        symbols_destroy(module->symbols);
        debuginfo_destroy(module->debuginfo);
    }
    id_map_deinit(&module->files);
    address_map_deinit(&module->frames);
    catalog_function_map_deinit(&module->functions);
}

void catalog_destroy(struct catalog *catalog)
{
    vec_foreach (entry, &catalog->modules)
        module_deinit(entry->value);
    catalog_module_map_deinit(&catalog->modules);
    vec_foreach (file, &catalog->files)
        vec_deinit(&file->wanted_lines);
    vec_deinit(&catalog->files);
    vec_foreach (function, &catalog->functions) {
        if (*function && (*function)->data) {
            locals_deinit(&(*function)->data->locals);
            vec_deinit(&(*function)->data->accesses);
        }
    }
    vec_deinit(&catalog->functions);
    types_deinit(&catalog->types);
    id_map_deinit(&catalog->data_ids);
    strset_deinit(&catalog->site_lines);
    id_map_deinit(&catalog->site_columns);
    vec_deinit(&catalog->inlines);
    vec_deinit(&catalog->frame_functions);
    vec_deinit(&catalog->deferred);
    if (catalog->kernel_reading)
        succeeded(kernel_reading_end(catalog->kernel_reading, &catalog->kernel));
    if (catalog->kernel)
        kernel_symbols_destroy(catalog->kernel);
    arena_deinit(&catalog->arena);
    free(catalog);
}

static const char *origin_path(const struct code_origin *origin)
{
    static const char *const paths[] = {
        [CODE_ANONYMOUS] = "[anonymous]",
        [CODE_KERNEL] = RUN_KERNEL,
        [CODE_UNMAPPED] = UNKNOWN_NAME,
    };
    return origin->kind == CODE_FILE ? origin->path : paths[origin->kind];
}

static void open_image(struct catalog_module *module, struct image *image)
{
    module->debuginfo = debuginfo_create(image);
    if (!module->is_runtime)
        debuginfo_want_variables(module->debuginfo);
    module->symbols = symbols_create(module->debuginfo);
    module->code = code_create(image, module->symbols);
    module->row.build_id = image_build_id(image);
    if (image_mtime(image))
        module->row.modified = image_mtime(image) * (int64_t)NS_PER_S;
}

static struct catalog_module *first_module(const struct catalog *catalog, uint32_t id)
{
    size_t position = 0;
    while (catalog->modules.items[position].value->id != id)
        position++;
    return catalog->modules.items[position].value;
}

struct catalog_module *catalog_module_of(struct catalog *catalog, const struct code_origin *origin)
{
    struct catalog_module **known = catalog_module_map_get(&catalog->modules, origin, NULL);
    if (*known)
        return *known;
    struct catalog_module *module = *known = arena_new(&catalog->arena, struct catalog_module);
    module->origin = origin;
    module->row = (struct run_module){ .path = origin_path(origin), .modified = RUN_UNKNOWN };
    module->is_runtime = is_runtime_module(module->row.path);
    if (origin->image) {
        open_image(module, origin->image);
    } else if (origin->problem) {
        module->row.remedy = arena_printf(&catalog->arena, "The code in %s has no names: %s.",
                                          module->row.path, origin->problem);
    }
    module->id = run_writer_intern(catalog->writer, RUN_MODULES, &module->row);
    module->first = first_module(catalog, module->id);
    return module;
}

static struct catalog_function *intern_function(struct catalog *catalog,
                                                const struct run_function *row)
{
    uint32_t id = run_writer_intern(catalog->writer, RUN_FUNCTIONS, row);
    if (id == catalog->functions.count) {
        struct catalog_function *function = arena_new(&catalog->arena, struct catalog_function);
        *function = (struct catalog_function){ .id = id, .file = row->file, .line = row->line };
        vec_push(&catalog->functions, function);
    }
    return catalog->functions.items[id];
}

static uint32_t named_module(struct catalog *catalog, const char *name)
{
    struct run_module row = { .path = name, .modified = RUN_UNKNOWN };
    return run_writer_intern(catalog->writer, RUN_MODULES, &row);
}

// Rust's symbols have no parameters, and in the older style no type arguments. The caller frees it.
static char *signature_of(const struct function *symbol, const struct source_function *source)
{
    if (source->language != LANGUAGE_RUST)
        return symbol->linkage_name ? demangle_parameters(symbol->linkage_name) : NULL;
    bool adds_any = source->type_arguments && !text_ends_with(symbol->name, ">");
    return adds_any ? xstrdup(source->type_arguments) : NULL;
}

static struct run_function plain_row(const struct catalog_module *module,
                                     const struct function *symbol)
{
    return (struct run_function){
        .name = symbol->name,
        .address = symbol->body.start,
        .module = module->id,
    };
}

void catalog_describe_function(struct catalog *catalog, struct catalog_function *function)
{
    if (!function->symbol || function->is_described)
        return;
    struct catalog_module *module = function->module;
    const struct function *symbol = function->symbol;
    struct source_function source = debuginfo_function(module->debuginfo, symbol->body.start);
    if (source.name && !source.declared_at.line) // the compiler made it, as of an OpenMP region
        source.declared_at = debuginfo_place(module->debuginfo, symbol->body.start).at;
    function->is_described = true;
    function->file = catalog_file_id(catalog, module, source.declared_at.file);
    function->line = source.declared_at.line;

    AUTO_FREE char *signature = signature_of(symbol, &source);
    struct run_function row = plain_row(module, symbol);
    row.name = source.is_async_body ? source.name : symbol->name;
    row.file = function->file;
    row.line = function->line;
    row.signature = signature;
    row.unit = source.declared_at.file ? NULL : symbols_unit(module->symbols, symbol);
    row.aliases = module->is_runtime ? NULL : symbols_aliases(module->symbols, symbol);
    if (source.producer) {
        struct run_producer producer = { source.producer };
        row.producer = run_writer_intern(catalog->writer, RUN_PRODUCERS, &producer);
    }
    run_writer_replace(catalog->writer, RUN_FUNCTIONS, function->id, &row);
}

static struct catalog_function *add_function(struct catalog *catalog, struct catalog_module *module,
                                             const struct function *symbol)
{
    struct run_function row = plain_row(module, symbol);
    struct catalog_function *function = intern_function(catalog, &row);
    if (function->symbol)
        return function;
    function->module = module;
    function->symbol = symbol;
    if (catalog->is_deferring)
        vec_push(&catalog->deferred, (struct deferred_row){ module, symbol->body.start, 0 });
    else
        catalog_describe_function(catalog, function);
    return function;
}

void catalog_load_kernel(struct catalog *catalog)
{
    AUTO_PTR(error_destroy)
    struct error *error = catalog->kernel_reading
                              ? kernel_reading_end(take(&catalog->kernel_reading), &catalog->kernel)
                              : kernel_symbols_load(KALLSYMS_PATH, &catalog->kernel);
    if (error)
        run_writer_note(catalog->writer, "Kernel functions have no names: %s.", error->message);
}

static struct catalog_function *
kernel_function(struct catalog *catalog, const struct catalog_module *module, uint64_t address)
{
    if (!catalog->has_tried_kernel && !catalog->is_deferring &&
        !catalog->options->is_other_kernel) {
        catalog->has_tried_kernel = true;
        if (catalog->options->reads_kernel_aside)
            catalog->kernel_reading = kernel_reading_begin(KALLSYMS_PATH);
        else
            catalog_load_kernel(catalog);
    }
    struct run_function row = { .name = RUN_KERNEL, .module = module->id };
    struct kernel_symbol symbol;
    if (catalog->kernel && kernel_symbols_find(catalog->kernel, address, &symbol)) {
        row.name = symbol.name;
        row.address = symbol.range.start;
        AUTO_FREE char *name = symbol.module ? xasprintf("[%s]", symbol.module) : NULL;
        if (name)
            row.module = named_module(catalog, name);
    }
    return intern_function(catalog, &row);
}

struct catalog_function *catalog_function_at(struct catalog *catalog, struct catalog_module *module,
                                             uint64_t address)
{
    if (module->origin->kind == CODE_KERNEL)
        return kernel_function(catalog, module, address);
    const struct function *symbol = module->symbols ? symbols_find(module->symbols, address) : NULL;
    if (!symbol) {
        struct run_function row = { .name = UNKNOWN_NAME, .module = module->id };
        return intern_function(catalog, &row);
    }
    struct catalog_function **known =
        catalog_function_map_get(&module->functions, symbol->body.start, NULL);
    if (!*known)
        *known = add_function(catalog, module, symbol);
    return *known;
}

struct catalog_function *catalog_function_of(struct catalog *catalog,
                                             const struct code_origin *origin, uint64_t address)
{
    return catalog_function_at(catalog, catalog_module_of(catalog, origin), address);
}

uint32_t catalog_function_id(struct catalog *catalog, const struct code_origin *origin,
                             uint64_t address)
{
    return catalog_function_of(catalog, origin, address)->id;
}

const struct x86_loops *catalog_function_loops(const struct catalog_function *function)
{
    return function->symbol ? code_loops(function->module->code, function->symbol) : NULL;
}

const struct x86_loops *catalog_loops_at(struct catalog *catalog, const struct code_origin *origin,
                                         uint64_t address)
{
    return catalog_function_loops(catalog_function_of(catalog, origin, address));
}

void catalog_trim(struct catalog *catalog, size_t most_instructions)
{
    vec_foreach (entry, &catalog->modules) {
        if (entry->value->code)
            code_trim(entry->value->code, most_instructions);
    }
}

struct catalog_frame catalog_marker(struct catalog *catalog, const char *module, const char *name)
{
    struct run_function row = { .name = name,
                                .module = module ? named_module(catalog, module) : 0 };
    struct catalog_function *function = intern_function(catalog, &row);
    struct run_frame frame = { .function = function->id };
    return (struct catalog_frame){ run_writer_intern(catalog->writer, RUN_FRAMES, &frame),
                                   function };
}

struct catalog_frame catalog_nameless_frame(struct catalog *catalog, uint64_t address)
{
    static const struct code_origin anonymous = { .kind = CODE_ANONYMOUS };
    struct catalog_function *function =
        catalog_function_at(catalog, catalog_module_of(catalog, &anonymous), 0);
    struct run_frame row = { .address = address, .function = function->id };
    return (struct catalog_frame){ run_writer_add(catalog->writer, RUN_FRAMES, &row), function };
}

struct catalog_frame catalog_generated_frame(struct catalog *catalog,
                                             const struct generated_code *code, uint32_t nameless)
{
    static const struct code_origin generated = { .kind = CODE_FILE, .path = "[jit]" };
    struct catalog_module *module = catalog_module_of(catalog, code->origin ?: &generated);
    struct run_function named = { .name = code->name,
                                  .address = code->start,
                                  .module = module->id,
                                  .file = catalog_file_id(catalog, module, code->function_file) };
    struct catalog_function *function = intern_function(catalog, &named);
    struct run_frame row = {
        .address = code->address,
        .function = function->id,
        .file = catalog_file_id(catalog, module, code->file),
        .line = code->line,
    };
    uint32_t id = nameless;
    if (nameless)
        run_writer_replace(catalog->writer, RUN_FRAMES, nameless, &row);
    else
        id = run_writer_intern(catalog->writer, RUN_FRAMES, &row);
    if (nameless || id > catalog->last_generated_frame)
        catalog_want_source(catalog, (struct catalog_place){ 0, row.file, row.line });
    catalog->last_generated_frame = MAX(catalog->last_generated_frame, id);
    return (struct catalog_frame){ id, function };
}
