// A result is fed back to one input. Where the two are of a kind, two registers take turns. Where
// not, it goes by way of a general register, the hub, along steps whose latencies are known.
#include "machine/costs/latency.h"

#include <math.h>

#include "machine/topology.h"

#define HUB X86_R12
// A write-only register counts as an input if reusing it slows the instruction by this much.
#define FALSE_DEPENDENCY_FACTOR 1.5
#define FALSE_DEPENDENCY_MARGIN 0.3

struct chain {
    const struct microbench *bench;
    const struct test_insn *test_insn;
    unsigned input;
};

double latency_tidy(double cycles)
{
    if (cycles < 0.7)
        return 0; // done by renaming: what was timed is the front end
    return fabs(cycles - round(cycles)) <= 0.15 + 0.02 * cycles ? round(cycles) : cycles;
}

static ZydisEncoderOperand mask_register(uint8_t number)
{
    return asm_reg(ZydisRegisterEncode(ZYDIS_REGCLASS_MASK, number));
}

static ZydisMnemonic vector_move(const struct microbench *bench)
{
    return bench->extensions & EXTENSION_AVX ? ZYDIS_MNEMONIC_VMOVQ : ZYDIS_MNEMONIC_MOVQ;
}

static void emit_to_hub(const struct chain *chain, enum test_insn_kind kind, uint8_t number,
                        struct assembly *code)
{
    if (kind == TEST_INSN_GPR) {
        ASM(code, OR, asm_gpr(HUB, 8), asm_gpr(number, 8));
    } else if (kind == TEST_INSN_VECTOR) {
        ASM_EMIT(code, vector_move(chain->bench), asm_gpr(HUB, 8), asm_vector(number, 16));
    } else if (kind == TEST_INSN_MASK) {
        ASM(code, KMOVW, asm_gpr(HUB, 4), mask_register(number));
    } else {
        bool sets_zero = chain->test_insn->insn.info.cpu_flags->modified & ZYDIS_CPUFLAG_ZF;
        ASM_EMIT(code, sets_zero ? ZYDIS_MNEMONIC_CMOVZ : ZYDIS_MNEMONIC_CMOVB, asm_gpr(HUB, 8),
                 asm_gpr(BENCH_SMALL, 8));
    }
}

// Two xors leave a general register as it was, so an address or a divisor stays valid.
static void emit_from_hub(const struct chain *chain, enum test_insn_kind kind, uint8_t number,
                          struct assembly *code)
{
    if (kind == TEST_INSN_GPR || kind == TEST_INSN_MEMORY) {
        ZydisEncoderOperand target = asm_gpr(kind == TEST_INSN_GPR ? number : BENCH_BASE, 8);
        ASM(code, XOR, target, asm_gpr(HUB, 8));
        ASM(code, XOR, target, asm_gpr(HUB, 8));
    } else if (kind == TEST_INSN_VECTOR) {
        ASM_EMIT(code, vector_move(chain->bench), asm_vector(number, 16), asm_gpr(HUB, 8));
    } else if (kind == TEST_INSN_MASK) {
        ASM(code, KMOVW, mask_register(number), asm_gpr(HUB, 4));
    } else {
        ASM(code, CMP, asm_gpr(HUB, 8), asm_gpr(BENCH_SMALL, 8));
    }
}

static double step_latency(const struct crossings *crossings, enum test_insn_kind kind,
                           bool is_from_hub)
{
    if (kind == TEST_INSN_VECTOR)
        return crossings->vector;
    if (kind == TEST_INSN_MASK)
        return crossings->mask;
    return is_from_hub && kind != TEST_INSN_FLAGS ? 2 : 1;
}

static void emit_round_trip(struct assembly *code, UNUSED unsigned group, const void *context)
{
    const struct chain *chain = context;
    emit_to_hub(chain, chain->input, 3, code);
    emit_from_hub(chain, chain->input, 3, code);
}

static double time_crossing(struct microbench *bench, enum test_insn_kind kind)
{
    struct chain chain = { bench, .input = kind };
    struct bench_plan plan = { emit_round_trip, &chain, .data = BENCH_PLAIN_DATA };
    return latency_tidy(microbench_time(bench, &plan)) / 2;
}

struct crossings latency_time_crossings(struct microbench *bench)
{
    return (struct crossings){
        .vector = time_crossing(bench, TEST_INSN_VECTOR),
        .mask = bench->extensions & EXTENSION_AVX512 ? time_crossing(bench, TEST_INSN_MASK) : 0,
    };
}

// The register that the result of the `serial`th independent instance would be in, were it of the
// input's kind.
static uint8_t spare_number(enum test_insn_kind kind, unsigned serial)
{
    static const uint8_t firsts[] = {
        [TEST_INSN_GPR] = X86_R8, [TEST_INSN_VECTOR] = 3, [TEST_INSN_MASK] = 2
    };
    return kind < ARRAY_SIZE(firsts) ? (uint8_t)(firsts[kind] + serial) : 0;
}

static void emit_direct(struct assembly *code, unsigned group, const void *context)
{
    const struct chain *chain = context;
    const struct test_insn *test_insn = chain->test_insn;
    struct placement placement = test_insn_place(test_insn, 0, true);
    enum test_insn_kind kind = test_insn->operands[chain->input].kind;
    if ((int)chain->input != test_insn->result) {
        placement.numbers[test_insn->result] = spare_number(kind, group % 2);
        placement.numbers[chain->input] = spare_number(kind, 1 - group % 2);
    }
    test_insn_emit_renewal(test_insn, code);
    test_insn_emit(test_insn, &placement, code);
}

static void emit_by_hub(struct assembly *code, UNUSED unsigned group, const void *context)
{
    const struct chain *chain = context;
    const struct test_insn *test_insn = chain->test_insn;
    const struct test_insn_operand *input = &test_insn->operands[chain->input];
    struct placement placement = test_insn_place(test_insn, 0, true);
    if (!input->is_fixed)
        placement.numbers[chain->input] = spare_number(input->kind, 1);
    test_insn_emit_renewal(test_insn, code);
    emit_from_hub(chain, input->kind, placement.numbers[chain->input], code);
    test_insn_emit(test_insn, &placement, code);
    emit_to_hub(chain, test_insn->operands[test_insn->result].kind,
                placement.numbers[test_insn->result], code);
}

static double time_chain(struct microbench *bench, const struct test_insn *test_insn,
                         unsigned input, bench_emitter *emit)
{
    struct chain chain = { bench, test_insn, input };
    return microbench_time(bench, &(struct bench_plan){ emit, &chain, .data = test_insn->data });
}

static double time_input(struct microbench *bench, const struct test_insn *test_insn, unsigned i,
                         const struct crossings *crossings, double throughput)
{
    const struct test_insn_operand *input = &test_insn->operands[i];
    const struct test_insn_operand *result = &test_insn->operands[test_insn->result];
    if (!input->is_read) {
        if (input != result || input->is_fixed)
            return COST_NO_DEPENDENCY;
        double cycles = time_chain(bench, test_insn, i, emit_direct);
        bool waits = cycles > FALSE_DEPENDENCY_FACTOR * throughput + FALSE_DEPENDENCY_MARGIN;
        return waits ? latency_tidy(cycles) : COST_NO_DEPENDENCY;
    }
    if (input->kind == result->kind && !input->is_fixed && !result->is_fixed)
        return latency_tidy(time_chain(bench, test_insn, i, emit_direct));
    return latency_tidy(time_chain(bench, test_insn, i, emit_by_hub) -
                        step_latency(crossings, input->kind, true) -
                        step_latency(crossings, result->kind, false));
}

// A plain store's time is all in the forwarding. One that computes is timed on a single address.
static void time_store(struct microbench *bench, const struct test_insn *test_insn,
                       const struct core_costs *core, struct form_cost *cost)
{
    if (!test_insn->operands[test_insn->result].is_read)
        return;
    double cycles = time_chain(bench, test_insn, (unsigned)test_insn->result, emit_direct);
    double own = fmax(latency_tidy(cycles - core->fixed_forwarding), 1);
    for (unsigned i = 0; i < test_insn->count; i++) {
        if (test_insn->operands[i].kind && test_insn->operands[i].is_read)
            cost->latencies[i] = (int)i == test_insn->memory ? core->load_latency + own : own;
    }
}

void latency_time_form(struct microbench *bench, const struct test_insn *test_insn,
                       const struct crossings *crossings, const struct core_costs *core,
                       struct form_cost *cost)
{
    if (test_insn->result < 0 || test_insn->is_idiom)
        return;
    if (test_insn->result == test_insn->memory) {
        time_store(bench, test_insn, core, cost);
        return;
    }
    for (unsigned i = 0; i < test_insn->count; i++) {
        if (!test_insn->operands[i].kind)
            continue;
        double latency = time_input(bench, test_insn, i, crossings, cost->throughput);
        cost->latencies[i] = isnan(latency) ? COST_NO_DEPENDENCY : latency;
    }
}
