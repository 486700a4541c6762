// Runs a path a few times on made-up data. Each value that the loop starts with is a random number,
// address arithmetic is done for real, and any other result is a hash of its inputs. So two values
// are equal, or a constant apart, or grow evenly, only if they would whatever the data.
#include "base/map.h"
#include "base/random.h"
#include "model/draft.h"

#define REGISTER_COUNT 64

MAP_TYPE(traced_memory, struct traced_value, struct traced_value);

struct tracer {
    struct traced_value registers[REGISTER_COUNT];
    struct traced_value flags;
    struct traced_memory memory;
    struct random random;
};

static uint64_t total(struct traced_value value)
{
    return value.unknown + value.constant;
}

static uint64_t scramble(uint64_t number)
{
    return random_next(&(struct random){ number });
}

static struct traced_value constant(int64_t number)
{
    return (struct traced_value){ .constant = (uint64_t)number };
}

static struct traced_value add(struct traced_value a, struct traced_value b)
{
    return (struct traced_value){ a.unknown + b.unknown, a.constant + b.constant };
}

static struct traced_value multiply(struct traced_value a, struct traced_value b)
{
    uint64_t known = a.constant * b.constant;
    return (struct traced_value){ total(a) * total(b) - known, known };
}

static struct traced_value *register_of(struct tracer *tracer, ZydisRegister reg)
{
    x86_reg_set bit = x86_reg_bit(reg);
    return bit ? &tracer->registers[__builtin_ctzll(bit)] : NULL;
}

static struct traced_value read_register(struct tracer *tracer, ZydisRegister reg)
{
    if (ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_FLAGS)
        return tracer->flags;
    const struct traced_value *value = register_of(tracer, reg);
    return value ? *value : constant(0);
}

static struct traced_value address_of(struct tracer *tracer, const struct x86_insn *insn,
                                      const ZydisDecodedOperand *operand)
{
    uint64_t fixed;
    if (x86_fixed_address(insn, operand, &fixed))
        return constant((int64_t)fixed);
    const ZydisDecodedOperandMem *memory = &operand->mem;
    struct traced_value address =
        add(read_register(tracer, memory->base), constant(memory->disp.value));
    address = add(address, multiply(read_register(tracer, memory->index), constant(memory->scale)));
    if (x86_is_thread_local(operand))
        address.unknown += scramble(memory->segment);
    return address;
}

static struct traced_value read_operand(struct tracer *tracer, const struct x86_insn *insn,
                                        const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return read_register(tracer, operand->reg.value);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return constant(operand->imm.value.s);
    struct traced_value address = address_of(tracer, insn, operand);
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
        return address;
    const struct traced_value *stored = traced_memory_find(&tracer->memory, address);
    return stored ? *stored : (struct traced_value){ .unknown = scramble(total(address)) };
}

// A byte or a word wraps round too soon to be followed.
static bool work_out(struct tracer *tracer, const struct x86_insn *insn,
                     struct traced_value *result)
{
    size_t count = insn->info.operand_count_visible;
    if (!insn->info.operand_count || insn->operands[0].size < 32)
        return false;
    struct traced_value first = read_operand(tracer, insn, &insn->operands[0]);
    struct traced_value second = constant(1);
    if (count > 1)
        second = read_operand(tracer, insn, &insn->operands[1]);

    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_CDQE:
        *result = first;
        return true;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_LEA:
        *result = second;
        return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_INC:
        *result = add(first, second);
        return true;
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_DEC:
        *result = add(first, multiply(second, constant(-1)));
        return true;
    case ZYDIS_MNEMONIC_NEG:
        *result = multiply(first, constant(-1));
        return true;
    case ZYDIS_MNEMONIC_SHL:
        *result = multiply(first, constant((int64_t)(UINT64_C(1) << second.constant % 64)));
        return insn->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    case ZYDIS_MNEMONIC_IMUL:
        *result =
            multiply(second, count > 2 ? read_operand(tracer, insn, &insn->operands[2]) : first);
        return count > 1;
    default:
        return false;
    }
}

// A sum of the inputs with arbitrary factors, which grows evenly only if each of them does.
static uint64_t blend_inputs(struct tracer *tracer, const struct draft_insn *drafted)
{
    const struct x86_insn *insn = &drafted->insn;
    uint64_t blend = 0;
    for (size_t i = 0; i < insn->info.operand_count; i++) {
        if (drafted->data_inputs >> i & 1)
            blend += (scramble(i) | 1) * total(read_operand(tracer, insn, &insn->operands[i]));
    }
    return blend;
}

// Gives a sum of what was written, and of where.
static uint64_t write_results(struct tracer *tracer, const struct x86_insn *insn,
                              struct traced_value result)
{
    uint64_t written = 0;
    x86_foreach_operand (operand, insn) {
        if (!x86_operand_is_written(operand))
            continue;
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            struct traced_value address = address_of(tracer, insn, operand);
            *traced_memory_get(&tracer->memory, address, NULL) = result;
            written += total(result) + scramble(total(address));
        } else if (register_of(tracer, operand->reg.value)) {
            *register_of(tracer, operand->reg.value) = result;
            written += total(result);
        } else {
            continue;
        }
        result = (struct traced_value){ .unknown = scramble(total(result)) };
    }
    return written;
}

static void forget_registers(struct tracer *tracer, x86_reg_set registers)
{
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        if (registers >> i & 1)
            tracer->registers[i] = (struct traced_value){ .unknown = random_next(&tracer->random) };
    }
}

static int64_t stack_growth(const struct x86_insn *insn)
{
    if (insn->info.mnemonic == ZYDIS_MNEMONIC_PUSH)
        return -8;
    return insn->info.mnemonic == ZYDIS_MNEMONIC_POP ? 8 : 0;
}

// Gives a number that grows evenly from round to round only if the instruction is loop control.
static uint64_t step(struct tracer *tracer, struct draft_insn *drafted, size_t round)
{
    const struct x86_insn *insn = &drafted->insn;
    if (x86_flow_is_call(insn->flow)) {
        forget_registers(tracer, x86_written_registers(insn));
        return random_next(&tracer->random);
    }
    struct traced_value *stack = &tracer->registers[X86_RSP];
    int64_t growth = stack_growth(insn);
    struct traced_value stack_after = add(*stack, constant(growth));
    if (growth < 0)
        *stack = stack_after;
    if (drafted->memory)
        drafted->addresses[round] = address_of(tracer, insn, drafted->memory);

    uint64_t inputs = blend_inputs(tracer, drafted);
    struct traced_value result = constant(0);
    if (!x86_is_zero_idiom(insn) && !work_out(tracer, insn, &result))
        result = (struct traced_value){ .unknown = scramble(inputs + insn->info.mnemonic) };
    uint64_t written = write_results(tracer, insn, result);
    if (x86_writes_flags(insn))
        tracer->flags = (struct traced_value){ .unknown = inputs };
    if (growth)
        *stack = stack_after;
    return inputs + (scramble(ZYDIS_MAX_OPERAND_COUNT) | 1) * written;
}

void draft_trace_values(struct draft *draft)
{
    struct model_insn_vec *insns = &draft->path->insns;
    struct tracer tracer = { 0 };
    forget_registers(&tracer, ~(x86_reg_set)0);
    AUTO_FREE uint64_t(*marks)[DRAFT_ROUNDS] = xcalloc(insns->count, sizeof *marks);
    for (size_t round = 0; round < DRAFT_ROUNDS; round++) {
        for (size_t i = 0; i < insns->count; i++)
            marks[i][round] = step(&tracer, &draft->insns[i], round);
    }
    traced_memory_deinit(&tracer.memory);

    for (size_t i = 0; i < insns->count; i++) {
        struct model_insn *insn = &insns->items[i];
        const uint64_t *last = &marks[i][DRAFT_ROUNDS - 1];
        bool is_atomic = draft->insns[i].insn.info.attributes & ZYDIS_ATTRIB_HAS_LOCK;
        if (last[0] - last[-1] == last[-1] - last[-2] && !insn->uses_vectors &&
            !insn->traits.is_x87 && !is_atomic)
            insn->role = MODEL_ROLE_CONTROL;
    }
}
