#include "x86/decode.h"

#include <pthread.h>

static ZydisDecoder decoder;
static pthread_once_t decoder_once = PTHREAD_ONCE_INIT;

static void init_decoder(void)
{
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

enum x86_flow x86_flow_of(const ZydisDecodedInstruction *info)
{
    bool is_relative = info->raw.imm[0].is_relative;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_relative ? X86_FLOW_JUMP : X86_FLOW_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return is_relative ? X86_FLOW_CALL : X86_FLOW_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_SYSRET:
        return X86_FLOW_RETURN;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
        return X86_FLOW_TRAP;
    default:
        return is_relative ? X86_FLOW_BRANCH : X86_FLOW_NEXT;
    }
}

static void set_flow(struct x86_insn *insn, uint64_t address)
{
    insn->address = address;
    insn->flow = x86_flow_of(&insn->info);
    insn->target = 0;
    if (insn->info.raw.imm[0].is_relative)
        insn->target = address + insn->info.length + insn->info.raw.imm[0].value.u;
}

bool x86_decode(const uint8_t *bytes, size_t size, uint64_t address, struct x86_insn *insn)
{
    pthread_once(&decoder_once, init_decoder);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &insn->info, insn->operands)))
        return false;
    set_flow(insn, address);
    return true;
}
