#include "measure/replay/tracer.h"

#include "x86/assembly.h"

#define LONGEST_BLOCK 48
#define LONGEST_TRANSLATION (8 * KIB)
#define MOST_STEP_WORDS 9
#define TABLE_SIZE (1u << REPLAY_TABLE_BITS)
#define HASH_FACTOR 0x2545f491
#define ASM_ZERO 4
#define ASM_NOT_BELOW 3

#define TRACING(member) asm_mem(ZYDIS_REGISTER_GS, REPLAYER_AT(tracing.member), 8)
#define AT_TRACING(member) at_gs(REPLAYER_AT(tracing.member))

static const enum x86_gpr borrowed[] = { X86_RAX, X86_RCX, X86_RDX, X86_RSI };

// The dispatcher, which every block ends in.

static ZydisEncoderOperand spill_at(size_t position)
{
    return asm_mem(ZYDIS_REGISTER_GS, REPLAYER_AT(tracing.spills) + 8 * (int64_t)position, 8);
}

static void save_registers(struct assembly *code)
{
    for (size_t i = 0; i < ARRAY_SIZE(borrowed); i++)
        ASM(code, MOV, spill_at(i), asm_gpr(borrowed[i], 8));
    ASM(code, LAHF);
    ASM(code, SETO, ASM_REG(AL));
    ASM(code, MOV, spill_at(ARRAY_SIZE(borrowed)), ASM_REG(RAX));
}

static void restore_registers(struct assembly *code)
{
    ASM(code, MOV, ASM_REG(RAX), spill_at(ARRAY_SIZE(borrowed)));
    ASM(code, ADD, ASM_REG(AL), asm_imm(0x7f)); // overflows if seto gave 1
    ASM(code, SAHF);
    for (size_t i = 0; i < ARRAY_SIZE(borrowed); i++)
        ASM(code, MOV, asm_gpr(borrowed[i], 8), spill_at(i));
}

static void append_to_trace(struct assembly *code)
{
    ASM(code, MOV, ASM_REG(RDX), TRACING(cursor));
    ASM(code, MOV, ASM_REG(RCX), TRACING(slot_count));
    ASM(code, MOV, ASM_REG(RSI), ASM_REG(RCX));
    ASM(code, SHL, ASM_REG(RSI), asm_imm(3));
    ASM(code, ADD, ASM_REG(RDX), ASM_REG(RSI));
    ASM(code, MOV, ASM_REG(RAX), TRACING(next));
    ASM(code, MOV, asm_mem(ZYDIS_REGISTER_RDX, 0, 8), ASM_REG(RAX));
    ASM(code, LEA, ASM_REG(RAX), asm_mem(ZYDIS_REGISTER_RDX, 8, 8));
    ASM(code, MOV, TRACING(cursor), ASM_REG(RAX));
    uint32_t done = asm_new_label(code);
    uint32_t again = asm_label_here(code);
    ASM(code, SUB, ASM_REG(RCX), asm_imm(1));
    asm_branch(code, ASM_BELOW, done);
    ZydisEncoderOperand slot = TRACING(slots);
    slot.mem.index = ZYDIS_REGISTER_RCX;
    slot.mem.scale = 8;
    ASM(code, MOV, ASM_REG(RAX), slot);
    ASM(code, SUB, ASM_REG(RDX), asm_imm(8));
    ASM(code, MOV, asm_mem(ZYDIS_REGISTER_RDX, 0, 8), ASM_REG(RAX));
    asm_branch(code, ASM_ALWAYS, again);
    asm_bind(code, done);
}

static uint32_t first_slot(uint64_t address)
{
    return (uint32_t)address * HASH_FACTOR >> (32 - REPLAY_TABLE_BITS);
}

// Sets `translation`, or goes to `miss` if there is none or the trace is full.
static void look_up(struct assembly *code, uint32_t miss)
{
    ZydisEncoderOperand slot = asm_mem(ZYDIS_REGISTER_GS, REPLAYER_AT(table), 8);
    slot.mem.index = ZYDIS_REGISTER_RCX;
    slot.mem.scale = 2;
    ASM(code, MOV, ASM_REG(RAX), TRACING(cursor));
    ASM(code, CMP, ASM_REG(RAX), TRACING(limit));
    asm_branch(code, ASM_NOT_BELOW, miss);
    ASM(code, MOV, ASM_REG(RAX), TRACING(next));
    ASM(code, IMUL, ASM_REG(ECX), ASM_REG(EAX), asm_imm(HASH_FACTOR));
    ASM(code, SHR, ASM_REG(ECX), asm_imm(32 - REPLAY_TABLE_BITS));
    ASM(code, SHL, ASM_REG(ECX), asm_imm(3));
    uint32_t probe = asm_label_here(code);
    ASM(code, AND, ASM_REG(ECX), asm_imm(8 * TABLE_SIZE - 1));
    ASM(code, MOV, ASM_REG(RDX), slot);
    ASM(code, TEST, ASM_REG(RDX), ASM_REG(RDX));
    asm_branch(code, ASM_ZERO, miss);
    slot.mem.displacement += 8;
    ASM(code, MOV, ASM_REG(RSI), slot);
    ASM(code, ADD, ASM_REG(ECX), asm_imm(8));
    ASM(code, CMP, ASM_REG(RDX), ASM_REG(RAX));
    asm_branch(code, ASM_NOT_ZERO, probe);
    ASM(code, MOV, TRACING(translation), ASM_REG(RSI));
}

static void write_dispatcher(struct block_tracer *tracer)
{
    AUTO(assembly_deinit) struct assembly code = { 0 };
    uint32_t find = asm_new_label(&code);
    uint32_t miss = asm_new_label(&code);
    save_registers(&code);
    append_to_trace(&code);
    asm_bind(&code, find);
    look_up(&code, miss);
    restore_registers(&code);
    ASM(&code, JMP, TRACING(translation));
    asm_bind(&code, miss);
    restore_registers(&code);
    ASM(&code, INT3);
    ASM(&code, JMP, TRACING(after_trap));
    uint32_t entry = asm_label_here(&code);
    save_registers(&code);
    asm_branch(&code, ASM_ALWAYS, find);

    const struct trial_area *area = &tracer->replayer->areas.items[0];
    tracer->areas.items[0].start += (uint32_t)assembly_lay_out(&code);
    struct replay_tracing *tracing = &tracer->replayer->state->tracing;
    tracing->dispatch = area->address + REPLAYER_HOOK_BYTES;
    assembly_write(&code, tracing->dispatch, area->bytes + REPLAYER_HOOK_BYTES);
    tracing->entry = tracing->dispatch + assembly_offset(&code, entry);
}

static void forget_translations(struct block_tracer *tracer)
{
    vec_foreach (area, &tracer->areas)
        area->code.at = area->start;
    if (tracer->translations)
        memset(tracer->replayer->state->table, 0, sizeof tracer->replayer->state->table);
    tracer->translations = 0;
    block_map_deinit(&tracer->blocks); // steps stay, as a trace may point to them
}

static void empty_trace(struct block_tracer *tracer)
{
    struct replay_tracing *tracing = &tracer->replayer->state->tracing;
    tracing->cursor = tracer->replayer->state_address + REPLAYER_AT(trace);
    tracing->limit = tracing->cursor + REPLAY_TRACE_WORDS * sizeof(uint64_t);
}

void block_tracer_init(struct block_tracer *tracer, struct live_code *code,
                       struct replayer *replayer)
{
    *tracer = (struct block_tracer){ .code = code, .replayer = replayer };
    vec_foreach (area, &replayer->areas)
        vec_push(&tracer->areas, (struct tracer_area){ { area->bytes, 0 }, REPLAYER_HOOK_BYTES });
    write_dispatcher(tracer);
    forget_translations(tracer);
    empty_trace(tracer);
}

void block_tracer_deinit(struct block_tracer *tracer)
{
    block_map_deinit(&tracer->blocks);
    arena_deinit(&tracer->arena);
    vec_deinit(&tracer->areas);
}

// Translation.

struct translation {
    struct emitter *code;
    uint64_t area_address;
    uint32_t words;
};

static struct memory_form form_of(const struct x86_insn *insn, const ZydisDecodedOperand *operand)
{
    return (struct memory_form){
        .base = x86_gpr_of(operand->mem.base),
        .index = x86_gpr_of(operand->mem.index),
        .scale = MAX(operand->mem.scale, 1),
        .is_32_bit = insn->info.address_width == 32 && operand->mem.base != ZYDIS_REGISTER_RSP,
        .displacement = (int32_t)operand->mem.disp.value,
    };
}

static int32_t slot_offset(uint32_t word)
{
    return REPLAYER_AT(tracing.slots) + 8 * (int32_t)word;
}

static void record_address(struct emitter *code, struct memory_form memory, uint32_t word)
{
    emit_wide(code, OPCODE_STORE, X86_RAX, AT_TRACING(spills));
    emit_wide(code, OPCODE_LEA, X86_RAX, memory);
    emit_wide(code, OPCODE_STORE, X86_RAX, at_gs(slot_offset(word)));
    emit_wide(code, OPCODE_LOAD, X86_RAX, AT_TRACING(spills));
}

static void record_vector(struct emitter *code, ZydisRegister vector, uint32_t word)
{
    AUTO(assembly_deinit) struct assembly store = { 0 };
    unsigned bytes = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, vector) / 8;
    ASM(&store, VMOVUPS, asm_mem(ZYDIS_REGISTER_GS, slot_offset(word), bytes), asm_reg(vector));
    size_t size = assembly_lay_out(&store);
    assembly_write(&store, 0, code->base + code->at);
    code->at += (uint32_t)size;
}

static void store_constant(struct emitter *code, int32_t offset, uint64_t value)
{
    emit_store_narrow_constant(code, at_gs(offset), (uint32_t)value);
    emit_store_narrow_constant(code, at_gs(offset + 4), (uint32_t)(value >> 32));
}

static void leave_block(struct translation *translation)
{
    emit_store_wide_constant(translation->code, AT_TRACING(slot_count),
                             (int32_t)translation->words);
    emit_jump_through(translation->code, AT_TRACING(dispatch));
}

static void leave_for(struct translation *translation, uint64_t target)
{
    store_constant(translation->code, REPLAYER_AT(tracing.next), target);
    leave_block(translation);
}

static bool copy_instruction(struct translation *translation, const struct x86_insn *insn,
                             const uint8_t *bytes)
{
    struct emitter *code = translation->code;
    uint32_t start = code->at;
    emit_bytes(code, bytes, insn->info.length);
    if (!(insn->info.attributes & ZYDIS_ATTRIB_IS_RELATIVE))
        return true;
    int64_t distance =
        insn->info.raw.disp.value + (int64_t)(insn->address - translation->area_address - start);
    memcpy(code->base + start + insn->info.raw.disp.offset, &distance, sizeof(int32_t));
    return distance == (int32_t)distance;
}

// The branch itself is kept, and skips the way out for when it is not taken.
static void translate_branch(struct translation *translation, const struct x86_insn *insn,
                             const uint8_t *bytes)
{
    struct emitter *code = translation->code;
    emit_bytes(code, bytes, insn->info.length);
    uint32_t after = code->at;
    leave_for(translation, insn->address + insn->info.length);
    uint32_t distance = code->at - after;
    size_t size = insn->info.raw.imm[0].size / 8;
    memcpy(code->base + after - size, &distance, size);
    leave_for(translation, insn->target);
}

static void find_target(struct emitter *code, const struct x86_insn *insn)
{
    const ZydisDecodedOperand *operand = &insn->operands[0];
    if (insn->flow != X86_FLOW_RETURN && operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        emit_wide(code, OPCODE_STORE, x86_gpr_of(operand->reg.value), AT_TRACING(next));
        return;
    }
    emit_wide(code, OPCODE_STORE, X86_RAX, AT_TRACING(spills));
    struct memory_form memory = at_register(X86_RSP, 0);
    uint64_t pointer;
    if (insn->flow != X86_FLOW_RETURN) {
        memory = form_of(insn, operand);
        if (operand->mem.base == ZYDIS_REGISTER_RIP && x86_fixed_address(insn, operand, &pointer)) {
            emit_constant(code, X86_RAX, pointer);
            memory = at_register(X86_RAX, 0);
        }
        memory.segment = operand->mem.segment == ZYDIS_REGISTER_FS ? PREFIX_FS : 0;
    }
    emit_wide(code, OPCODE_LOAD, X86_RAX, memory);
    emit_wide(code, OPCODE_STORE, X86_RAX, AT_TRACING(next));
    emit_wide(code, OPCODE_LOAD, X86_RAX, AT_TRACING(spills));
}

static void translate_transfer(struct translation *translation, const struct x86_insn *insn)
{
    struct emitter *code = translation->code;
    if (insn->target)
        store_constant(code, REPLAYER_AT(tracing.next), insn->target);
    else
        find_target(code, insn);
    if (x86_flow_is_call(insn->flow)) {
        uint64_t back = insn->address + insn->info.length;
        emit_push_constant(code, (int32_t)back);
        emit_store_narrow_constant(code, at_register(X86_RSP, 4), (uint32_t)(back >> 32));
    } else if (insn->flow == X86_FLOW_RETURN) {
        int32_t popped = 8 + (int32_t)insn->info.raw.imm[0].value.u;
        emit_wide(code, OPCODE_LEA, X86_RSP, at_register(X86_RSP, popped));
    }
    leave_block(translation);
}

static bool translate_step(struct translation *translation, const struct x86_insn *insn,
                           const uint8_t *bytes, struct step *step)
{
    struct emitter *code = translation->code;
    const ZydisDecodedOperand *operands[USAGE_MAX_ACCESSES];
    uint32_t words[USAGE_MAX_ACCESSES];
    step_describe(insn, step, operands);
    for (unsigned i = 0; i < step->access_count; i++) {
        words[i] = translation->words;
        translation->words += step->accesses[i].words;
        if (step->accesses[i].addressing != STEP_FIXED)
            record_address(code, form_of(insn, operands[i]), words[i]);
        if (step->accesses[i].addressing == STEP_GATHERED)
            record_vector(code, operands[i]->mem.index, words[i] + 1);
    }
    if (insn->flow == X86_FLOW_BRANCH)
        translate_branch(translation, insn, bytes);
    else if (insn->flow != X86_FLOW_NEXT)
        translate_transfer(translation, insn);
    else if (!copy_instruction(translation, insn, bytes))
        return false;
    for (unsigned i = 0; i < step->access_count; i++) {
        if (step->accesses[i].addressing == STEP_REPEATED)
            record_address(code, form_of(insn, operands[i]), words[i] + 1);
    }
    return true;
}

// Gives what keeps the instruction out of the block, or NULL.
static const char *add_step(struct block_tracer *tracer, struct translation *translation,
                            uint64_t address, struct step *step)
{
    struct site site = live_code_locate(tracer->code, address);
    if (!site.origin)
        return "it keeps reading the clock, or calling generated code";
    struct x86_insn insn;
    const uint8_t *bytes = live_code_decode(tracer->code, address, &insn);
    const char *obstacle = bytes ? replay_obstacle(&insn) : NULL;
    if (obstacle)
        return obstacle;
    struct translation before = *translation;
    uint32_t start = translation->code->at;
    if (!bytes || !translate_step(translation, &insn, bytes, step)) {
        *translation = before;
        translation->code->at = start;
        return "it has an instruction that cannot be traced";
    }
    step->site = live_code_site(tracer->code, site);
    step->function = tracer->code->sites->items[step->site].value;
    return NULL;
}

static void enter_in_table(struct block_tracer *tracer, uint64_t address, uint64_t entry)
{
    struct replay_translation *table = tracer->replayer->state->table;
    uint32_t slot = first_slot(address);
    while (table[slot].address)
        slot = (slot + 1) % TABLE_SIZE;
    table[slot] = (struct replay_translation){ address, entry };
    tracer->translations++;
}

static const struct block *translate(struct block_tracer *tracer, uint64_t start)
{
    size_t position = replayer_area_near(tracer->replayer, start);
    const struct trial_area *area = &tracer->replayer->areas.items[position];
    struct translation translation = { &tracer->areas.items[position].code, area->address, 0 };
    if (translation.code->at + LONGEST_TRANSLATION > area->size ||
        tracer->translations > TABLE_SIZE / 2)
        forget_translations(tracer);
    uint64_t entry = area->address + translation.code->at;

    struct block *block = arena_new(&tracer->arena, struct block);
    struct step steps[LONGEST_BLOCK];
    uint64_t address = start;
    bool is_open = true;
    while (
        is_open && block->step_count < LONGEST_BLOCK &&
        translation.words + MOST_STEP_WORDS < REPLAY_BLOCK_WORDS &&
        !(block->obstacle = add_step(tracer, &translation, address, &steps[block->step_count]))) {
        address += steps[block->step_count].length;
        is_open = steps[block->step_count++].flow == X86_FLOW_NEXT;
    }
    if (is_open)
        leave_for(&translation, address);
    if (block->step_count)
        enter_in_table(tracer, start, entry);
    block->words = translation.words;
    block->steps = arena_copy(&tracer->arena, steps, block->step_count * sizeof *steps);
    return *block_map_get(&tracer->blocks, start, NULL) = block;
}

void block_tracer_begin(struct block_tracer *tracer)
{
    const struct replay_state *state = tracer->replayer->state;
    tracer->position = state->hooks[state->fired].address;
    tracer->is_midway = false;
}

void block_tracer_read(struct block_tracer *tracer, block_visitor *visit, void *context)
{
    const struct replay_state *state = tracer->replayer->state;
    uint64_t size = state->tracing.cursor - tracer->replayer->state_address - REPLAYER_AT(trace);
    const uint64_t *end = state->trace + MIN(size / 8, ARRAY_SIZE(state->trace));
    for (const uint64_t *words = state->trace; words < end;) {
        const struct block **block = block_map_find(&tracer->blocks, tracer->position);
        if (!block || words + (*block)->words >= end) // the program has written over the trace
            break;
        tracer->position = words[(*block)->words];
        tracer->is_midway = (*block)->steps[(*block)->step_count - 1].flow == X86_FLOW_NEXT;
        visit(context, *block, words, tracer->position);
        words += (*block)->words + 1;
    }
    empty_trace(tracer);
}

const char *block_tracer_go_on(struct block_tracer *tracer)
{
    const struct block **known = block_map_find(&tracer->blocks, tracer->position);
    const struct block *block = known ? *known : translate(tracer, tracer->position);
    struct replay_tracing *tracing = &tracer->replayer->state->tracing;
    tracing->after_trap = tracing->entry;
    return block->step_count ? NULL : block->obstacle;
}

void block_tracer_end(struct block_tracer *tracer)
{
    tracer->replayer->state->tracing.after_trap = tracer->replayer->state->back;
}
