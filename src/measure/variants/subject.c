#include "measure/variants/subject.h"

#include "measure/variants/slice.h"
#include "x86/dataflow.h"

#define MOST_INSTRUCTIONS 4000
#define STACK_POINTER ((x86_reg_set)1 << X86_RSP)
#define ARGUMENTS ((x86_reg_set)0x3c6) // rdi, rsi, rdx, rcx, r8 and r9
#define PORTABLE_VECTORS ((x86_reg_set)0xffff << 16)

void subject_deinit(struct subject *subject)
{
    vec_deinit(&subject->insns);
}

static bool spells_out_address(const struct subject_insn *insn)
{
    return insn->memory && !insn->is_pinned && !insn->leaves && !insn->traits.is_gather &&
           !x86_is_thread_local(insn->memory) &&
           (insn->traits.load_bytes || insn->traits.store_bytes);
}

bool subject_insn_moves(const struct subject_insn *insn)
{
    return spells_out_address(insn) && !insn->stays;
}

bool subject_insn_is_logged(const struct subject_insn *insn)
{
    return spells_out_address(insn) &&
           (!insn->stays || insn->memory->mem.base != ZYDIS_REGISTER_RSP);
}

ZydisRegister take_general_register(x86_reg_set *set)
{
    x86_reg_set general = *set & X86_ALL_GPRS;
    if (!general)
        return ZYDIS_REGISTER_NONE;
    int number = __builtin_ctzll(general);
    *set &= ~((x86_reg_set)1 << number);
    return ZydisRegisterEncode(ZYDIS_REGCLASS_GPR64, (uint8_t)number);
}

static x86_reg_set set_of_flags(ZydisAccessedFlagsMask flags)
{
    const ZydisAccessedFlagsMask others = ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF |
                                          ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF;
    return (flags & ZYDIS_CPUFLAG_CF ? SET_CARRY : 0) | (flags & others ? SET_OTHER_FLAGS : 0);
}

static void find_registers(struct subject_insn *insn)
{
    if (insn->leaves)
        insn->inputs = x86_flow_is_call(insn->insn.flow) ? ARGUMENTS : X86_ALL_GPRS;
    if (insn->leaves || insn->insn.info.mnemonic == ZYDIS_MNEMONIC_NOP)
        return;
    x86_foreach_operand (operand, &insn->insn) {
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            insn->address_inputs |=
                x86_reg_bit(operand->mem.base) | x86_reg_bit(operand->mem.index);
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && x86_is_data_input(&insn->insn, operand))
            insn->inputs |= x86_reg_bit(operand->reg.value);
    }
    x86_reg_set x87 = insn->traits.is_x87 ? SET_X87 : 0;
    insn->inputs |= insn->address_inputs | x87;
    insn->outputs = x86_written_registers(&insn->insn) | x87;

    const ZydisAccessedFlags *flags = insn->insn.info.cpu_flags;
    if (flags) {
        insn->inputs |= set_of_flags(flags->tested);
        insn->outputs |=
            set_of_flags(flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
    }
}

static bool can_be_copied(const struct x86_insn *insn)
{
    if (insn->info.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
        return false;
    if (insn->flow == X86_FLOW_BRANCH) // jrcxz and loop have no long form
        return insn->info.opcode < 0x90;
    return insn->flow == X86_FLOW_NEXT || insn->flow == X86_FLOW_JUMP;
}

static void describe(struct subject_insn *insn)
{
    insn->traits = x86_traits_of(&insn->insn);
    insn->leaves = !can_be_copied(&insn->insn);
    insn->memory = insn->leaves ? NULL : x86_memory_operand(&insn->insn);
    find_registers(insn);
    bool has_hidden_access =
        insn->memory && insn->memory->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT;
    insn->is_pinned = has_hidden_access || (insn->outputs & STACK_POINTER);
}

static struct error *decode(const struct x86_cfg *cfg, uint32_t index, uint64_t bias,
                            struct subject_insn *insn)
{
    uint64_t address = cfg->insns.items[index].address;
    size_t size = 0;
    const uint8_t *bytes = cfg->program.bytes_at(cfg->program.context, address, &size);
    if (!bytes || !x86_decode(bytes, size, address + bias, &insn->insn))
        return error_new("its bytes at 0x%lx are no instruction", address);
    memcpy(insn->bytes, bytes, insn->insn.info.length);
    describe(insn);
    if (insn->memory && insn->memory->mem.segment == ZYDIS_REGISTER_GS)
        return error_new("it uses the gs segment, which experiments need");
    return NULL;
}

static struct error *decode_all(struct subject *subject, const struct x86_loops *loops,
                                uint32_t loop)
{
    AUTO_VEC struct u32_vec indices = { 0 };
    vec_foreach (number, &loops->loops.items[loop].blocks) {
        const struct x86_block *block = &loops->cfg->blocks.items[*number];
        for (uint32_t i = block->first_insn; i < x86_block_end(block); i++)
            vec_push(&indices, i);
    }
    if (indices.count > MOST_INSTRUCTIONS)
        return error_new("it has more than %d instructions", MOST_INSTRUCTIONS);

    AUTO_PTR(x86_dataflow_destroy) struct x86_dataflow *flow = x86_dataflow_create(loops, loop);
    vec_resize(&subject->insns, indices.count);
    for (size_t i = 0; i < indices.count; i++) {
        struct subject_insn *insn = &subject->insns.items[i];
        TRY(decode(loops->cfg, indices.items[i], subject->bias, insn));
        int64_t stride;
        insn->stays = x86_find_stride(flow, indices.items[i], &stride) && !stride;
    }
    return NULL;
}

static int compare_address(const void *address, const void *insn)
{
    return COMPARE(*(const uint64_t *)address, ((const struct subject_insn *)insn)->insn.address);
}

static uint32_t index_at(const struct subject *subject, uint64_t address)
{
    const struct subject_insn *found = bsearch(&address, subject->insns.items, subject->insns.count,
                                               sizeof *found, compare_address);
    return found ? subject_index(subject, found) : X86_NONE;
}

static void link_up(struct subject *subject)
{
    x86_reg_set named = STACK_POINTER;
    vec_foreach (insn, &subject->insns) {
        enum x86_flow flow = insn->insn.flow;
        bool falls = flow == X86_FLOW_NEXT || flow == X86_FLOW_BRANCH || x86_flow_is_call(flow);
        bool jumps = flow == X86_FLOW_BRANCH || flow == X86_FLOW_JUMP;
        insn->next = falls ? index_at(subject, subject_insn_end(insn)) : X86_NONE;
        insn->taken = jumps ? index_at(subject, insn->insn.target) : X86_NONE;
        subject->written |= insn->outputs;
        named |= insn->leaves ? 0 : insn->outputs | insn->inputs;
    }
    subject->spare = (X86_ALL_GPRS | PORTABLE_VECTORS) & ~named;
}

// The program's own code must never run the bytes under the hook, but from their start.
static bool has_room_for_hook(const struct subject *subject)
{
    uint64_t end = subject_address(subject) + HOOK_SIZE;
    vec_foreach (insn, &subject->insns) {
        if (insn->insn.target > subject_address(subject) && insn->insn.target < end)
            return false;
    }
    uint32_t at = subject->header;
    while (at != X86_NONE && !subject->insns.items[at].leaves) {
        const struct subject_insn *insn = &subject->insns.items[at];
        if (subject_insn_end(insn) >= end)
            return true;
        at = insn->next;
    }
    return false;
}

static bool is_entered_under_hook(const struct x86_loops *loops, uint32_t loop)
{
    uint64_t header = loops->loops.items[loop].address;
    for (uint64_t address = header + 1; address < header + HOOK_SIZE; address++) {
        uint32_t block = x86_cfg_block_at(loops->cfg, address);
        if (block == X86_NONE || block == loops->loops.items[loop].header)
            continue;
        x86_foreach_edge (from, &loops->cfg->blocks.items[block].predecessors) {
            if (!x86_loop_contains(loops, loop, *from))
                return true;
        }
    }
    return false;
}

// Whether every way round the loop passes through the instruction.
static bool always_runs(const struct subject *subject, uint32_t index)
{
    AUTO_FREE bool *is_reached = new_array(bool, subject->insns.count);
    AUTO_VEC struct u32_vec pending = { 0 };
    vec_push(&pending, subject->header);
    while (pending.count) {
        uint32_t at = vec_pop(&pending);
        if (at == X86_NONE || at == index || is_reached[at])
            continue;
        is_reached[at] = true;
        const struct subject_insn *insn = &subject->insns.items[at];
        if (insn->next == subject->header || insn->taken == subject->header)
            return false;
        vec_push(&pending, insn->next);
        vec_push(&pending, insn->taken);
    }
    return true;
}

// The registers that anything changes but by adding a constant, and those changed in two places.
static void find_writers(const struct subject *subject, x86_reg_set *computed, x86_reg_set *twice)
{
    x86_reg_set once = 0;
    vec_foreach (insn, &subject->insns) {
        int64_t amount;
        if (!x86_adds_constant(&insn->insn, &amount))
            *computed |= insn->outputs;
        *twice |= once & insn->outputs;
        once |= insn->outputs;
    }
}

static void find_counter(struct subject *subject, const struct slice *control, x86_reg_set unfit)
{
    vec_foreach (insn, &subject->insns) {
        const ZydisDecodedOperand *first = &insn->insn.operands[0];
        uint32_t index = subject_index(subject, insn);
        int64_t step = 0;
        if (control->needs[index] != NEED_ALL || !x86_adds_constant(&insn->insn, &step) || !step)
            continue;
        if (first->type != ZYDIS_OPERAND_TYPE_REGISTER || first->size < 32 ||
            (x86_reg_bit(first->reg.value) & unfit) || !always_runs(subject, index))
            continue;
        subject->counter = first->reg.value;
        subject->step = step;
        return;
    }
}

static void follow_values(struct subject *subject, x86_reg_set *live)
{
    x86_reg_set computed = 0;
    x86_reg_set twice = 0;
    find_writers(subject, &computed, &twice);

    AUTO(slice_deinit) struct slice slice = slice_of_control(subject);
    slice_close(&slice);
    find_counter(subject, &slice, computed | twice);

    vec_foreach (insn, &subject->insns) {
        if (insn->memory)
            slice_add(&slice, subject_index(subject, insn), NEED_ADDRESS);
    }
    slice_close(&slice);
    x86_reg_set directing = slice.wanted[subject->header];

    for (uint32_t i = 0; i < subject->insns.count; i++)
        slice_add(&slice, i, NEED_ALL);
    slice_close(&slice);
    *live = slice.wanted[subject->header];
    subject->carried = *live & computed & ~directing & (X86_ALL_GPRS | SET_VECTORS);
}

struct error *subject_init(struct subject *subject, const struct x86_loops *loops, uint32_t loop,
                           uint64_t bias)
{
    *subject = (struct subject){ .bias = bias };
    TRY(decode_all(subject, loops, loop));
    const struct x86_loop *shape = &loops->loops.items[loop];
    subject->header = index_at(subject, shape->address + bias);
    if (subject->header == X86_NONE ||
        x86_cfg_block_at(loops->cfg, shape->address) != shape->header)
        return error_new("it has no first instruction of its own");
    link_up(subject);
    vec_foreach (insn, &subject->insns) {
        if (insn->leaves && always_runs(subject, subject_index(subject, insn)))
            return error_new("every iteration makes a call or a computed jump");
    }
    if (!has_room_for_hook(subject) || is_entered_under_hook(loops, loop))
        return error_new("its first bytes cannot be replaced by a jump");

    x86_reg_set live;
    follow_values(subject, &live);
    if (!shape->is_innermost) // the counter may be that of a loop within
        subject->counter = ZYDIS_REGISTER_NONE;
    if (live & SET_FLAGS)
        return error_new("it carries the flags from one iteration to the next");
    return NULL;
}
