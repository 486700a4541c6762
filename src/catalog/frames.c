// The frames of code in files and in the kernel.
#include "base/clock.h"
#include "catalog/internal.h"

// NULL where the code cannot be decoded.
static const struct x86_cfg_insn *instruction_at(const struct catalog_function *function,
                                                 uint64_t address)
{
    const struct x86_loops *loops = catalog_function_loops(function);
    uint32_t index = loops ? x86_cfg_insn_at(loops->cfg, address) : X86_NONE;
    return index == X86_NONE ? NULL : &loops->cfg->insns.items[index];
}

static struct run_frame describe_frame(struct catalog *catalog, struct catalog_module *module,
                                       struct catalog_function *function, uint64_t address)
{
    const struct x86_cfg_insn *insn = instruction_at(function, address);
    uint64_t start = insn ? insn->address : address;
    struct catalog_place place = catalog_place_at(catalog, module, start);
    return (struct run_frame){
        .address = start,
        .function = function->id,
        .inlined = place.inlined,
        .loop = insn ? catalog_loop_id(catalog, function, start) : 0,
        .file = place.file,
        .line = place.line,
    };
}

static uint32_t add_frame(struct catalog *catalog, struct catalog_module *module,
                          struct catalog_function *function, uint64_t address)
{
    struct run_frame row = catalog->is_deferring
                               ? (struct run_frame){ .address = address, .function = function->id }
                               : describe_frame(catalog, module, function, address);
    uint32_t id = run_writer_add(catalog->writer, RUN_FRAMES, &row);
    if (catalog->is_deferring || (catalog->kernel_reading && module->origin->kind == CODE_KERNEL))
        vec_push(&catalog->deferred, (struct deferred_row){ module, address, id });
    vec_resize(&catalog->frame_functions, id + 1);
    catalog->frame_functions.items[id] = function->id;
    return id;
}

// All the bytes of an instruction have the frame of one of them. For a call that is the last, which
// a return address gives with no decoding.
static uint64_t key_byte(const struct catalog_function *function, uint64_t address)
{
    const struct x86_cfg_insn *insn = instruction_at(function, address);
    if (!insn)
        return address;
    return x86_flow_is_call(insn->flow) ? insn->address + insn->length - 1 : insn->address;
}

static uint32_t frame_id_at(struct catalog *catalog, struct catalog_module *module,
                            uint64_t address, bool is_key)
{
    struct address_map *frames = &module->first->frames;
    uint32_t id = *address_map_at(frames, address);
    if (id)
        return id;

    struct catalog_function *function = catalog_function_at(catalog, module, address);
    uint64_t key = is_key ? address : key_byte(function, address);
    id = key == address ? add_frame(catalog, module, function, address)
                        : frame_id_at(catalog, module, key, true);
    return *address_map_at(frames, address) = id;
}

static struct catalog_frame frame_of(const struct catalog *catalog, uint32_t id)
{
    return (struct catalog_frame){ id,
                                   catalog->functions.items[catalog->frame_functions.items[id]] };
}

struct catalog_frame catalog_frame_at(struct catalog *catalog, const struct code_origin *origin,
                                      uint64_t address)
{
    struct catalog_module *module = catalog_module_of(catalog, origin);
    return frame_of(catalog, frame_id_at(catalog, module, address, false));
}

struct catalog_frame catalog_caller_frame(struct catalog *catalog, const struct code_origin *origin,
                                          uint64_t return_address)
{
    struct catalog_module *module = catalog_module_of(catalog, origin);
    return frame_of(catalog,
                    frame_id_at(catalog, module, return_address - 1, catalog->is_deferring));
}

void catalog_defer(struct catalog *catalog)
{
    catalog->is_deferring = true;
}

static void complete_row(struct catalog *catalog, struct deferred_row deferred)
{
    struct catalog_function *function =
        catalog_function_at(catalog, deferred.module, deferred.address);
    catalog_describe_function(catalog, function);
    if (!deferred.frame)
        return;
    struct run_frame row = describe_frame(catalog, deferred.module, function, deferred.address);
    run_writer_replace(catalog->writer, RUN_FRAMES, deferred.frame, &row);
    catalog->frame_functions.items[deferred.frame] = function->id;
}

bool catalog_catch_up(struct catalog *catalog, uint64_t deadline)
{
    if (catalog->kernel_reading)
        catalog_load_kernel(catalog);
    catalog->is_deferring = false;
    while (catalog->completed < catalog->deferred.count && clock_now() < deadline)
        complete_row(catalog, catalog->deferred.items[catalog->completed++]);
    catalog->is_deferring = catalog->completed < catalog->deferred.count;
    if (!catalog->is_deferring)
        catalog->completed = catalog->deferred.count = 0;
    return !catalog->is_deferring;
}
