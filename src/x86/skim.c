// The bytes before an instruction's displacement or immediate, its head, settle all but those two.
// Compiled code has a few thousand different heads, so Zydis is asked once for each.
#include "x86/skim.h"

#include <stdatomic.h>
#include <string.h>

#define LONGEST_KEPT_HEAD 5
#define FORM_BITS 14

// What the number after the head is.
enum number {
    NUMBER_OTHER,
    NUMBER_TARGET,
    NUMBER_RIP_OPERAND,
    NUMBER_ABSOLUTE,
};

// It fits a word, so threads can share it with no lock.
struct form {
    uint64_t head : 8 * LONGEST_KEPT_HEAD;
    uint64_t head_size : 4;
    uint64_t length : 4;
    uint64_t flow : 3;
    uint64_t number : 2;
    uint64_t mnemonic : 11;
};

_Static_assert(ZYDIS_MNEMONIC_REQUIRED_BITS <= 11, "a form has room for the mnemonic");

static _Atomic struct form forms[1 << FORM_BITS];

static _Atomic struct form *slot_of(uint64_t head, unsigned size)
{
    return &forms[(head << 3 | size) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FORM_BITS)];
}

static bool recall(const uint8_t *bytes, size_t available, struct form *form)
{
    uint64_t head = 0;
    for (unsigned size = 1; size <= LONGEST_KEPT_HEAD && size <= available; size++) {
        head = head << 8 | bytes[size - 1];
        *form = atomic_load_explicit(slot_of(head, size), memory_order_relaxed);
        if (form->head == head && form->head_size == size)
            return form->length <= available;
    }
    return false;
}

static enum number number_in(const ZydisDecodedInstructionRaw *raw)
{
    if (raw->imm[0].is_relative)
        return NUMBER_TARGET;
    if (raw->modrm.mod == 0 && raw->modrm.rm == 5)
        return NUMBER_RIP_OPERAND;
    bool has_no_base = raw->modrm.mod == 0 && raw->modrm.rm == 4 && raw->sib.base == 5;
    return has_no_base ? NUMBER_ABSOLUTE : NUMBER_OTHER;
}

static bool learn(const uint8_t *bytes, size_t available, struct form *form)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction info;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, available, &info)))
        return false;

    unsigned size = info.raw.disp.offset ?: info.raw.imm[0].offset ?: info.length;
    *form = (struct form){
        .head_size = size & 0xf,
        .length = info.length & 0xfU,
        .flow = x86_flow_of(&info) & 0x7,
        .number = number_in(&info.raw) & 0x3,
        .mnemonic = info.mnemonic & 0x7ff,
    };
    // The opcode of a 3DNow! instruction comes last.
    if (size > LONGEST_KEPT_HEAD || info.encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW)
        return true;
    for (unsigned i = 0; i < size; i++)
        form->head = ((uint64_t)form->head << 8 | bytes[i]) & 0xffffffffff;
    atomic_store_explicit(slot_of(form->head, size), *form, memory_order_relaxed);
    return true;
}

static uint64_t read_signed(const uint8_t *bytes, unsigned size)
{
    int32_t wide;
    if (size == sizeof wide) {
        memcpy(&wide, bytes, sizeof wide);
        return (uint64_t)wide;
    }
    return (uint64_t)(size == 1 ? (int8_t)bytes[0] : (int16_t)(bytes[1] << 8 | bytes[0]));
}

bool x86_skim(const uint8_t *bytes, size_t size, uint64_t address, struct x86_outline *outline)
{
    struct form form;
    if (!recall(bytes, size, &form) && !learn(bytes, size, &form))
        return false;
    *outline = (struct x86_outline){
        .address = address,
        .length = form.length,
        .flow = form.flow,
        .mnemonic = form.mnemonic,
    };
    const uint8_t *number = bytes + form.head_size;
    uint64_t next = address + form.length;
    if (form.number == NUMBER_TARGET)
        outline->target = next + read_signed(number, (unsigned)(form.length - form.head_size));
    else if (form.number == NUMBER_RIP_OPERAND)
        outline->rip_operand = next + read_signed(number, sizeof(int32_t));
    else if (form.number == NUMBER_ABSOLUTE)
        outline->absolute = read_signed(number, sizeof(int32_t));
    return true;
}
