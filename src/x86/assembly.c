#include "x86/assembly.h"

#include <sys/mman.h>

#include "x86/operands.h"

#define SHORT_BRANCH_SIZE 2
#define JMP_SHORT 0xeb
#define JMP_NEAR 0xe9
#define JCC_SHORT 0x70
#define JCC_NEAR 0x80 // after 0x0f

void assembly_deinit(struct assembly *code)
{
    if (code->entry)
        munmap(code->entry, code->size);
    vec_deinit(&code->pieces);
    vec_deinit(&code->labels);
    *code = (struct assembly){ 0 };
}

static void add_piece(struct assembly *code, struct asm_piece piece)
{
    vec_push(&code->pieces, piece);
    code->size += piece.length;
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

uint32_t asm_label_here(struct assembly *code)
{
    uint32_t label = asm_new_label(code);
    asm_bind(code, label);
    return label;
}

ZydisEncoderOperand asm_reg(ZydisRegister reg)
{
    return (ZydisEncoderOperand){ .type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = reg };
}

ZydisEncoderOperand asm_imm(int64_t value)
{
    return (ZydisEncoderOperand){ .type = ZYDIS_OPERAND_TYPE_IMMEDIATE, .imm.s = value };
}

ZydisEncoderOperand asm_mem(ZydisRegister base, int64_t offset, unsigned bytes)
{
    return (ZydisEncoderOperand){
        .type = ZYDIS_OPERAND_TYPE_MEMORY,
        .mem = { .base = base, .displacement = offset, .size = (uint16_t)bytes },
    };
}

ZydisEncoderOperand asm_gpr(unsigned number, unsigned bytes)
{
    if (bytes == 1) // ah, ch, dh and bh come between bl and spl
        return asm_reg(
            ZydisRegisterEncode(ZYDIS_REGCLASS_GPR8, (uint8_t)(number < 4 ? number : number + 4)));
    ZydisRegisterClass class = ZYDIS_REGCLASS_GPR64;
    if (bytes == 2 || bytes == 4)
        class = bytes == 2 ? ZYDIS_REGCLASS_GPR16 : ZYDIS_REGCLASS_GPR32;
    return asm_reg(ZydisRegisterEncode(class, (uint8_t)number));
}

ZydisEncoderOperand asm_vector(unsigned number, unsigned bytes)
{
    ZydisRegisterClass class = ZYDIS_REGCLASS_XMM;
    if (bytes > 16)
        class = bytes > 32 ? ZYDIS_REGCLASS_ZMM : ZYDIS_REGCLASS_YMM;
    return asm_reg(ZydisRegisterEncode(class, (uint8_t)number));
}

void asm_bytes(struct assembly *code, const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += ZYDIS_MAX_INSTRUCTION_LENGTH) {
        struct asm_piece piece = { .length = (uint8_t)MIN(size - at, sizeof piece.bytes) };
        memcpy(piece.bytes, bytes + at, piece.length);
        add_piece(code, piece);
    }
}

size_t asm_here(const struct assembly *code)
{
    return code->size;
}

void asm_align(struct assembly *code, size_t boundary)
{
    size_t gap = -code->size % boundary;
    AUTO_FREE uint8_t *nops = xmalloc(boundary);
    ZydisEncoderNopFill(nops, gap);
    asm_bytes(code, nops, gap);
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
    add_piece(code, piece);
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
    if (piece.target && x86_decode(piece.bytes, length, 0, &made))
        piece.patch_at = made.info.raw.disp.offset;
    add_piece(code, piece);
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
        request.operands[1] = ASM_REG(K0);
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

static uint8_t long_branch_size(unsigned condition)
{
    return condition == ASM_ALWAYS ? 5 : 6;
}

static void add_branch(struct assembly *code, unsigned condition, uint32_t label, uint8_t size)
{
    add_piece(code, (struct asm_piece){ .length = size,
                                        .condition = (uint8_t)condition,
                                        .is_branch = true,
                                        .label = label });
}

void asm_branch(struct assembly *code, unsigned condition, uint32_t label)
{
    add_branch(code, condition, label, SHORT_BRANCH_SIZE);
}

void asm_long_branch(struct assembly *code, unsigned condition, uint32_t label)
{
    add_branch(code, condition, label, long_branch_size(condition));
}

void asm_jump_out(struct assembly *code, uint64_t target)
{
    add_piece(code,
              (struct asm_piece){ { JMP_NEAR }, .length = 5, .patch_at = 1, .target = target });
}

void asm_branch_out(struct assembly *code, unsigned condition, uint64_t target)
{
    struct asm_piece piece = {
        { 0x0f, (uint8_t)(JCC_NEAR | condition) }, .length = 6, .patch_at = 2, .target = target
    };
    if (condition == ASM_ALWAYS)
        asm_jump_out(code, target);
    else
        add_piece(code, piece);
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
            piece->length = long_branch_size(piece->condition);
            has_grown = true;
        }
    }
    return has_grown;
}

size_t assembly_lay_out(struct assembly *code)
{
    vec_push(&code->pieces, (struct asm_piece){ 0 }); // for a label at the very end
    do {
        code->size = assign_offsets(code);
    } while (lengthen_branches(code));
    return code->size;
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

struct error *assembly_load(struct assembly *code)
{
    size_t size = assembly_lay_out(code);
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return error_errno("cannot map memory for a benchmark");
    code->entry = pages;
    if (code->failed || !assembly_write(code, (uintptr_t)pages, pages))
        return error_new("cannot encode an instruction of a benchmark");
    if (mprotect(pages, size, PROT_READ | PROT_EXEC) < 0)
        return error_errno("this system does not let payoff run the benchmarks that it generates");
    return NULL;
}
