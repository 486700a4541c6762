#include "x86/loop_body.h"

#include "base/map.h"
#include "x86/cycles.h"
#include "x86/unoptimized.h"

static void add_insn(struct loop_body *body, uint32_t index)
{
    struct body_insn *added = &body->insns.items[body->insns.count++];
    *added = (struct body_insn){ .index = index, .writes = ~(x86_reg_set)0 };
    added->is_valid = x86_cfg_decode(body->loops->cfg, index, &added->insn);
    if (added->is_valid) {
        added->writes = x86_written_registers(&added->insn);
        const ZydisDecodedOperand *memory = x86_memory_operand(&added->insn);
        if (memory && x86_operand_is_written(memory) && !x86_flow_is_call(added->insn.flow))
            added->store = memory;
    }
    body->writes |= added->writes;
}

static void note_exposure(struct loop_body *body, ZydisRegister base, int64_t offset)
{
    if (base == ZYDIS_REGISTER_RSP)
        body->exposed_from_rsp = MIN(body->exposed_from_rsp, offset);
    if (base == ZYDIS_REGISTER_RBP)
        body->exposed_from_rbp = MIN(body->exposed_from_rbp, offset);
}

static void find_exposed_slots(struct loop_body *body)
{
    const struct x86_cfg *cfg = body->loops->cfg;
    bool has_frame_pointer = x86_has_frame_pointer(cfg);
    body->exposed_from_rsp = INT64_MAX;
    body->exposed_from_rbp = has_frame_pointer ? INT64_MAX : INT64_MIN;
    for (uint32_t i = 0; i < cfg->insns.count; i++) {
        ZydisMnemonic mnemonic = cfg->insns.items[i].mnemonic;
        struct x86_insn insn;
        if ((mnemonic != ZYDIS_MNEMONIC_LEA && mnemonic != ZYDIS_MNEMONIC_MOV) ||
            !x86_cfg_decode(cfg, i, &insn))
            continue;
        const ZydisDecodedOperand *source = &insn.operands[1];
        if (mnemonic == ZYDIS_MNEMONIC_LEA)
            note_exposure(body, source->mem.base, source->mem.disp.value);
        else if (source->type == ZYDIS_OPERAND_TYPE_REGISTER)
            note_exposure(body, source->reg.value, 0);
    }
}

void loop_body_init(struct loop_body *body, const struct x86_loops *loops, uint32_t loop)
{
    *body = (struct loop_body){ .loops = loops, .loop = &loops->loops.items[loop] };
    const struct x86_block *blocks = loops->cfg->blocks.items;
    size_t total = 0;
    vec_foreach (block, &body->loop->blocks)
        total += blocks[*block].insn_count;
    vec_reserve(&body->insns, total); // they point into themselves, so they must not move

    vec_foreach (block, &body->loop->blocks) {
        for (uint32_t i = blocks[*block].first_insn; i < x86_block_end(&blocks[*block]); i++)
            add_insn(body, i);
    }
    vec_foreach (insn, &body->insns) {
        if (insn->is_valid && x86_flow_is_call(insn->insn.flow)) {
            find_exposed_slots(body);
            break;
        }
    }
}

void loop_body_deinit(struct loop_body *body)
{
    vec_deinit(&body->insns);
}

static const struct body_insn *find_insn(const struct loop_body *body, uint32_t index)
{
    _Static_assert(offsetof(struct body_insn, index) == 0, "the key comes first");
    return bsearch(&index, body->insns.items, body->insns.count, sizeof *body->insns.items,
                   compare_u32);
}

const struct body_insn *loop_body_find(const struct loop_body *body, uint32_t index)
{
    const struct body_insn *insn = find_insn(body, index);
    return insn && insn->is_valid ? insn : NULL;
}

struct point point_before(const struct loop_body *body, const struct body_insn *insn)
{
    return (struct point){ body->loops->cfg->insns.items[insn->index].block, insn->index };
}

struct point point_after_block(const struct loop_body *body, uint32_t block)
{
    return (struct point){ block, x86_block_end(&body->loops->cfg->blocks.items[block]) };
}

bool place_of(const struct loop_body *body, const struct body_insn *insn,
              const ZydisDecodedOperand *operand, struct place *place)
{
    *place = (struct place){ 0 };
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        place->reg = x86_reg_bit(operand->reg.value);
        return place->reg;
    }
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM)
        return false;

    place->size = operand->size / 8;
    uint64_t address;
    if (x86_fixed_address(&insn->insn, operand, &address)) {
        place->offset = (int64_t)address;
        return true;
    }
    place->segment = operand->mem.segment;
    place->base = operand->mem.base;
    place->index = operand->mem.index;
    place->scale = operand->mem.scale;
    place->offset = operand->mem.disp.value;
    return !(body->writes & (x86_reg_bit(place->base) | x86_reg_bit(place->index)));
}

static bool have_same_origin(const struct place *a, const struct place *b)
{
    return a->reg == b->reg && a->segment == b->segment && a->base == b->base &&
           a->index == b->index && a->scale == b->scale;
}

bool places_equal(const struct place *a, const struct place *b)
{
    return have_same_origin(a, b) && a->offset == b->offset && a->size == b->size;
}

static bool slots_overlap(const struct place *a, const struct place *b)
{
    uint64_t distance = (uint64_t)a->offset - (uint64_t)b->offset;
    return have_same_origin(a, b) && (distance < b->size || -distance < a->size);
}

static bool callee_can_reach(const struct loop_body *body, const struct place *slot)
{
    if (slot->base == ZYDIS_REGISTER_RSP && !slot->index)
        return slot->offset >= body->exposed_from_rsp;
    if (slot->base == ZYDIS_REGISTER_RBP && !slot->index)
        return slot->offset >= body->exposed_from_rbp;
    return true;
}

static bool may_write(const struct loop_body *body, const struct body_insn *insn,
                      const struct place *place)
{
    if (place->reg)
        return insn->writes & place->reg;
    if (!insn->is_valid || insn->insn.info.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        return true;
    if (x86_flow_is_call(insn->insn.flow))
        return callee_can_reach(body, place);
    struct place stored;
    return insn->store && place_of(body, insn, insn->store, &stored) &&
           slots_overlap(&stored, place);
}

static const struct body_insn *last_writer(const struct loop_body *body, const struct place *place,
                                           struct point point)
{
    uint32_t first = body->loops->cfg->blocks.items[point.block].first_insn;
    const struct body_insn *insns = find_insn(body, first);
    for (uint32_t i = point.end - first; i-- > 0;) {
        if (may_write(body, &insns[i], place))
            return &insns[i];
    }
    return NULL;
}

struct sources find_sources(const struct loop_body *body, const struct place *place,
                            struct point point)
{
    if (place->reg && !(place->reg & body->writes))
        return (struct sources){ .reaches_header = true };

    const struct x86_loops *loops = body->loops;
    uint32_t loop = (uint32_t)(body->loop - loops->loops.items);
    struct sources sources = { 0 };
    AUTO(id_map_deinit) struct id_map queued = { 0 }; // blocks, in the order found
    for (size_t next = 0;; point = point_after_block(body, (uint32_t)queued.items[next++].key)) {
        const struct body_insn *writer = last_writer(body, place, point);
        if (writer) {
            vec_push(&sources.writers, writer);
        } else {
            bool is_header = point.block == body->loop->header;
            sources.reaches_header |= is_header;
            x86_foreach_edge (from, &loops->cfg->blocks.items[point.block].predecessors) {
                if (x86_loop_contains(loops, loop, *from) &&
                    !(is_header && block_set_has(&body->loop->latches, *from)))
                    id_map_get(&queued, *from, NULL);
            }
        }
        if (next == queued.count)
            return sources;
    }
}
