#include "binary/data/tracker.h"

#include "x86/operands.h"

#define WORD 8
#define WORD_BITS 64

void state_init(struct machine_state *state)
{
    array_foreach (gpr, state->gpr)
        *gpr = CONTENT_UNKNOWN;
    state->slot_count = 0;
}

static size_t find_slot(const struct machine_state *state, int64_t place)
{
    size_t at = 0;
    while (at < state->slot_count && state->slots[at].place != place)
        at++;
    return at;
}

static struct content slot_content(const struct machine_state *state, int64_t place)
{
    size_t at = find_slot(state, place);
    return at < state->slot_count ? state->slots[at].content : CONTENT_UNKNOWN;
}

bool state_join(struct machine_state *into, const struct machine_state *other)
{
    bool has_changed = false;
    for (size_t i = 0; i < X86_GPR_COUNT; i++)
        has_changed |= content_join(&into->gpr[i], other->gpr[i]);
    for (struct stack_slot *slot = into->slots; slot < into->slots + into->slot_count; slot++)
        has_changed |= content_join(&slot->content, slot_content(other, slot->place));
    return has_changed;
}

static struct content pointer_to(const struct data_type *type, const char *variable, int64_t offset)
{
    type = type_element(type);
    if (!type || !type->size)
        return CONTENT_UNKNOWN;
    return (struct content){ CONTENT_POINTER, offset, .type = type, .variable = variable };
}

static bool is_part_of(const struct data_type *part, const struct data_type *whole, bool is_inlined)
{
    return whole && whole->kind == TYPE_RECORD &&
           (part->kind != TYPE_RECORD || (is_inlined && part->size < whole->size));
}

// A pointer to a field tells less than one to its structure does. The names in an inlined function
// mean less to the user than those of its caller.
void tracker_declare(struct tracker *tracker, const struct local *local)
{
    struct content *held = &tracker->state.gpr[local->base];
    const struct data_type *type =
        local->is_indirect ? local->type : types_pointee(tracker->types, local->type);
    struct content declared = pointer_to(type, local->name, -local->offset);
    if (held->kind == CONTENT_FRAME || declared.kind != CONTENT_POINTER)
        return;
    if (held->kind == CONTENT_POINTER) {
        if (is_part_of(declared.type, held->type, local->is_inlined))
            return;
        if (held->variable && (local->is_inlined || !local->name))
            declared.variable = held->variable;
    }
    *held = declared;
}

static struct content register_content(const struct tracker *tracker, ZydisRegister reg)
{
    enum x86_gpr gpr = x86_gpr_of(reg);
    if (reg == ZYDIS_REGISTER_NONE)
        return content_constant(0);
    if (gpr == X86_GPR_COUNT)
        return CONTENT_UNKNOWN;
    struct content content = tracker->state.gpr[gpr];
    unsigned bits = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return bits == WORD_BITS || (bits == 32 && content.kind == CONTENT_NUMBER) ? content
                                                                               : CONTENT_UNKNOWN;
}

static struct content point_into(const struct global *global, int64_t offset, uint64_t slack)
{
    struct content pointer = pointer_to(global->type, global->name, offset);
    pointer.kind = CONTENT_POINTER;
    pointer.slack = slack;
    pointer.global = global;
    pointer.variable = global->name;
    return pointer;
}

// A number that is the address of a global variable, as a pointer to it.
static struct content as_global(struct tracker *tracker, struct content number, uint64_t code)
{
    const struct global *global = globals_find(tracker->globals, (uint64_t)number.offset, code);
    if (!global)
        return CONTENT_UNKNOWN;
    return point_into(global, number.offset - (int64_t)global->range.start, number.slack);
}

static struct content address_of(struct tracker *tracker, const struct x86_insn *insn,
                                 const ZydisDecodedOperand *memory)
{
    uint64_t fixed;
    if (!x86_is_thread_local(memory) && x86_fixed_address(insn, memory, &fixed))
        return as_global(tracker, content_constant((int64_t)fixed), insn->address);
    struct content index = register_content(tracker, memory->mem.index);
    struct content base = register_content(tracker, memory->mem.base);
    struct content sum = memory->mem.base == memory->mem.index
                             ? content_multiply(index, memory->mem.scale + 1)
                             : content_add(base, content_multiply(index, memory->mem.scale));
    sum = content_add(sum, content_constant(memory->mem.disp.value));
    if (memory->mem.segment == ZYDIS_REGISTER_FS)
        return content_add(sum, (struct content){ .kind = CONTENT_THREAD });
    return x86_is_thread_local(memory) ? CONTENT_UNKNOWN : sum;
}

static int64_t frame_base(struct content content)
{
    return content.kind == CONTENT_FRAME && !content.slack ? content.offset : FRAME_BASE_UNKNOWN;
}

static const struct local *local_at(const struct tracker *tracker, uint64_t code,
                                    struct content place, int64_t *offset)
{
    const struct content *gpr = tracker->state.gpr;
    struct frame_bases bases = { 0, frame_base(gpr[X86_RSP]), frame_base(gpr[X86_RBP]) };
    return place.slack == 1 ? NULL
                            : locals_find(tracker->locals, code, bases, place.offset, offset);
}

static struct content resolve(struct tracker *tracker, struct content place, uint64_t code)
{
    if (place.kind == CONTENT_THREAD) {
        uint64_t address = globals_thread_address(tracker->globals, place.offset);
        const struct global *global = globals_find_thread_local(tracker->globals, address, code);
        return global ? point_into(global, (int64_t)(address - global->range.start), place.slack)
                      : place;
    }
    int64_t offset;
    const struct local *local =
        place.kind == CONTENT_FRAME ? local_at(tracker, code, place, &offset) : NULL;
    if (!local || local->is_indirect)
        return place;
    return content_add(pointer_to(local->type, local->name, offset),
                       (struct content){ CONTENT_NUMBER, .slack = place.slack });
}

struct content tracker_target(struct tracker *tracker, const struct x86_insn *insn,
                              const ZydisDecodedOperand *memory)
{
    return resolve(tracker, address_of(tracker, insn, memory), insn->address);
}

// "grid.cells" for a member of a named structure; the member alone further down a chain.
static const char *name_member(struct tracker *tracker, const char *owner, struct type_spot spot)
{
    if (!spot.field || strchr(spot.field, '.'))
        return owner ?: spot.field;
    if (types_pointee(tracker->types, spot.leaf) == spot.whole)
        return owner; // the next node of the same list
    if (!owner || strchr(owner, '.'))
        return spot.field;
    return strset_printf(&tracker->types->strings, "%s.%s", owner, spot.field);
}

static struct content load_through(struct tracker *tracker, struct content pointer)
{
    if (pointer.kind != CONTENT_POINTER)
        return CONTENT_UNKNOWN;
    struct type_spot spot =
        types_locate(tracker->types, pointer.type, pointer.offset, pointer.slack);
    const struct data_type *type = types_pointee(tracker->types, spot.leaf);
    return type ? pointer_to(type, name_member(tracker, pointer.variable, spot), 0)
                : CONTENT_UNKNOWN;
}

static struct content load_from_frame(struct tracker *tracker, struct content place, uint64_t code)
{
    int64_t offset;
    const struct local *local = local_at(tracker, code, place, &offset);
    if (local && local->is_indirect)
        return pointer_to(local->type, local->name, 0);
    struct content declared = load_through(tracker, resolve(tracker, place, code));
    if (declared.kind == CONTENT_POINTER || place.slack)
        return declared;
    return slot_content(&tracker->state, place.offset);
}

static struct content load(struct tracker *tracker, const struct x86_insn *insn,
                           const ZydisDecodedOperand *memory)
{
    if (memory->size != WORD_BITS)
        return CONTENT_UNKNOWN;
    struct content place = address_of(tracker, insn, memory);
    if (place.kind == CONTENT_THREAD && !place.offset && !place.slack)
        return place; // the thread's first word holds its own address
    if (place.kind == CONTENT_FRAME)
        return load_from_frame(tracker, place, insn->address);
    return load_through(tracker, resolve(tracker, place, insn->address));
}

static struct content read_operand(struct tracker *tracker, const struct x86_insn *insn, size_t at)
{
    const ZydisDecodedOperand *operand = &insn->operands[at];
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return register_content(tracker, operand->reg.value);
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return content_constant(operand->imm.value.s);
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? load(tracker, insn, operand)
                                                      : CONTENT_UNKNOWN;
}

static struct content compute_with_constant(struct tracker *tracker, const struct x86_insn *insn)
{
    size_t last = insn->info.operand_count_visible - 1U;
    if (insn->info.operand_count_visible < 2 ||
        insn->operands[last].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return CONTENT_UNKNOWN;
    int64_t constant = insn->operands[last].imm.value.s;
    struct content input = read_operand(tracker, insn, last - 1);
    if (insn->info.mnemonic == ZYDIS_MNEMONIC_AND)
        return content_mask(input, constant);
    if (insn->info.mnemonic == ZYDIS_MNEMONIC_IMUL)
        return content_multiply(input, constant);
    return constant >= 0 && constant < 32 ? content_multiply(input, INT64_C(1) << constant)
                                          : CONTENT_UNKNOWN;
}

// What the instruction leaves in its first operand.
static struct content compute(struct tracker *tracker, const struct x86_insn *insn)
{
    int64_t amount;
    if (x86_is_zero_idiom(insn))
        return content_constant(0);
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_LEA:
        return address_of(tracker, insn, &insn->operands[1]);
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
        return read_operand(tracker, insn, 1);
    case ZYDIS_MNEMONIC_ADD:
        return content_add(read_operand(tracker, insn, 0), read_operand(tracker, insn, 1));
    case ZYDIS_MNEMONIC_SUB:
        return content_subtract(read_operand(tracker, insn, 0), read_operand(tracker, insn, 1));
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_IMUL:
    case ZYDIS_MNEMONIC_SHL:
        return compute_with_constant(tracker, insn);
    default:
        break;
    }
    if (x86_adds_constant(insn, &amount))
        return content_add(read_operand(tracker, insn, 0), content_constant(amount));
    if (insn->info.meta.category != ZYDIS_CATEGORY_CMOV)
        return CONTENT_UNKNOWN;
    struct content either = read_operand(tracker, insn, 0);
    content_join(&either, read_operand(tracker, insn, 1));
    return either;
}

// Only pointers are worth one of the few slots.
static void store(struct machine_state *state, struct content place, struct content content)
{
    if (place.kind != CONTENT_FRAME || place.slack)
        return;
    size_t at = find_slot(state, place.offset);
    if (at == state->slot_count) {
        if (content.kind == CONTENT_NUMBER || at == TRACKED_SLOTS)
            return;
        state->slot_count++;
    }
    state->slots[at] = (struct stack_slot){ place.offset, content };
}

static struct content next_stack_pointer(const struct machine_state *state,
                                         const struct x86_insn *insn)
{
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        return content_add(state->gpr[X86_RSP], content_constant(-WORD));
    case ZYDIS_MNEMONIC_POP:
        return content_add(state->gpr[X86_RSP], content_constant(WORD));
    default:
        return (struct content){ CONTENT_FRAME, .slack = 1 };
    }
}

// An unknown number gets a root when it is first read, so that its copies and multiples share it.
static void plant_roots(struct machine_state *state, const struct x86_insn *insn)
{
    x86_reg_set read = x86_read_registers(insn);
    for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++) {
        if ((read >> gpr & 1) && content_is_unknown(state->gpr[gpr]) && !state->gpr[gpr].root)
            state->gpr[gpr].root = insn->address * X86_GPR_COUNT + gpr;
    }
}

void state_forget_roots(struct machine_state *state)
{
    array_foreach (gpr, state->gpr)
        gpr->root = 0;
    for (size_t i = 0; i < state->slot_count; i++)
        state->slots[i].content.root = 0;
}

void tracker_step(struct tracker *tracker, const struct x86_insn *insn)
{
    struct machine_state *state = &tracker->state;
    plant_roots(state, insn);
    const ZydisDecodedOperand *first = &insn->operands[0];
    bool has_result =
        insn->info.operand_count && insn->flow == X86_FLOW_NEXT && x86_operand_is_written(first);
    bool is_word = has_result && (first->size == WORD_BITS || first->size == 32);
    struct content result = is_word ? compute(tracker, insn) : CONTENT_UNKNOWN;
    if (has_result && first->type == ZYDIS_OPERAND_TYPE_MEMORY &&
        first->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN)
        store(state, address_of(tracker, insn, first), result);

    x86_reg_set written = x86_written_registers(insn);
    for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++) {
        if (written >> gpr & 1)
            state->gpr[gpr] = gpr == X86_RSP ? next_stack_pointer(state, insn) : CONTENT_UNKNOWN;
    }
    if (has_result && first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        x86_gpr_of(first->reg.value) != X86_GPR_COUNT)
        state->gpr[x86_gpr_of(first->reg.value)] = result;
}
