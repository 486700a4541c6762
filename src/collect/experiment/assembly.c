#include "collect/experiment/assembly.h"

#include "x86/operands.h"

#define SHORT_BRANCH_SIZE 2
#define JMP_SHORT 0xeb
#define JMP_NEAR 0xe9
#define JCC_SHORT 0x70
#define JCC_NEAR 0x80 // after 0x0f

void assembly_deinit(struct assembly *code)
{
    vec_deinit(&code->pieces);
    vec_deinit(&code->labels);
}

uint32_t asm_new_label(struct assembly *code)
{
    vec_push(&code->labels, 0);
    return (uint32_t)code->labels.count - 1;
}

void asm_bind(struct assembly *code, uint32_t label)
{
    code->labels.items[label] = (uint32_t)code->pieces.count;
}

ZydisRegister asm_general_part(ZydisRegister reg, unsigned bytes)
{
    uint8_t number = (uint8_t)x86_gpr_of(reg);
    switch (bytes) {
    case 1: // ah, ch, dh and bh come between bl and spl
        return ZydisRegisterEncode(ZYDIS_REGCLASS_GPR8, number < 4 ? number : number + 4);
    case 2:
        return ZydisRegisterEncode(ZYDIS_REGCLASS_GPR16, number);
    case 4:
        return ZydisRegisterEncode(ZYDIS_REGCLASS_GPR32, number);
    default:
        return ZydisRegisterEncode(ZYDIS_REGCLASS_GPR64, number);
    }
}

static bool is_rip_relative(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP;
}

void asm_copy(struct assembly *code, const struct x86_insn *insn, const uint8_t *bytes)
{
    struct asm_piece piece = { .length = insn->info.length };
    memcpy(piece.bytes, bytes, piece.length);
    x86_foreach_operand (operand, insn) {
        if (is_rip_relative(operand) && x86_fixed_address(insn, operand, &piece.target))
            piece.patch_at = insn->info.raw.disp.offset;
    }
    vec_push(&code->pieces, piece);
}

ZydisEncoderRequest asm_request_of(const struct x86_insn *insn)
{
    ZydisEncoderRequest request = { 0 };
    ZydisEncoderDecodedInstructionToEncoderRequest(&insn->info, insn->operands,
                                                   insn->info.operand_count_visible, &request);
    for (size_t i = 0; i < request.operand_count; i++) {
        if (is_rip_relative(&insn->operands[i]))
            request.operands[i].mem.displacement += (int64_t)(insn->address + insn->info.length);
    }
    return request;
}

// Turns the operands that have a meaning of their own into real ones. Gives any absolute target.
static uint64_t make_encodable(ZydisEncoderRequest *request)
{
    uint64_t target = 0;
    for (size_t i = 0; i < request->operand_count; i++) {
        ZydisEncoderOperand *operand = &request->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        if (operand->mem.base == ZYDIS_REGISTER_RIP) {
            target = (uint64_t)operand->mem.displacement;
            operand->mem.displacement = 0;
        } else if (operand->mem.base == ZYDIS_REGISTER_GS) {
            operand->mem.base = ZYDIS_REGISTER_NONE;
            request->prefixes |= ZYDIS_ATTRIB_HAS_SEGMENT_GS;
            request->address_size_hint = ZYDIS_ADDRESS_SIZE_HINT_64;
        }
    }
    return target;
}

bool asm_try(struct assembly *code, const ZydisEncoderRequest *request)
{
    ZydisEncoderRequest plain = *request;
    struct asm_piece piece = { .target = make_encodable(&plain) };
    ZyanUSize length = sizeof piece.bytes;
    if (!ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&plain, piece.bytes, &length)))
        return false;
    piece.length = (uint8_t)length;
    struct x86_insn made;
    if (piece.target && x86_skim(piece.bytes, length, 0, &made))
        piece.patch_at = made.info.raw.disp.offset;
    vec_push(&code->pieces, piece);
    return true;
}

ZydisEncoderRequest asm_request(ZydisMnemonic mnemonic, const ZydisEncoderOperand *operands,
                                size_t count)
{
    ZydisEncoderRequest request = {
        .machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
        .mnemonic = mnemonic,
        .operand_count = (uint8_t)count,
    };
    memcpy(request.operands, operands, count * sizeof *operands);
    return request;
}

// An instruction that only EVEX can encode is spelt with a mask after its first operand.
static ZydisEncoderRequest with_empty_mask(ZydisEncoderRequest request)
{
    if (request.operand_count && request.operand_count < ZYDIS_ENCODER_MAX_OPERANDS) {
        memmove(&request.operands[2], &request.operands[1],
                (request.operand_count++ - 1U) * sizeof *request.operands);
        request.operands[1] = JIT_REG(K0);
    }
    return request;
}

void asm_emit(struct assembly *code, ZydisEncoderRequest request)
{
    if (asm_try(code, &request))
        return;
    request = with_empty_mask(request);
    code->failed |= !asm_try(code, &request);
}

void asm_branch(struct assembly *code, unsigned condition, uint32_t label)
{
    vec_push(&code->pieces, (struct asm_piece){ .length = SHORT_BRANCH_SIZE,
                                                .condition = (uint8_t)condition,
                                                .is_branch = true,
                                                .label = label });
}

void asm_jump_out(struct assembly *code, uint64_t target)
{
    vec_push(&code->pieces, (struct asm_piece){
                                .bytes = { JMP_NEAR },
                                .length = 5,
                                .patch_at = 1,
                                .target = target,
                            });
}

size_t assembly_offset(const struct assembly *code, uint32_t label)
{
    return code->pieces.items[code->labels.items[label]].offset;
}

static int64_t branch_distance(const struct assembly *code, const struct asm_piece *branch)
{
    return (int64_t)(assembly_offset(code, branch->label) - branch->offset - branch->length);
}

static size_t assign_offsets(struct assembly *code)
{
    size_t offset = 0;
    vec_foreach (piece, &code->pieces) {
        piece->offset = offset;
        offset += piece->length;
    }
    return offset;
}

static bool lengthen_branches(struct assembly *code)
{
    bool has_grown = false;
    vec_foreach (piece, &code->pieces) {
        if (!piece->is_branch || piece->length != SHORT_BRANCH_SIZE)
            continue;
        int64_t distance = branch_distance(code, piece);
        if (distance != (int8_t)distance) {
            piece->length = piece->condition == ASM_ALWAYS ? 5 : 6;
            has_grown = true;
        }
    }
    return has_grown;
}

size_t assembly_lay_out(struct assembly *code)
{
    vec_push(&code->pieces, (struct asm_piece){ 0 }); // for a label at the very end
    size_t size = assign_offsets(code);
    while (lengthen_branches(code))
        size = assign_offsets(code);
    return size;
}

static void write_branch(const struct assembly *code, const struct asm_piece *branch, uint8_t *at)
{
    int32_t distance = (int32_t)branch_distance(code, branch);
    bool is_jump = branch->condition == ASM_ALWAYS;
    if (branch->length == SHORT_BRANCH_SIZE) {
        at[0] = is_jump ? JMP_SHORT : JCC_SHORT | branch->condition;
        at[1] = (uint8_t)distance;
        return;
    }
    if (!is_jump)
        *at++ = 0x0f;
    *at++ = is_jump ? JMP_NEAR : JCC_NEAR | branch->condition;
    memcpy(at, &distance, sizeof distance);
}

bool assembly_write(const struct assembly *code, uint64_t address, uint8_t *bytes)
{
    vec_foreach (piece, &code->pieces) {
        uint8_t *at = memcpy(bytes + piece->offset, piece->bytes, piece->length);
        if (piece->is_branch)
            write_branch(code, piece, at);
        if (!piece->patch_at)
            continue;
        int64_t distance = (int64_t)(piece->target - (address + piece->offset + piece->length));
        int32_t narrow = (int32_t)distance;
        if (narrow != distance)
            return false;
        memcpy(at + piece->patch_at, &narrow, sizeof narrow);
    }
    return true;
}
