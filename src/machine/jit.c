#include "machine/jit.h"

#include <sys/mman.h>

void jit_deinit(struct jit *jit)
{
    if (jit->entry)
        munmap(jit->entry, jit->bytes.count);
    strbuf_deinit(&jit->bytes);
    *jit = (struct jit){ 0 };
}

ZydisEncoderOperand jit_reg(ZydisRegister reg)
{
    return (ZydisEncoderOperand){ .type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = reg };
}

ZydisEncoderOperand jit_imm(int64_t value)
{
    return (ZydisEncoderOperand){ .type = ZYDIS_OPERAND_TYPE_IMMEDIATE, .imm.s = value };
}

ZydisEncoderOperand jit_mem(ZydisRegister base, int64_t offset, unsigned size)
{
    return (ZydisEncoderOperand){
        .type = ZYDIS_OPERAND_TYPE_MEMORY,
        .mem = { .base = base, .displacement = offset, .size = (uint16_t)size },
    };
}

ZydisEncoderOperand jit_vector(unsigned number, unsigned bytes)
{
    ZydisRegisterClass class = ZYDIS_REGCLASS_XMM;
    if (bytes > 16)
        class = bytes > 32 ? ZYDIS_REGCLASS_ZMM : ZYDIS_REGCLASS_YMM;
    return jit_reg(ZydisRegisterEncode(class, (uint8_t)number));
}

void jit_append(struct jit *jit, const void *bytes, size_t size)
{
    strbuf_append(&jit->bytes, bytes, size);
}

size_t jit_here(const struct jit *jit)
{
    return jit->bytes.count;
}

void jit_encode(struct jit *jit, const ZydisEncoderRequest *request)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZyanUSize size = sizeof bytes;
    if (ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(request, bytes, &size)))
        jit_append(jit, bytes, size);
    else
        jit->failed = true;
}

static bool uses_zmm(const ZydisEncoderOperand *operands, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ZydisRegisterGetClass(operands[i].reg.value) == ZYDIS_REGCLASS_ZMM)
            return true;
    return false;
}

void jit_emit(struct jit *jit, ZydisMnemonic mnemonic, const ZydisEncoderOperand *operands,
              size_t count)
{
    ZydisEncoderRequest request = {
        .machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
        .mnemonic = mnemonic,
    };
    for (size_t i = 0; i < count; i++) {
        request.operands[request.operand_count++] = operands[i];
        if (i == 0 && uses_zmm(operands, count))
            request.operands[request.operand_count++] = JIT_REG(K0);
    }
    jit_encode(jit, &request);
}

size_t jit_align(struct jit *jit, size_t boundary)
{
    size_t gap = -jit_here(jit) % boundary;
    if (gap) {
        AUTO_FREE void *nops = xmalloc(gap);
        ZydisEncoderNopFill(nops, gap);
        jit_append(jit, nops, gap);
    }
    return jit_here(jit);
}

void jit_branch(struct jit *jit, ZydisMnemonic mnemonic, size_t target)
{
    size_t length = mnemonic == ZYDIS_MNEMONIC_JMP ? 5 : 6;
    ZydisEncoderRequest request = {
        .machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
        .mnemonic = mnemonic,
        .branch_type = ZYDIS_BRANCH_TYPE_NEAR,
        .branch_width = ZYDIS_BRANCH_WIDTH_32,
        .operand_count = 1,
        .operands = { jit_imm((int64_t)(target - jit_here(jit) - length)) },
    };
    jit_encode(jit, &request);
}

struct error *jit_finish(struct jit *jit)
{
    if (jit->failed)
        return error_new("cannot encode an instruction of a benchmark");
    size_t size = jit->bytes.count;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return error_errno("cannot map memory for a benchmark");
    jit->entry = memcpy(pages, jit->bytes.items, size);
    if (mprotect(pages, size, PROT_READ | PROT_EXEC) < 0)
        return error_errno("this system does not let payoff run the benchmarks that it generates");
    return NULL;
}
