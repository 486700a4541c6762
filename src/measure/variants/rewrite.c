#include "measure/variants/rewrite.h"

static bool is_legacy(const struct subject_insn *insn)
{
    return insn->insn.info.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
}

static bool uses_avx(const struct subject *subject)
{
    vec_foreach (insn, &subject->insns) {
        if (!is_legacy(insn) && (insn->outputs & SET_VECTORS))
            return true;
    }
    return false;
}

static size_t memory_position(const struct subject_insn *insn)
{
    return (size_t)(insn->memory - insn->insn.operands);
}

static ZydisEncoderOperand real_operand(const struct subject_insn *insn, int64_t shift)
{
    ZydisEncoderOperand operand = asm_request_of(&insn->insn).operands[memory_position(insn)];
    operand.mem.displacement += shift;
    return operand;
}

static ZydisEncoderOperand resized(ZydisEncoderOperand operand, unsigned size)
{
    operand.mem.size = (uint16_t)size;
    return operand;
}

static ZydisEncoderOperand slot_operand(const struct plan *plan, int64_t offset, unsigned size)
{
    if (plan->slot_base)
        return asm_mem(plan->slot_base, offset, size);
    return asm_mem(ZYDIS_REGISTER_GS, (int64_t)offsetof(struct workspace, slots) + offset, size);
}

static ZydisRegister cursor_of(const struct plan *plan, const struct subject_insn *insn)
{
    uint32_t group = plan->access_log->accesses[subject_index(plan->subject, insn)].group;
    const struct walk *walk = plan->walks;
    while (walk->group != group)
        walk++;
    return walk->cursor;
}

// Where the instruction loads from or, with `is_store`, stores to.
static ZydisEncoderOperand operand_for(const struct plan *plan, const struct subject_insn *insn,
                                       const struct edit *edit, bool is_store)
{
    unsigned size = insn->memory->size / 8;
    switch (edit->destination) {
    case AT_SLOT:
        return slot_operand(plan, is_store ? edit->store_offset : edit->offset, size);
    case AT_NO_RETURN:
        return is_store ? slot_operand(plan, edit->store_offset, size) : real_operand(insn, 0);
    case AT_WALK:
        return asm_mem(cursor_of(plan, insn), edit->offset, size);
    case AT_ALIGNED:
        return real_operand(insn, edit->offset);
    default:
        return real_operand(insn, 0);
    }
}

// Emits a request in which `operand` has taken the place of the instruction's memory operand.
static void emit_with_segment(struct assembly *code, const struct subject_insn *insn,
                              ZydisEncoderRequest request, ZydisEncoderOperand operand)
{
    bool is_real =
        operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == insn->memory->mem.base;
    request.prefixes &= ~ZYDIS_ATTRIB_HAS_SEGMENT;
    if (is_real && x86_is_thread_local(insn->memory))
        request.prefixes |= ZYDIS_ATTRIB_HAS_SEGMENT_FS;
    request.address_size_hint = ZYDIS_ADDRESS_SIZE_HINT_NONE;
    asm_emit(code, request);
}

static void emit_load(struct assembly *code, const struct subject_insn *insn,
                      ZydisMnemonic mnemonic, ZydisEncoderOperand to, ZydisEncoderOperand from)
{
    emit_with_segment(code, insn, ASM_REQUEST(mnemonic, to, from), from);
}

static void load_general(struct assembly *code, const struct subject_insn *insn, ZydisRegister reg,
                         ZydisEncoderOperand from)
{
    unsigned size = MIN(from.mem.size, 8U);
    emit_load(code, insn, size < 4 ? ZYDIS_MNEMONIC_MOVZX : ZYDIS_MNEMONIC_MOV,
              asm_gpr(x86_gpr_of(reg), MAX(size, 4U)), resized(from, size));
}

static void load_vector(struct assembly *code, const struct subject_insn *insn, ZydisRegister reg,
                        ZydisEncoderOperand from)
{
    static const ZydisMnemonic loads[][2] = {
        { ZYDIS_MNEMONIC_VMOVSS, ZYDIS_MNEMONIC_MOVSS },
        { ZYDIS_MNEMONIC_VMOVSD, ZYDIS_MNEMONIC_MOVSD },
        { ZYDIS_MNEMONIC_VMOVUPS, ZYDIS_MNEMONIC_MOVUPS },
    };
    unsigned size = from.mem.size;
    emit_load(code, insn, loads[MIN(size / 8, 2U)][is_legacy(insn)],
              asm_vector((unsigned)ZydisRegisterGetId(reg), size), from);
}

// The general or vector register that the instruction names first and writes, or none.
static ZydisRegister result_register(const struct subject_insn *insn)
{
    const ZydisDecodedOperand *first = &insn->insn.operands[0];
    bool is_result = first->type == ZYDIS_OPERAND_TYPE_REGISTER && x86_operand_is_written(first) &&
                     (x86_reg_bit(first->reg.value) & (X86_ALL_GPRS | SET_VECTORS));
    return is_result ? first->reg.value : ZYDIS_REGISTER_NONE;
}

static bool is_vector(ZydisRegister reg)
{
    return x86_reg_bit(reg) & SET_VECTORS;
}

static bool emit_access_only(struct assembly *code, const struct subject_insn *insn,
                             ZydisEncoderOperand from)
{
    ZydisRegister result = result_register(insn);
    if (!result || (is_vector(result) && from.mem.size < 4))
        return false;
    if (is_vector(result))
        load_vector(code, insn, result, from);
    else
        load_general(code, insn, result, from);
    return true;
}

static void emit_store_as_load(struct assembly *code, const struct plan *plan,
                               const struct subject_insn *insn, ZydisEncoderOperand from)
{
    if (plan->temporary)
        load_general(code, insn, plan->temporary, from);
    else
        emit_with_segment(code, insn, ASM_REQUEST(ZYDIS_MNEMONIC_PREFETCHT0, resized(from, 1)),
                          from);
}

static void clear_register(struct assembly *code, ZydisRegister reg, bool is_avx)
{
    ZydisEncoderOperand low = asm_vector((unsigned)ZydisRegisterGetId(reg), 16);
    if (!is_vector(reg))
        ASM(code, MOV, asm_gpr(x86_gpr_of(reg), 4), asm_imm(1));
    else if (is_avx)
        ASM(code, VXORPS, low, low, low);
    else
        ASM(code, XORPS, low, low);
}

// A vector register that the loop does not write, and so nothing need wait for.
static unsigned idle_vector(const struct subject *subject)
{
    x86_reg_set idle = (~subject->written & SET_VECTORS) >> 16 & 0xffff;
    return idle ? (unsigned)__builtin_ctzll(idle) : 0;
}

static bool emit_no_access(struct assembly *code, const struct plan *plan,
                           const struct subject_insn *insn, ZydisEncoderRequest request)
{
    ZydisRegister result = result_register(insn);
    unsigned size = insn->memory->size / 8;
    bool only_loads =
        insn->traits.operation == X86_OP_MOVE || !(insn->inputs & ~insn->address_inputs);
    if (result && only_loads && !x86_is_arithmetic(insn->traits.operation)) {
        clear_register(code, result, !is_legacy(insn));
        return true;
    }

    unsigned idle = idle_vector(plan->subject);
    const ZydisEncoderOperand stand_ins[] = {
        asm_vector(idle, 16), asm_vector(idle, 32),
        asm_vector(idle, 64), asm_gpr(x86_gpr_of(ZYDIS_REGISTER_RSP), size),
        ASM_REG(ESP),
    };
    request.prefixes &= ~ZYDIS_ATTRIB_HAS_SEGMENT;
    request.evex.broadcast = ZYDIS_BROADCAST_MODE_INVALID;
    array_foreach (stand_in, stand_ins) {
        request.operands[memory_position(insn)] = *stand_in;
        if (asm_try(code, &request))
            return true;
    }
    if (result)
        clear_register(code, result, !is_legacy(insn));
    return true;
}

// The mnemonic with "mul" in place of `word`, such as vmulpd for vdivpd.
static ZydisMnemonic multiply_for(ZydisMnemonic mnemonic, const char *word, const char *new_word)
{
    const char *name = ZydisMnemonicGetString(mnemonic);
    const char *at = strstr(name, word);
    if (!at)
        return ZYDIS_MNEMONIC_INVALID;
    AUTO_FREE char *wanted =
        xasprintf("%.*s%s%s", (int)(at - name), name, new_word, at + strlen(word));
    for (ZydisMnemonic other = 1; other <= ZYDIS_MNEMONIC_MAX_VALUE; other++) {
        if (strcmp(ZydisMnemonicGetString(other), wanted) == 0)
            return other;
    }
    return ZYDIS_MNEMONIC_INVALID;
}

// A square root has one input, so a copy stands in for it wherever a multiply would need two.
static ZydisMnemonic cheap_mnemonic(const struct subject_insn *insn)
{
    ZydisMnemonic mnemonic = insn->insn.info.mnemonic;
    if (insn->traits.operation == X86_OP_DIVIDE) {
        ZydisMnemonic reversed = multiply_for(mnemonic, "divr", "mul");
        return reversed ? reversed : multiply_for(mnemonic, "div", "mul");
    }
    if (insn->traits.is_x87)
        return ZYDIS_MNEMONIC_FABS;
    if (insn->traits.is_packed)
        return multiply_for(mnemonic, "sqrt", "movu");
    if (!is_legacy(insn))
        return multiply_for(mnemonic, "sqrt", "mul");
    return insn->memory ? multiply_for(mnemonic, "sqrt", "mov") : ZYDIS_MNEMONIC_MOVAPS;
}

// Loading from one slot and storing to another keeps one iteration from waiting for the last.
static bool emit_update_in_two_places(struct assembly *code, const struct plan *plan,
                                      const struct subject_insn *insn, const struct edit *edit)
{
    bool is_atomic = (insn->insn.info.attributes & ZYDIS_ATTRIB_HAS_LOCK) ||
                     insn->insn.info.mnemonic == ZYDIS_MNEMONIC_XCHG;
    if (edit->offset == edit->store_offset || !plan->temporary || is_atomic ||
        (edit->destination != AT_SLOT && edit->destination != AT_NO_RETURN))
        return false;
    ZydisEncoderOperand value = asm_gpr(x86_gpr_of(plan->temporary), insn->memory->size / 8);
    ZydisEncoderRequest update = asm_request_of(&insn->insn);
    update.operands[memory_position(insn)] = value;
    load_general(code, insn, plan->temporary, operand_for(plan, insn, edit, false));
    emit_with_segment(code, insn, update, value);
    ASM(code, MOV, operand_for(plan, insn, edit, true), value);
    return true;
}

static void emit_prefetch(struct assembly *code, const struct plan *plan,
                          const struct subject_insn *insn, const struct edit *edit)
{
    ZydisEncoderOperand target = real_operand(insn, edit->ahead);
    if (edit->indexed) {
        // The index of a later iteration goes through the register that is about to be loaded.
        const struct subject_insn *access = &plan->subject->insns.items[edit->indexed];
        ZydisEncoderRequest early = asm_request_of(&insn->insn);
        early.operands[memory_position(insn)] = target;
        asm_emit(code, early);
        for (const struct subject_insn *step = insn + 1; step < access; step++) {
            if (step->outputs & insn->outputs)
                asm_copy(code, &step->insn, step->bytes);
        }
        target = real_operand(access, 0);
    }
    ASM(code, PREFETCHT0, resized(target, 1));
}

// Gives false if the instruction is still to be emitted whole.
static bool emit_other_form(struct assembly *code, const struct plan *plan,
                            const struct subject_insn *insn, const struct edit *edit,
                            ZydisEncoderRequest request)
{
    switch (edit->form) {
    case FORM_ACCESS_ONLY:
        return emit_access_only(code, insn, operand_for(plan, insn, edit, false));
    case FORM_NO_ACCESS:
        return emit_no_access(code, plan, insn, request);
    case FORM_STORE_AS_LOAD:
        emit_store_as_load(code, plan, insn, operand_for(plan, insn, edit, false));
        return true;
    case FORM_DROPPED:
        return true;
    default:
        return insn->memory && emit_update_in_two_places(code, plan, insn, edit);
    }
}

void rewrite_insn(struct assembly *code, const struct plan *plan, const struct subject_insn *insn)
{
    const struct edit *edit = &plan->edits[subject_index(plan->subject, insn)];
    if (edit->ahead)
        emit_prefetch(code, plan, insn, edit);
    if (edit->form == FORM_WHOLE && edit->destination == AT_REAL && !edit->multiplies) {
        asm_copy(code, &insn->insn, insn->bytes);
        return;
    }

    ZydisEncoderRequest request = asm_request_of(&insn->insn);
    if (edit->multiplies)
        request.mnemonic = cheap_mnemonic(insn);
    if (emit_other_form(code, plan, insn, edit, request))
        return;
    if (!insn->memory) {
        asm_emit(code, request);
        return;
    }
    ZydisEncoderOperand operand = operand_for(plan, insn, edit, !insn->traits.load_bytes);
    request.operands[memory_position(insn)] = operand;
    emit_with_segment(code, insn, request, operand);
}

void rewrite_header(struct assembly *code, const struct plan *plan)
{
    for (size_t i = 0; i < plan->walk_count; i++) {
        const struct walk *walk = &plan->walks[i];
        ASM(code, LEA, asm_reg(walk->cursor), asm_mem(walk->cursor, walk->step, 8));
    }
    x86_reg_set general = plan->cleared;
    for (ZydisRegister reg; (reg = take_general_register(&general));)
        clear_register(code, reg, false);
    for (unsigned number = 0; number < 32; number++) {
        ZydisRegister reg = asm_vector(number, 16).reg.value;
        if (plan->cleared & x86_reg_bit(reg))
            clear_register(code, reg, uses_avx(plan->subject));
    }
}

void rewrite_as_lea(struct assembly *code, const struct subject_insn *insn, ZydisRegister reg)
{
    ASM(code, LEA, asm_reg(reg), resized(real_operand(insn, 0), insn->insn.info.address_width / 8));
}
