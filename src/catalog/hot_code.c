// Chooses the functions whose code and source the run file carries, and stores them.
#include "base/progress.h"
#include "base/text.h"
#include "catalog/internal.h"
#include "x86/operands.h"

// Past this much machine code, only what is hot in itself is stored, not all the user's functions.
#define ROOM_FOR_COLD_CODE (256 * KIB)

// Until the end, a share of so few samples could be chance.
#define CHARGES_TO_BE_SURE 8

void catalog_charge(struct catalog *catalog, struct catalog_function *const *functions,
                    size_t depth, uint64_t weight)
{
    catalog->weight += weight;
    catalog->charges++;
    functions[0]->self_weight += weight;
    for (size_t i = 0; i < depth; i++) {
        struct catalog_function *function = functions[i];
        if (function->last_charge == catalog->charges)
            continue; // recursion
        function->last_charge = catalog->charges;
        function->total_weight += weight;
        function->charges++;
    }
}

static bool deserves_storing(const struct catalog *catalog, const struct catalog_function *function,
                             bool is_last_call)
{
    if (!function->symbol || function->is_stored || !function->charges)
        return false;
    if (!is_last_call && function->charges < CHARGES_TO_BE_SURE)
        return false;
    if (function->self_weight >= catalog->weight / 500)
        return true;
    if (catalog->files.items[function->file].is_user && catalog->stored_bytes < ROOM_FOR_COLD_CODE)
        return true;
    return !function->module->is_runtime && function->total_weight >= catalog->weight / 20;
}

static void store_range(struct catalog *catalog, const struct catalog_function *function,
                        struct address_range range)
{
    size_t available = 0;
    const uint8_t *bytes = image_bytes(function->module->origin->image, range.start, &available);
    if (!bytes || range.end <= range.start)
        return;
    struct run_code row = { range.start,
                            function->id,
                            { bytes, MIN(available, range.end - range.start) } };
    run_writer_intern(catalog->writer, RUN_CODES, &row);
    catalog->stored_bytes += row.bytes.size;
}

static void store_label(struct catalog *catalog, const struct catalog_module *module,
                        const struct x86_cfg *cfg, uint32_t index)
{
    struct x86_insn insn;
    struct run_label row = { .module = module->id };
    if (cfg->insns.items[index].flow == X86_FLOW_NEXT || !x86_cfg_decode(cfg, index, &insn) ||
        !x86_named_target(&insn, &row.address))
        return;
    row.name = code_target_name(module->code, row.address);
    if (row.name)
        run_writer_intern(catalog->writer, RUN_LABELS, &row);
}

// A frame wherever the place or the loop changes gives every instruction both.
static void store_frames(struct catalog *catalog, struct catalog_function *function,
                         const struct x86_loops *loops)
{
    struct catalog_module *module = function->module;
    struct catalog_place last_place = { 0 };
    uint32_t last_loop = X86_NONE;
    for (uint32_t i = 0; i < loops->cfg->insns.count; i++) {
        const struct x86_cfg_insn *insn = &loops->cfg->insns.items[i];
        struct catalog_place place = catalog_place_at(catalog, module, insn->address);
        uint32_t loop = loops->block_loops[insn->block];
        if (i == 0 || loop != last_loop || memcmp(&place, &last_place, sizeof place) != 0) {
            catalog_frame_at(catalog, module->origin, insn->address);
            catalog_want_source(catalog, place);
        }
        last_place = place;
        last_loop = loop;
        store_label(catalog, module, loops->cfg, i);
    }
}

static void store_function(struct catalog *catalog, struct catalog_function *function)
{
    function->is_stored = true;
    const struct x86_loops *loops = code_loops(function->module->code, function->symbol);
    if (!loops)
        return;
    store_range(catalog, function, function->symbol->body);
    store_range(catalog, function, function->symbol->cold);
    store_frames(catalog, function, loops);
    if (function->self_weight)
        catalog_store_accesses(catalog, function, loops);
    catalog_want_source(catalog, (struct catalog_place){ 0, function->file, function->line });
}

// Finding the package that a file belongs to is slow, so only modules with hot code get a remedy.
static void diagnose(struct catalog *catalog, struct catalog_module *module)
{
    module->was_diagnosed = true;
    AUTO_FREE char *remedy = module->row.remedy ? NULL : debuginfo_remedy(module->debuginfo);
    if (remedy) {
        module->row.remedy = arena_strdup(&catalog->arena, remedy);
        run_writer_replace(catalog->writer, RUN_MODULES, module->id, &module->row);
    }
}

static void review_module(struct catalog *catalog, struct catalog_module *module)
{
    if (module->was_diagnosed)
        diagnose(catalog, module); // later lookups may have found more missing
    catalog_store_remarks(catalog, module);
    if (module->origin->image && image_has_shrunk(module->origin->image)) {
        run_writer_note(catalog->writer,
                        "%s was overwritten during the run, so its names may be wrong.",
                        module->row.path);
    }
}

void catalog_store_code(struct catalog *catalog, bool is_last_call)
{
    for (size_t id = 1; id < catalog->functions.count; id++) {
        struct catalog_function *function = catalog->functions.items[id];
        if (!deserves_storing(catalog, function, is_last_call))
            continue;
        store_function(catalog, function);
        if (!function->module->was_diagnosed)
            diagnose(catalog, function->module);
    }
    catalog_store_sources(catalog);
    if (is_last_call) {
        vec_foreach (entry, &catalog->modules)
            review_module(catalog, entry->value);
    }
}

void catalog_store_loops(struct catalog *catalog, const struct code_origin *origin,
                         const char *name)
{
    struct catalog_module *module = catalog_module_of(catalog, origin);
    size_t position = 0;
    bool is_choosy = name && symbols_next_named(module->symbols, name, &position);
    AUTO(progress_end) struct progress progress = progress_begin("Finding loops", 0);
    position = 0;
    for (const struct function *symbol; (symbol = symbols_next(module->symbols, &position));) {
        if (is_choosy && !text_equal(symbol->name, name) && !text_equal(symbol->linkage_name, name))
            continue;
        const struct x86_loops *loops = code_loops(module->code, symbol);
        if (is_choosy || (loops && loops->loops.count))
            store_function(catalog, catalog_frame_at(catalog, origin, symbol->body.start).function);
        progress_add(&progress, 1);
    }
    module->was_diagnosed = true;
    review_module(catalog, module);
}
