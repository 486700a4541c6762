#include "binary/cfi_expression.h"

#include <dwarf.h>

#define STEP_LIMIT 1000 // an expression can loop

struct machine {
    const struct cfi_inputs *inputs;
    uint64_t stack[32];
    size_t depth;
    enum cfi_result result; // the first failure
};

uint8_t cfi_register_from_dwarf(uint64_t number)
{
    static const uint8_t first[] = { X86_RAX, X86_RDX, X86_RCX, X86_RBX,
                                     X86_RSI, X86_RDI, X86_RBP, X86_RSP };
    return number < ARRAY_SIZE(first) ? first[number] : (uint8_t)number;
}

static uint64_t fail(struct machine *machine, enum cfi_result why)
{
    if (machine->result == CFI_STEPPED)
        machine->result = why;
    return 0;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth < ARRAY_SIZE(machine->stack))
        machine->stack[machine->depth++] = value;
    else
        fail(machine, CFI_NO_RULE);
}

static uint64_t pop(struct machine *machine)
{
    return machine->depth ? machine->stack[--machine->depth] : fail(machine, CFI_NO_RULE);
}

static uint64_t peek(struct machine *machine, uint64_t below_top)
{
    if (below_top >= machine->depth)
        return fail(machine, CFI_NO_RULE);
    return machine->stack[machine->depth - 1 - below_top];
}

static uint64_t read_register(struct machine *machine, uint64_t number)
{
    const struct cfi_frame *frame = machine->inputs->frame;
    if (number == CFI_IP)
        return frame->regs.ip;
    if (number > CFI_IP || !(frame->known >> cfi_register_from_dwarf(number) & 1))
        return fail(machine, CFI_NO_RULE);
    return frame->regs.gpr[cfi_register_from_dwarf(number)];
}

static uint64_t load(struct machine *machine, uint64_t address, uint64_t size)
{
    const struct cfi_memory *memory = machine->inputs->memory;
    uint64_t value;
    if (machine->result != CFI_STEPPED || !memory->read(memory->context, address, &value))
        return fail(machine, CFI_UNREADABLE);
    return size < 8 ? value & ((UINT64_C(1) << 8 * size) - 1) : value;
}

static uint64_t combine(struct machine *machine, uint8_t atom)
{
    uint64_t b = pop(machine);
    uint64_t a = pop(machine);
    switch (atom) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (uint64_t)((int64_t)a >> MIN(b, 63));
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_lt:
        return (int64_t)a < (int64_t)b;
    case DW_OP_le:
        return (int64_t)a <= (int64_t)b;
    case DW_OP_gt:
        return (int64_t)a > (int64_t)b;
    case DW_OP_ge:
        return (int64_t)a >= (int64_t)b;
    default:
        return fail(machine, CFI_NO_RULE);
    }
}

// Pops the operands of an operation that pushes one value, and gives that value.
static uint64_t compute(struct machine *machine, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return op->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts:
        return op->number;
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(machine, op->atom - DW_OP_breg0) + op->number;
    case DW_OP_bregx:
        return read_register(machine, op->number) + op->number2;
    case DW_OP_regx:
        return read_register(machine, op->number);
    case DW_OP_call_frame_cfa:
        return machine->inputs->cfa;
    case DW_OP_deref:
        return load(machine, pop(machine), 8);
    case DW_OP_deref_size:
        return load(machine, pop(machine), op->number);
    case DW_OP_plus_uconst:
        return pop(machine) + op->number;
    case DW_OP_neg:
        return -pop(machine);
    case DW_OP_not:
        return ~pop(machine);
    case DW_OP_dup:
        return peek(machine, 0);
    case DW_OP_over:
        return peek(machine, 1);
    case DW_OP_pick:
        return peek(machine, op->number);
    default:
        return combine(machine, op->atom);
    }
}

static void swap(struct machine *machine)
{
    uint64_t top = pop(machine);
    uint64_t second = pop(machine);
    push(machine, top);
    push(machine, second);
}

// A branch counts bytes from its own end. One that leads to no operation ends the expression.
static size_t branch_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *branch)
{
    uint64_t offset = branch->offset + 3 + branch->number;
    size_t target = 0;
    while (target < count && ops[target].offset != offset)
        target++;
    return target;
}

enum cfi_result cfi_evaluate(const Dwarf_Op *ops, size_t count, const struct cfi_inputs *inputs,
                             uint64_t *value)
{
    struct machine machine = { .inputs = inputs, .result = CFI_STEPPED };
    for (size_t next = 0, steps = 0; next < count && machine.result == CFI_STEPPED; steps++) {
        const Dwarf_Op *op = &ops[next++];
        if (steps == STEP_LIMIT)
            return CFI_NO_RULE;
        if (op->atom == DW_OP_skip || op->atom == DW_OP_bra) {
            if (op->atom == DW_OP_skip || pop(&machine))
                next = branch_target(ops, count, op);
        } else if (op->atom == DW_OP_drop) {
            pop(&machine);
        } else if (op->atom == DW_OP_swap) {
            swap(&machine);
        } else if (op->atom != DW_OP_nop) {
            push(&machine, compute(&machine, op));
        }
    }
    *value = pop(&machine);
    return machine.result;
}
