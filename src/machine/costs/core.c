#include "machine/costs/core.h"

#include <math.h>

#include "base/granules.h"
#include "machine/topology.h"

#define FUSION_FILLERS 12
#define CLEARLY_UNDER_TWO 1.75
#define ABOUT_TWO 1.92

struct variant {
    const struct microbench *bench;
    unsigned choice;
};

static double time_variant(struct microbench *bench, bench_emitter *emit, unsigned choice)
{
    struct variant variant = { bench, choice };
    return microbench_time(bench, &(struct bench_plan){ emit, &variant, .data = BENCH_PLAIN_DATA });
}

static void emit_fillers(struct assembly *code, UNUSED unsigned group, const void *context)
{
    const struct variant *variant = context;
    microbench_fill(variant->bench, code, 0, variant->choice);
}

// A loop of so many fillers, and its own decrement and branch.
static double time_small_loop(struct microbench *bench, unsigned fillers, unsigned offset)
{
    struct variant variant = { bench, fillers };
    return microbench_time(bench, &(struct bench_plan){ emit_fillers, &variant, BENCH_PLAIN_DATA, 1,
                                                        .offset = offset });
}

static void emit_pair(struct assembly *code, const struct variant *variant, bool is_parted)
{
    asm_align(code, 16);
    if (!is_parted)
        ASM(code, MOV, ASM_REG(R9), asm_gpr(BENCH_SMALL, 8));
    ASM_EMIT(code, variant->choice, ASM_REG(R8), asm_gpr(BENCH_ZERO, 8));
    if (is_parted)
        ASM(code, MOV, ASM_REG(R9), asm_gpr(BENCH_SMALL, 8));
    bench_emit_branch(code);
    microbench_fill(variant->bench, code, 0, FUSION_FILLERS);
}

static void emit_close_pair(struct assembly *code, UNUSED unsigned group, const void *variant)
{
    emit_pair(code, variant, false);
}

static void emit_parted_pair(struct assembly *code, UNUSED unsigned group, const void *variant)
{
    emit_pair(code, variant, true);
}

static double time_fusion(struct microbench *bench, ZydisMnemonic mnemonic)
{
    double saved = time_variant(bench, emit_parted_pair, mnemonic) -
                   time_variant(bench, emit_close_pair, mnemonic);
    return saved > bench->slot / 2;
}

enum forwarding {
    FORWARD_FIXED,
    FORWARD_MOVING,
    FORWARD_VECTOR,
};

// The add keeps the core from seeing that nothing changes; it takes one cycle.
static void emit_forwarding(struct assembly *code, unsigned group, const void *context)
{
    const struct variant *variant = context;
    ZydisEncoderOperand slot = asm_mem(asm_gpr(BENCH_BASE, 8).reg.value, BENCH_FORM_STORES, 8);
    if (variant->choice == FORWARD_VECTOR) {
        bool has_avx = variant->bench->extensions & EXTENSION_AVX;
        ASM_EMIT(code, has_avx ? ZYDIS_MNEMONIC_VMOVSD : ZYDIS_MNEMONIC_MOVSD, slot, ASM_REG(XMM3));
        ASM_EMIT(code, has_avx ? ZYDIS_MNEMONIC_VMOVSD : ZYDIS_MNEMONIC_MOVSD, ASM_REG(XMM3), slot);
        return;
    }
    ZydisEncoderOperand same_slot = slot;
    if (variant->choice == FORWARD_MOVING) { // spelt otherwise, as a[i] and then a[i - 1] are
        slot.mem.displacement = same_slot.mem.displacement += group * 8 % BENCH_AREA_BYTES;
        same_slot.mem.index = asm_gpr(BENCH_ZERO, 8).reg.value;
        same_slot.mem.scale = 8;
    }
    ASM(code, MOV, slot, ASM_REG(R8));
    ASM(code, MOV, ASM_REG(R8), same_slot);
    ASM(code, ADD, ASM_REG(R8), asm_gpr(BENCH_SMALL, 8));
}

static double time_load(struct microbench *bench, const struct crossings *crossings,
                        ZydisMnemonic mnemonic, ZydisEncoderOperand target)
{
    const ZydisEncoderRequest request = {
        .mnemonic = mnemonic,
        .operand_count = 2,
        .operands = { target, asm_mem(ZYDIS_REGISTER_RSI, 0, 8) },
    };
    struct insn_form form;
    struct test_insn test_insn;
    struct form_cost cost = form_cost_of_nothing();
    cost.throughput = INFINITY;
    if (insn_form_encode(&request, &test_insn.insn, &form) && test_insn_init(&test_insn, &form))
        latency_time_form(bench, &test_insn, crossings, NULL, &cost);
    return fmax(cost.latencies[1], 0);
}

// A loop a little longer than one fetch takes two whole cycles, though its slots need much less.
static double time_fetch_width(struct microbench *bench, const struct core_costs *core)
{
    unsigned own_slots = 2 - (unsigned)core->arithmetic_fusion;
    unsigned width = (unsigned)lround(core->issue_width);
    unsigned most = (unsigned)(CLEARLY_UNDER_TWO * width);
    for (unsigned slots = most; slots > MAX(width, own_slots); slots--) {
        if (time_small_loop(bench, slots - own_slots, 0) < ABOUT_TWO)
            return slots < most ? slots : 0;
    }
    return 0;
}

static void time_front_end(struct microbench *bench, struct core_costs *core)
{
    core->issue_width = latency_tidy(1 / bench->slot);
    core->compare_fusion = time_fusion(bench, ZYDIS_MNEMONIC_CMP);
    core->arithmetic_fusion = time_fusion(bench, ZYDIS_MNEMONIC_ADD);
    core->taken_branch = fmax(round(time_small_loop(bench, 0, 0)), 1);
    double across_lines = round(time_small_loop(bench, 1, LINE_BYTES - 2));
    core->line_crossing = fmax(across_lines - core->taken_branch, 0);

    core->fetch_width = time_fetch_width(bench, core);

    // One slot more than two cycles' worth.
    double fillers = 2 * round(core->issue_width) - 1 + core->arithmetic_fusion;
    core->issue_rounding = time_small_loop(bench, (unsigned)fillers, 0) > 2.8;
}

void core_time(struct microbench *bench, const struct crossings *crossings, struct core_costs *core)
{
    time_front_end(bench, core);
    ZydisMnemonic vector_load =
        bench->extensions & EXTENSION_AVX ? ZYDIS_MNEMONIC_VMOVSD : ZYDIS_MNEMONIC_MOVSD;
    core->load_latency = time_load(bench, crossings, ZYDIS_MNEMONIC_MOV, ASM_REG(R8));
    core->vector_load_latency = time_load(bench, crossings, vector_load, ASM_REG(XMM3));
    core->fixed_forwarding = latency_tidy(time_variant(bench, emit_forwarding, FORWARD_FIXED) - 1);
    core->moving_forwarding =
        latency_tidy(time_variant(bench, emit_forwarding, FORWARD_MOVING) - 1);
    core->vector_forwarding = latency_tidy(time_variant(bench, emit_forwarding, FORWARD_VECTOR));
}
