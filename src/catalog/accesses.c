// What instructions touch.
#include "catalog/internal.h"
#include "x86/operands.h"

// How far after a load its store is sought.
#define STORE_DISTANCE 8

// With no debug information, typing a function only tells some lost addresses to be a global's, and
// takes a microsecond for each instruction. Past a small program's worth, samples must pay for it.
#define FREELY_TYPED_INSTRUCTIONS 10000
#define INSTRUCTIONS_TYPED_PER_SAMPLE 4

struct function_data *catalog_function_data(struct catalog *catalog,
                                            struct catalog_function *function)
{
    if (function->data)
        return function->data;
    struct function_data *data = function->data = arena_new(&catalog->arena, struct function_data);
    struct catalog_module *module = function->module;
    if (function->symbol && !module->is_runtime)
        locals_read(module->debuginfo, &catalog->types, function->symbol->body.start,
                    &data->locals);
    return data;
}

static const struct typed_access *typed_access_at(struct catalog *catalog,
                                                  struct catalog_function *function,
                                                  const struct x86_cfg *cfg, uint64_t address)
{
    struct function_data *data = catalog_function_data(catalog, function);
    if (!data->is_typed && !function->module->is_runtime) {
        data->is_typed = true;
        catalog->typed_instructions += cfg->insns.count;
        typing_analyze(cfg, &data->locals, &catalog->types,
                       catalog_globals(catalog, function->module), &data->accesses);
    }
    return ranges_find(&data->accesses, address);
}

static bool stores_to(const struct x86_insn *insn, const struct x86_insn *load,
                      const ZydisDecodedOperand *place)
{
    const ZydisDecodedOperand *memory = x86_memory_operand(insn);
    uint64_t here, there;
    if (!memory || !x86_operand_is_written(memory))
        return false;
    if (x86_fixed_address(insn, memory, &here) && x86_fixed_address(load, place, &there))
        return here == there;
    return x86_same_place(memory, place);
}

// A plain store seldom stalls, so it is the load before it that a sample is charged to.
static bool is_stored_back(const struct x86_cfg *cfg, uint32_t index, const struct x86_insn *load,
                           const ZydisDecodedOperand *place)
{
    x86_reg_set needed = x86_reg_bit(place->mem.base) | x86_reg_bit(place->mem.index);
    uint32_t end = x86_block_end(&cfg->blocks.items[cfg->insns.items[index].block]);
    struct x86_insn insn;
    for (uint32_t i = index; i < MIN(end, index + STORE_DISTANCE) && x86_cfg_decode(cfg, i, &insn);
         i++) {
        if (stores_to(&insn, load, place))
            return true;
        if (x86_written_registers(&insn) & needed)
            return false;
    }
    return false;
}

// In `i = next[i]` the array's address survives. In `p = p->next` the result is the next node.
static enum x86_gpr object_register_of(struct catalog *catalog, const struct x86_insn *insn,
                                       const ZydisDecodedOperand *memory,
                                       const struct typed_access *typed)
{
    enum x86_gpr base = x86_gpr_of(memory->mem.base);
    if (!typed || x86_is_thread_local(memory))
        return X86_GPR_COUNT;
    if (!(x86_written_registers(insn) & x86_reg_bit(memory->mem.base)))
        return typed->anchor == base ? base : X86_GPR_COUNT;
    struct content target = typed->target;
    struct type_spot spot = types_locate(&catalog->types, target.type, target.offset, target.slack);
    bool is_link = spot.whole && types_pointee(&catalog->types, spot.leaf) == spot.whole;
    return is_link && insn->info.mnemonic == ZYDIS_MNEMONIC_MOV ? base : X86_GPR_COUNT;
}

static struct catalog_access describe_access(struct catalog *catalog,
                                             struct catalog_function *function,
                                             const struct x86_cfg *cfg, uint32_t index,
                                             bool wants_type)
{
    struct x86_insn insn;
    const ZydisDecodedOperand *memory =
        x86_cfg_decode(cfg, index, &insn) ? x86_memory_operand(&insn) : NULL;
    if (!memory)
        return (struct catalog_access){ 0 };
    const struct typed_access *typed =
        wants_type ? typed_access_at(catalog, function, cfg, insn.address) : NULL;
    return (struct catalog_access){
        .width = MAX(memory->size / 8U, 1),
        .is_written = is_stored_back(cfg, index, &insn, memory),
        .is_atomic = (insn.info.attributes & ZYDIS_ATTRIB_HAS_LOCK) ||
                     insn.info.mnemonic == ZYDIS_MNEMONIC_XCHG,
        .is_thread_local = x86_is_thread_local(memory),
        .object_register = object_register_of(catalog, &insn, memory, typed),
        .typed = typed ? *typed : (struct typed_access){ .anchor = X86_GPR_COUNT },
    };
}

// Its width is 0 if there is none.
static struct catalog_access find_access(struct catalog *catalog, struct catalog_function *function,
                                         uint64_t address, bool wants_type)
{
    const struct x86_loops *loops = catalog_function_loops(function);
    uint32_t index = loops ? x86_cfg_insn_at(loops->cfg, address) : X86_NONE;
    if (index == X86_NONE)
        return (struct catalog_access){ 0 };
    return describe_access(catalog, function, loops->cfg, index, wants_type);
}

static bool deserves_typing(struct catalog *catalog, struct catalog_function *function)
{
    const struct x86_loops *loops = catalog_function_loops(function);
    struct function_data *data = catalog_function_data(catalog, function);
    if (!loops || data->is_typed || function->module->is_runtime ||
        debuginfo_dwarf(function->module->debuginfo))
        return true;
    size_t size = loops->cfg->insns.count;
    return catalog->typed_instructions + size <= FREELY_TYPED_INSTRUCTIONS ||
           ++data->untyped_samples * INSTRUCTIONS_TYPED_PER_SAMPLE >= size;
}

struct catalog_access catalog_access_at(struct catalog *catalog, const struct code_origin *origin,
                                        uint64_t address)
{
    struct catalog_module *module = catalog_module_of(catalog, origin);
    if (!module->debuginfo)
        return (struct catalog_access){ 0 };
    const struct catalog_access *known = catalog_access_map_find(&module->accesses, address);
    if (known)
        return *known;

    struct catalog_function *function = catalog_function_at(catalog, module, address);
    bool wants_type = deserves_typing(catalog, function);
    struct catalog_access access = find_access(catalog, function, address, wants_type);
    if (wants_type)
        *catalog_access_map_get(&module->accesses, address, NULL) = access;
    return access;
}

struct catalog_spot catalog_static_spot(struct catalog *catalog,
                                        const struct catalog_access *access)
{
    struct content target = access->typed.target;
    struct catalog_spot spot = { .type = target.type,
                                 .offset = target.offset,
                                 .slack = target.slack };
    if (target.global)
        spot.object = catalog_global_object(catalog, target.global);
    else if (access->is_thread_local)
        spot.object = catalog_plain_object(catalog, RUN_OBJECT_THREAD_LOCAL, "[thread-local]");
    return spot;
}

static uint32_t type_id(struct catalog *catalog, const struct data_type *type)
{
    uint32_t *id = id_map_get(&catalog->data_ids, (uintptr_t)type, NULL);
    if (*id)
        return *id;
    *id = run_writer_intern(catalog->writer, RUN_TYPES,
                            &(struct run_type){ type->name, (int64_t)type->size });
    vec_foreach (member, &type->members) {
        struct run_member row = { *id,
                                  member->name,
                                  member->type->name,
                                  (int64_t)member->start,
                                  (int64_t)member->size,
                                  member->alignment };
        run_writer_intern(catalog->writer, RUN_MEMBERS, &row);
    }
    return *id;
}

uint32_t catalog_datum(struct catalog *catalog, const struct catalog_access *access,
                       struct catalog_spot spot)
{
    struct type_spot place = types_locate(&catalog->types, spot.type, spot.offset, spot.slack);
    struct run_datum row = {
        .object = spot.object,
        .type = place.whole ? type_id(catalog, place.whole) : 0,
        .field = place.field,
        .variable = access->typed.target.variable,
        .start = place.field ? (int64_t)place.start : RUN_UNKNOWN,
        .width = access->width,
        .is_written = access->is_written,
        .is_atomic = access->is_atomic,
        .is_estimate = spot.is_estimate,
    };
    return run_writer_intern(catalog->writer, RUN_DATA, &row);
}

uint32_t catalog_static_datum(struct catalog *catalog, const struct code_origin *origin,
                              uint64_t address)
{
    struct catalog_access access =
        find_access(catalog, catalog_function_of(catalog, origin, address), address, true);
    return access.width ? catalog_datum(catalog, &access, catalog_static_spot(catalog, &access))
                        : 0;
}

void catalog_store_accesses(struct catalog *catalog, struct catalog_function *function,
                            const struct x86_loops *loops)
{
    const struct x86_cfg *cfg = loops->cfg;
    if (function->module->is_runtime || !deserves_typing(catalog, function))
        return;
    for (uint32_t i = 0; i < cfg->insns.count; i++) {
        const struct x86_cfg_insn *insn = &cfg->insns.items[i];
        if (loops->block_loops[insn->block] == X86_NONE ||
            !typed_access_at(catalog, function, cfg, insn->address))
            continue;
        struct catalog_access access = describe_access(catalog, function, cfg, i, true);
        struct run_access row = { catalog_loop_id(catalog, function, insn->address), insn->address,
                                  catalog_datum(catalog, &access,
                                                catalog_static_spot(catalog, &access)) };
        run_writer_intern(catalog->writer, RUN_ACCESSES, &row);
    }
}
