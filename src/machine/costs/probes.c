#include "machine/costs/probes.h"

#include <math.h>

#include "machine/topology.h"
#include "x86/traits.h"

// Probes take this many times as long as the form among them, so that nothing else is its limit.
#define DOMINANCE 3.0
#define MOST_PROBES 400.0
// Ports are given out before it is known which will be free, so a form that could avoid the
// probe's still collides now and then. Less than this share of a probe's time is put down to that.
#define LEAST_SHARE 0.65
#define LEAST_DIVIDER_CYCLES 1.5
#define MOST_DIVIDER_SLOTS 4
#define TIMING_ERROR 0.03
#define EXPLAINED_SHARE 0.8

// A series of one form, each instance followed by `count` probes or fillers.
struct mixture {
    const struct microbench *bench;
    const struct test_insn *test_insn; // NULL for probes alone
    enum cost_unit unit;               // UNIT_COUNT for fillers
    unsigned count;
    unsigned vector_bytes;
    bool is_sustained;
};

static ZydisEncoderOperand probe_memory(unsigned area, unsigned serial, unsigned bytes)
{
    return asm_mem(asm_gpr(BENCH_BASE, 8).reg.value, area + serial * bytes % BENCH_AREA_BYTES,
                   bytes);
}

// Two loads to each store, all with an index, which the simplest address units cannot take.
static void emit_address_probe(struct assembly *code, unsigned serial, ZydisEncoderOperand target)
{
    bool is_store = serial % 3 == 2;
    ZydisEncoderOperand memory = is_store ? probe_memory(BENCH_PROBE_STORES, serial / 3, 8)
                                          : probe_memory(BENCH_PROBE_LOADS, serial, 8);
    memory.mem.index = asm_gpr(BENCH_ZERO, 8).reg.value;
    memory.mem.scale = 1;
    if (is_store)
        ASM(code, MOV, memory, asm_gpr(BENCH_SMALL, 8));
    else
        ASM(code, MOV, target, memory);
}

static void emit_integer_probe(struct assembly *code, enum cost_unit unit, unsigned serial)
{
    ZydisEncoderOperand target = asm_gpr(X86_R12 + serial % 3, 8);
    ZydisEncoderOperand source = asm_gpr(BENCH_SMALL, 8);
    switch (unit) {
    case UNIT_INTEGER:
        ASM(code, CMP, asm_gpr(BENCH_LARGE, 8), source);
        break;
    case UNIT_SHIFT:
        ASM(code, RORX, target, source, asm_imm(3));
        break;
    case UNIT_SELECT:
        ASM(code, CMOVZ, target, source);
        break;
    case UNIT_INTEGER_MULTIPLY:
        ASM(code, IMUL, target, source, asm_imm(3));
        break;
    case UNIT_BRANCH:
        bench_emit_branch(code);
        break;
    case UNIT_LOAD:
        ASM(code, MOV, target, probe_memory(BENCH_PROBE_LOADS, serial, 8));
        break;
    case UNIT_STORE:
        ASM(code, MOV, probe_memory(BENCH_PROBE_STORES, serial, 8), source);
        break;
    case UNIT_ADDRESS:
        emit_address_probe(code, serial, target);
        break;
    default:
        ASM(code, MOV, ASM_REG(RAX), asm_gpr(BENCH_LARGE, 8));
        ASM(code, XOR, ASM_REG(EDX), ASM_REG(EDX));
        ASM(code, DIV, asm_gpr(BENCH_SMALL, 4));
    }
}

// clang-format off
#define BOTH(name) { ZYDIS_MNEMONIC_##name, ZYDIS_MNEMONIC_V##name }
// clang-format on

// Without AVX and with it.
static const ZydisMnemonic vector_probes[UNIT_COUNT][2] = {
    [UNIT_VECTOR_LOAD] = BOTH(MOVUPS),  [UNIT_VECTOR_STORE] = BOTH(MOVUPS),
    [UNIT_FLOAT_ADD] = BOTH(ADDPS),     [UNIT_FLOAT_MULTIPLY] = BOTH(MULPS),
    [UNIT_SHUFFLE] = BOTH(PACKSSDW),    [UNIT_VECTOR_SHIFT] = BOTH(PSLLD),
    [UNIT_CONVERT] = BOTH(CVTDQ2PS),    [UNIT_VECTOR] = BOTH(ORPS),
    [UNIT_FLOAT_DIVIDER] = BOTH(DIVPS),
};

static void emit_vector_probe(struct assembly *code, const struct mixture *mixture, unsigned serial)
{
    bool has_avx = mixture->bench->extensions & EXTENSION_AVX;
    enum cost_unit unit = mixture->unit;
    ZydisMnemonic mnemonic = vector_probes[unit][has_avx];
    unsigned bytes = mixture->vector_bytes;
    ZydisEncoderOperand target = asm_vector(10 + serial % 6, bytes);
    ZydisEncoderOperand source = asm_vector(1, bytes);
    ZydisEncoderOperand last = unit == UNIT_VECTOR_SHIFT ? asm_imm(3) : asm_vector(2, bytes);
    if (unit == UNIT_VECTOR_LOAD)
        ASM_EMIT(code, mnemonic, target, probe_memory(BENCH_PROBE_LOADS, serial, bytes));
    else if (unit == UNIT_VECTOR_STORE)
        ASM_EMIT(code, mnemonic, probe_memory(BENCH_PROBE_STORES, serial, bytes), source);
    else if (has_avx && unit != UNIT_CONVERT)
        ASM_EMIT(code, mnemonic, target, source, last);
    else
        ASM_EMIT(code, mnemonic, target, last);
}

static void emit_mixture(struct assembly *code, unsigned group, const void *context)
{
    const struct mixture *mixture = context;
    unsigned first = group * mixture->count;
    if (mixture->test_insn) {
        struct placement placement = test_insn_place(mixture->test_insn, group, mixture->count);
        test_insn_emit_renewal(mixture->test_insn, code);
        test_insn_emit(mixture->test_insn, &placement, code);
    }
    if (mixture->unit == UNIT_COUNT) {
        microbench_fill(mixture->bench, code, first, mixture->count);
        return;
    }
    for (unsigned serial = first; serial < first + mixture->count; serial++) {
        if (vector_probes[mixture->unit][0])
            emit_vector_probe(code, mixture, serial);
        else
            emit_integer_probe(code, mixture->unit, serial);
    }
}

static double time_mixture(struct microbench *bench, struct mixture mixture)
{
    struct bench_plan plan = { emit_mixture, &mixture,
                               .data = { UINT64_C(0x3f8000473f800047), mixture.vector_bytes } };
    if (mixture.test_insn)
        plan.data = mixture.test_insn->data;
    plan.is_sustained = mixture.is_sustained;
    mixture.bench = bench;
    return microbench_time(bench, &plan);
}

// NAN for a probe that the host lacks. A noisy timing serves once, and is not kept.
static double probe_cycles(struct microbench *bench, struct probes *probes, enum cost_unit unit,
                           unsigned vector_bytes)
{
    double *kept = &probes->cycles[vector_bytes == 64][unit];
    if (unit == UNIT_SHIFT && !(bench->extensions & EXTENSION_BMI2))
        return NAN;
    if (*kept > 0)
        return *kept;
    bool was_noisy = bench->is_noisy;
    bench->is_noisy = false;
    double cycles =
        time_mixture(bench,
                     (struct mixture){ .unit = unit, .count = 3, .vector_bytes = vector_bytes }) /
        3;
    if (!bench->is_noisy)
        *kept = cycles;
    bench->is_noisy |= was_noisy;
    return cycles;
}

// A probe tells of one unit only if the front end does not limit it, nor the load or store units
// the mixture of both.
static bool is_telling(struct microbench *bench, struct probes *probes, enum cost_unit unit,
                       double cycles)
{
    if (unit == UNIT_ADDRESS &&
        3 * cycles < 1.15 * fmax(2 * probe_cycles(bench, probes, UNIT_LOAD, 16),
                                 probe_cycles(bench, probes, UNIT_STORE, 16)))
        return false;
    return cycles > 1.15 * bench->slot;
}

static bool may_use(const struct test_insn *test_insn, enum cost_unit unit, double throughput)
{
    bool is_branch = test_insn->insn.flow != X86_FLOW_NEXT;
    const struct test_insn_operand *memory =
        test_insn->memory >= 0 ? &test_insn->operands[test_insn->memory] : NULL;
    if (cost_unit_is_divider(unit) && throughput < LEAST_DIVIDER_CYCLES)
        return false;
    switch (unit) {
    case UNIT_BRANCH:
        return is_branch;
    case UNIT_LOAD:
    case UNIT_VECTOR_LOAD:
        return memory && (memory->is_read || !memory->is_written);
    case UNIT_STORE:
        return memory && memory->is_written;
    case UNIT_VECTOR_STORE: // moves to general registers may leave by the same port
        return (memory && memory->is_written) || (test_insn->uses_vectors && test_insn->uses_gprs);
    case UNIT_ADDRESS:
        return memory;
    case UNIT_REGISTER_READ: // timed apart
        return false;
    case UNIT_INTEGER_DIVIDER:
        return !test_insn->uses_vectors && !is_branch &&
               strstr(ZydisMnemonicGetString(test_insn->insn.info.mnemonic), "div");
    case UNIT_INTEGER: // on some cores, vectors share the integer ports
        return true;
    default:
        return vector_probes[unit][0] ? test_insn->uses_vectors : test_insn->uses_gprs;
    }
}

// A unit takes a whole number of operations a cycle. A long run of them falls a little short.
static double whole_ports(double cycles)
{
    double ports = ceil(1 / cycles - 0.1);
    return ports >= 1 && cycles * ports < 1.2 ? 1 / ports : cycles;
}

// Some instructions disturb probes in ways that do not add up over a loop, as by taking their turn
// to write a result back. On these units, none can have more operations than slots.
static double most_operations(const struct test_insn *test_insn, enum cost_unit unit,
                              const struct form_cost *cost)
{
    if (unit <= UNIT_BRANCH)
        return cost->slots - (test_insn->uses_vectors && cost->slots > 1);
    return unit == UNIT_ADDRESS ? cost->slots : INFINITY;
}

// The cycles that the form adds to enough probes to hide it; 0 if that is within the error.
static double time_added(struct microbench *bench, struct mixture mixture, double probe,
                         const struct form_cost *cost)
{
    double to_hide_form = DOMINANCE * cost->throughput / probe;
    double to_hide_slots = DOMINANCE * cost->slots * bench->slot / (probe - bench->slot);
    mixture.count = (unsigned)ceil(fmin(fmax(to_hide_form, to_hide_slots), MOST_PROBES));
    double added = time_mixture(bench, mixture) - mixture.count * probe;
    return added < TIMING_ERROR * mixture.count * probe ? 0 : added;
}

static double time_use(struct microbench *bench, struct probes *probes,
                       const struct test_insn *test_insn, enum cost_unit unit,
                       const struct form_cost *cost)
{
    unsigned vector_bytes = test_insn->data.vector_bytes == 64 && vector_probes[unit][0] ? 64 : 16;
    double probe = probe_cycles(bench, probes, unit, vector_bytes);
    if (!is_telling(bench, probes, unit, probe))
        return 0;
    double added = time_added(
        bench, (struct mixture){ bench, test_insn, unit, 0, vector_bytes, false }, probe, cost);
    if (cost_unit_is_divider(unit))
        return added > cost->throughput / 2 ? cost->throughput : 0;

    double displaced =
        fmin(floor(added / probe + 1 - LEAST_SHARE), most_operations(test_insn, unit, cost));
    return fmin(displaced * whole_ports(probe), whole_ports(cost->throughput));
}

// What a form that does not store adds to a run of vector stores.
static double time_register_reads(struct microbench *bench, struct probes *probes,
                                  const struct test_insn *test_insn, const struct form_cost *cost)
{
    if (cost->units[UNIT_VECTOR] <= 0 || cost->units[UNIT_VECTOR_STORE] > 0 ||
        cost->units[UNIT_FLOAT_DIVIDER] > 0)
        return 0;
    unsigned bytes = test_insn->data.vector_bytes == 64 ? 64 : 16;
    double probe = probe_cycles(bench, probes, UNIT_VECTOR_STORE, bytes);
    if (!is_telling(bench, probes, UNIT_VECTOR_STORE, probe))
        return 0;
    double added =
        time_added(bench, (struct mixture){ bench, test_insn, UNIT_VECTOR_STORE, 0, bytes, false },
                   probe, cost);
    double multiplying = cost->units[UNIT_FLOAT_MULTIPLY];
    return fmin(added, multiplying > 0 ? multiplying : cost->throughput);
}

static double slots_among(struct microbench *bench, const struct test_insn *test_insn,
                          unsigned count)
{
    AUTO(assembly_deinit) struct assembly scrap = { 0 };
    unsigned others = count + test_insn_emit_renewal(test_insn, &scrap);
    double cycles =
        time_mixture(bench, (struct mixture){ bench, test_insn, UNIT_COUNT, count, 16, false });
    return round(cycles / bench->slot - others);
}

static bool is_float_division(const struct test_insn *test_insn)
{
    enum x86_operation operation = x86_traits_of(&test_insn->insn).operation;
    return test_insn->uses_vectors && (operation == X86_OP_DIVIDE || operation == X86_OP_SQRT);
}

// Some spacings of the form meet stalls of their own, so the median of three counts.
static double time_slots(struct microbench *bench, const struct test_insn *test_insn,
                         double throughput)
{
    unsigned count =
        (unsigned)ceil(fmin(DOMINANCE * fmax(throughput, 0.5) / bench->slot, MOST_PROBES));
    double most = round(throughput / bench->slot);
    double first = most > 1 ? slots_among(bench, test_insn, count) : 1;
    if (first <= 1)
        return 1;
    double second = slots_among(bench, test_insn, count + 1);
    double third = slots_among(bench, test_insn, count + 2);
    double median = fmax(fmin(first, second), fmin(fmax(first, second), third));
    // Its long latency fills the reorder buffer with the others, which passes for slots taken.
    if (median > MOST_DIVIDER_SLOTS && is_float_division(test_insn))
        return 1;
    return fmax(fmin(median, most), 1);
}

bool probes_run_form(const struct test_insn *test_insn)
{
    struct microbench bare = { .extensions = topology_of_host()->extensions };
    struct mixture alone = { .test_insn = test_insn, .unit = UNIT_COUNT, .vector_bytes = 16 };
    return !isnan(time_mixture(&bare, alone));
}

bool probes_time_form(struct microbench *bench, struct probes *probes,
                      const struct test_insn *test_insn, struct form_cost *cost)
{
    struct mixture alone = { .test_insn = test_insn, .unit = UNIT_COUNT, .vector_bytes = 16 };
    cost->throughput = time_mixture(bench, alone);
    if (isnan(cost->throughput))
        return false;
    cost->slots = time_slots(bench, test_insn, cost->throughput);

    AUTO(assembly_deinit) struct assembly scrap = { 0 };
    double explained = (cost->slots + test_insn_emit_renewal(test_insn, &scrap)) * bench->slot;
    for (enum cost_unit unit = 0; unit < UNIT_OTHER; unit++) {
        if (may_use(test_insn, unit, cost->throughput))
            cost->units[unit] = time_use(bench, probes, test_insn, unit, cost);
        explained = fmax(explained, cost->units[unit]);
    }
    cost->units[UNIT_REGISTER_READ] = time_register_reads(bench, probes, test_insn, cost);
    if (explained < EXPLAINED_SHARE * cost->throughput && test_insn->uses_vectors) {
        alone.is_sustained = true;
        cost->throughput = fmin(cost->throughput, time_mixture(bench, alone));
    }
    if (explained < EXPLAINED_SHARE * cost->throughput)
        cost->units[UNIT_OTHER] = cost->throughput;
    return true;
}
