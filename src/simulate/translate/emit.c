#include "simulate/translate/emit.h"

#include <string.h>

#define REX 0x40
#define REX_W 0x48
#define SIB_FOLLOWS 4
#define NO_INDEX 4
#define NO_BASE 5
#define FETCH_WINDOW 16 // the processor reads code in aligned pieces of at least this size

void emit_bytes(struct emitter *emitter, const void *bytes, size_t size)
{
    memcpy(emitter->base + emitter->at, bytes, size);
    emitter->at += (uint32_t)size;
}

static void emit_byte(struct emitter *emitter, unsigned byte)
{
    emitter->base[emitter->at++] = (uint8_t)byte;
}

static void emit_u32(struct emitter *emitter, uint32_t value)
{
    emit_bytes(emitter, &value, sizeof value);
}

uint32_t emit_data(struct emitter *emitter, const void *bytes, size_t size)
{
    uint32_t place = emitter->at = roundup(emitter->at, 8u);
    emit_bytes(emitter, bytes, size);
    return place;
}

// ModRM and SIB have the same shape.
static void emit_fields(struct emitter *emitter, unsigned top, unsigned middle, unsigned low)
{
    emit_byte(emitter, top << 6 | (middle & 7) << 3 | (low & 7));
}

void emit_operands(struct emitter *emitter, unsigned reg, struct memory_form memory)
{
    bool has_base = memory.base != NO_REGISTER;
    bool has_index = memory.index != NO_REGISTER;
    unsigned mode = 2;
    if (!has_base || (!memory.displacement && memory.base % 8 != NO_BASE))
        mode = 0;
    else if (memory.displacement == (int8_t)memory.displacement)
        mode = 1;

    if (has_index || !has_base || memory.base % 8 == SIB_FOLLOWS) {
        emit_fields(emitter, mode, reg, SIB_FOLLOWS);
        emit_fields(emitter, has_index ? (unsigned)__builtin_ctz(memory.scale) : 0,
                    has_index ? memory.index : NO_INDEX, has_base ? memory.base : NO_BASE);
    } else {
        emit_fields(emitter, mode, reg, memory.base);
    }
    if (mode == 1)
        emit_byte(emitter, (uint8_t)memory.displacement);
    else if (mode == 2 || !has_base)
        emit_u32(emitter, (uint32_t)memory.displacement);
}

// 0 for NO_REGISTER too.
static unsigned high_bit(unsigned reg)
{
    return reg >> 3 & 1;
}

static void emit_memory(struct emitter *emitter, unsigned rex, unsigned opcode, unsigned reg,
                        struct memory_form memory)
{
    if (memory.segment)
        emit_byte(emitter, memory.segment);
    if (memory.is_32_bit)
        emit_byte(emitter, PREFIX_ADDRESS_SIZE);
    rex |= high_bit(reg) << 2 | high_bit(memory.index) << 1 | high_bit(memory.base);
    if (rex != REX)
        emit_byte(emitter, rex);
    if (opcode > UINT8_MAX)
        emit_byte(emitter, opcode >> 8);
    emit_byte(emitter, opcode);
    emit_operands(emitter, reg, memory);
}

void emit_wide(struct emitter *emitter, enum memory_opcode opcode, enum x86_gpr reg,
               struct memory_form memory)
{
    emit_memory(emitter, REX_W, opcode, reg, memory);
}

void emit_narrow(struct emitter *emitter, enum memory_opcode opcode, enum x86_gpr reg,
                 struct memory_form memory)
{
    emit_memory(emitter, REX, opcode, reg, memory);
}

void emit_move(struct emitter *emitter, enum x86_gpr to, enum x86_gpr from)
{
    emit_byte(emitter, REX_W | high_bit(to) << 2 | high_bit(from));
    emit_byte(emitter, OPCODE_LOAD);
    emit_fields(emitter, 3, to, from);
}

void emit_swap_scratch_and_rcx(struct emitter *emitter)
{
    EMIT(emitter, 0x4c, 0x87, 0xd1); // xchg rcx, r10
}

void emit_constant(struct emitter *emitter, enum x86_gpr to, uint64_t value)
{
    bool is_wide = value > UINT32_MAX;
    emit_byte(emitter, (is_wide ? REX_W : REX) | high_bit(to));
    emit_byte(emitter, 0xb8 + to % 8);
    emit_bytes(emitter, &value, is_wide ? sizeof(uint64_t) : sizeof(uint32_t));
}

static uint32_t emit_distance(struct emitter *emitter, uint32_t target)
{
    uint32_t place = emitter->at;
    emit_u32(emitter, target - place - (uint32_t)sizeof(uint32_t));
    return place;
}

void emit_cache_address(struct emitter *emitter, enum x86_gpr to, uint32_t place)
{
    emit_byte(emitter, REX_W | high_bit(to) << 2);
    emit_byte(emitter, OPCODE_LEA);
    emit_fields(emitter, 0, to, NO_BASE);
    emit_distance(emitter, place);
}

void emit_store_wide_constant(struct emitter *emitter, struct memory_form memory, int32_t value)
{
    emit_memory(emitter, REX_W, 0xc7, 0, memory);
    emit_u32(emitter, (uint32_t)value);
}

void emit_store_narrow_constant(struct emitter *emitter, struct memory_form memory, uint32_t value)
{
    emit_memory(emitter, REX, 0xc7, 0, memory);
    emit_u32(emitter, value);
}

void emit_increment(struct emitter *emitter, struct memory_form memory)
{
    emit_memory(emitter, REX_W, 0xff, 0, memory);
}

void emit_push_constant(struct emitter *emitter, int32_t value)
{
    emit_byte(emitter, 0x68);
    emit_u32(emitter, (uint32_t)value);
}

uint32_t emit_jump(struct emitter *emitter, uint32_t target)
{
    emit_byte(emitter, 0xe9);
    return emit_distance(emitter, target);
}

uint32_t emit_branch(struct emitter *emitter, enum condition condition, uint32_t target)
{
    emit_byte(emitter, 0x0f);
    emit_byte(emitter, 0x80 + condition);
    return emit_distance(emitter, target);
}

uint32_t emit_call(struct emitter *emitter, uint32_t target)
{
    emit_byte(emitter, 0xe8);
    return emit_distance(emitter, target);
}

void emit_jump_through(struct emitter *emitter, struct memory_form memory)
{
    emit_memory(emitter, REX, 0xff, 4, memory);
}

void emit_patchable(struct emitter *emitter, uint32_t skipped, uint32_t size)
{
    static const uint8_t nops[][3] = { { 0x90 }, { 0x66, 0x90 }, { 0x0f, 0x1f, 0x00 } };
    uint32_t room = FETCH_WINDOW - (emitter->at + skipped) % FETCH_WINDOW;
    if (room < size)
        emit_bytes(emitter, nops[room - 1], room);
}

typedef volatile uint16_t __attribute__((aligned(1), may_alias)) patchable_u16;
typedef volatile uint32_t __attribute__((aligned(1), may_alias)) patchable_u32;

void emit_retarget(uint8_t *base, uint32_t place, uint32_t target)
{
    __atomic_thread_fence(__ATOMIC_RELEASE);
    *(patchable_u32 *)(base + place) = target - place - (uint32_t)sizeof(uint32_t);
}

void emit_redirect(uint8_t *base, uint32_t place, uint32_t target)
{
    // A thread that comes meanwhile spins on a jump to itself.
    uint32_t distance = target - place - JUMP_SIZE;
    volatile uint8_t *bytes = base + place;
    *(patchable_u16 *)bytes = 0xfeeb;
    for (unsigned i = 1; i < sizeof distance; i++)
        bytes[1 + i] = (uint8_t)(distance >> 8 * i);
    *(patchable_u16 *)bytes = (uint16_t)(0xe9 | distance << 8);
}
