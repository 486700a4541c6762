#include "x86/dataflow.h"

#include "x86/loop_body.h"
#include "x86/traits.h"

// How many values one question may look into. It also ends the search round an inner loop.
#define QUERY_FUEL 256

struct query {
    const struct loop_body *body;
    int fuel;
};

// A value, as what a place held when the iteration began plus a constant.
struct shifted {
    struct place origin;
    int64_t amount;
};

struct x86_dataflow *x86_dataflow_create(const struct x86_loops *loops, uint32_t loop)
{
    struct x86_dataflow *flow = new_object(struct x86_dataflow);
    loop_body_init(&flow->body, loops, loop);
    return flow;
}

void x86_dataflow_destroy(struct x86_dataflow *flow)
{
    if (flow)
        loop_body_deinit(&flow->body);
    free(flow);
}

// Whether the instruction's first operand is the whole of `place`, and at least 32 bits wide.
static bool sets_whole(const struct loop_body *body, const struct body_insn *writer,
                       const struct place *place)
{
    struct place written;
    return writer->is_valid && writer->insn.info.operand_count &&
           writer->insn.operands[0].size >= 32 &&
           place_of(body, writer, &writer->insn.operands[0], &written) &&
           places_equal(&written, place);
}

static bool find_shift(struct query *query, const struct place *place, struct point point,
                       struct shifted *value);

static bool find_written_shift(struct query *query, const struct body_insn *writer,
                               const struct place *place, struct shifted *value)
{
    if (!sets_whole(query->body, writer, place))
        return false;
    const struct x86_insn *insn = &writer->insn;
    const ZydisDecodedOperand *source = &insn->operands[1];
    struct place from = *place;
    int64_t amount = 0;
    if (insn->info.mnemonic == ZYDIS_MNEMONIC_LEA) {
        from = (struct place){ .reg = x86_reg_bit(source->mem.base) };
        amount = source->mem.disp.value;
        if (!from.reg || source->mem.index)
            return false;
    } else if (x86_is_integer_copy(insn)) {
        if (source->size < 32 || !place_of(query->body, writer, source, &from))
            return false;
    } else if (!x86_adds_constant(insn, &amount)) {
        return false;
    }
    if (!find_shift(query, &from, point_before(query->body, writer), value))
        return false;
    value->amount += amount;
    return true;
}

// Succeeds if every path to `point` gives the same answer.
static bool find_shift(struct query *query, const struct place *place, struct point point,
                       struct shifted *value)
{
    if (--query->fuel < 0)
        return false;
    AUTO_VEC struct sources sources = find_sources(query->body, place, point);
    *value = (struct shifted){ .origin = *place };
    bool is_set = sources.reaches_header;
    vec_foreach (writer, &sources.writers) {
        struct shifted other;
        if (!find_written_shift(query, *writer, place, &other))
            return false;
        if (is_set &&
            (other.amount != value->amount || !places_equal(&other.origin, &value->origin)))
            return false;
        *value = other;
        is_set = true;
    }
    return is_set;
}

// The constant that every way round the loop adds to a place: 0 if none writes it.
static bool find_induction_step(struct query *query, const struct place *place, int64_t *step)
{
    const struct u32_vec *latches = &query->body->loop->latches;
    vec_foreach (latch, latches) {
        struct shifted next;
        if (!find_shift(query, place, point_after_block(query->body, *latch), &next) ||
            !places_equal(&next.origin, place) || (latch != latches->items && next.amount != *step))
            return false;
        *step = next.amount;
    }
    return true;
}

// From here on, a step is the constant by which a value grows from one iteration to the next.

static bool find_written_step(struct query *query, const struct body_insn *writer,
                              const struct place *place, int64_t *step);

static bool find_place_step(struct query *query, const struct body_insn *reader,
                            const struct place *place, int64_t *step)
{
    if (--query->fuel < 0)
        return false;
    struct point point = point_before(query->body, reader);
    AUTO_VEC struct sources sources = find_sources(query->body, place, point);
    if (sources.writers.count == 1 && !sources.reaches_header)
        return find_written_step(query, sources.writers.items[0], place, step);
    struct shifted value;
    return find_shift(query, place, point, &value) &&
           find_induction_step(query, &value.origin, step);
}

static bool add_scaled(int64_t *total, int64_t step, int64_t factor)
{
    return !__builtin_mul_overflow(step, factor, &step) &&
           !__builtin_add_overflow(*total, step, total);
}

static bool find_address_step(struct query *query, const struct body_insn *reader,
                              const ZydisDecodedOperand *memory, int64_t *step)
{
    struct place base = { .reg = x86_reg_bit(memory->mem.base) };
    struct place index = { .reg = x86_reg_bit(memory->mem.index) };
    int64_t index_step = 0;
    *step = 0;
    return memory->mem.type != ZYDIS_MEMOP_TYPE_VSIB &&
           (!base.reg || find_place_step(query, reader, &base, step)) &&
           (!index.reg || find_place_step(query, reader, &index, &index_step)) &&
           add_scaled(step, index_step, memory->mem.scale);
}

// Memory behind a pointer that is worked out anew in each iteration has no name to go by. It keeps
// its value if its address stays, nothing is called, and every store is to a place or moves on.
static bool is_unnamed_constant(struct query *query, const struct body_insn *reader,
                                const ZydisDecodedOperand *memory)
{
    int64_t step;
    if (!find_address_step(query, reader, memory, &step) || step)
        return false;
    vec_foreach (insn, &query->body->insns) {
        struct place place;
        if (!insn->is_valid || x86_flow_is_call(insn->insn.flow))
            return false;
        if (insn->store && !place_of(query->body, insn, insn->store, &place) &&
            !(find_address_step(query, insn, insn->store, &step) && step))
            return false;
    }
    return true;
}

static bool find_operand_step(struct query *query, const struct body_insn *reader,
                              const ZydisDecodedOperand *operand, int64_t *step)
{
    *step = 0;
    struct place place;
    if (place_of(query->body, reader, operand, &place))
        return find_place_step(query, reader, &place, step);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return is_unnamed_constant(query, reader, operand);
    return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
}

// Whether the results follow from the operands alone, as they do not for rdtsc or a call.
static bool is_pure(const struct x86_insn *insn)
{
    ZydisInstructionCategory category = insn->info.meta.category;
    return x86_traits_of(insn).operation != X86_OP_OTHER || category == ZYDIS_CATEGORY_LOGICAL ||
           category == ZYDIS_CATEGORY_LOGICAL_FP || category == ZYDIS_CATEGORY_SHIFT;
}

static bool has_invariant_inputs(struct query *query, const struct body_insn *writer)
{
    x86_foreach_operand (operand, &writer->insn) {
        int64_t step;
        if (x86_is_data_input(&writer->insn, operand) &&
            (!find_operand_step(query, writer, operand, &step) || step))
            return false;
    }
    return true;
}

// The result of an instruction, as a sum of multiples of its first two operands.
static bool find_factors(const struct x86_insn *insn, int64_t factors[static 2])
{
    const ZydisDecodedOperand *last = &insn->operands[MAX(insn->info.operand_count_visible, 1) - 1];
    bool has_immediate = last->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    factors[0] = 1;
    factors[1] = 0;
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        return true;
    case ZYDIS_MNEMONIC_NEG:
        factors[0] = -1;
        return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        factors[1] = insn->info.mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1;
        return !x86_is_zero_idiom(insn);
    case ZYDIS_MNEMONIC_SHL:
        factors[0] = has_immediate ? INT64_C(1) << (last->imm.value.u % 32) : 0;
        return has_immediate && last->imm.value.u < 32;
    case ZYDIS_MNEMONIC_IMUL:
        factors[0] = 0;
        factors[1] = has_immediate ? last->imm.value.s : 0;
        return has_immediate;
    default:
        // A byte or a word wraps round too soon to be said to have a step.
        factors[0] = 0;
        factors[1] = 1;
        return x86_is_integer_copy(insn) && insn->operands[1].size >= 32;
    }
}

static bool find_written_step(struct query *query, const struct body_insn *writer,
                              const struct place *place, int64_t *step)
{
    const struct x86_insn *insn = &writer->insn;
    bool is_whole = sets_whole(query->body, writer, place);
    *step = 0;
    if (is_whole && insn->info.mnemonic == ZYDIS_MNEMONIC_LEA)
        return find_address_step(query, writer, &insn->operands[1], step);

    int64_t factors[2];
    if (!is_whole || !find_factors(insn, factors))
        return writer->is_valid && (is_whole || place->reg) && is_pure(insn) &&
               has_invariant_inputs(query, writer);
    for (size_t i = 0; i < ARRAY_SIZE(factors); i++) {
        int64_t part;
        if (factors[i] && (!find_operand_step(query, writer, &insn->operands[i], &part) ||
                           !add_scaled(step, part, factors[i])))
            return false;
    }
    return true;
}

bool x86_is_invariant(const struct x86_dataflow *flow, uint32_t insn,
                      const ZydisDecodedOperand *operand)
{
    const struct body_insn *reader = loop_body_find(&flow->body, insn);
    struct query query = { &flow->body, QUERY_FUEL };
    int64_t step;
    return reader && find_operand_step(&query, reader, operand, &step) && step == 0;
}

bool x86_find_stride(const struct x86_dataflow *flow, uint32_t insn, int64_t *stride)
{
    const struct body_insn *reader = loop_body_find(&flow->body, insn);
    const ZydisDecodedOperand *memory = reader ? x86_memory_operand(&reader->insn) : NULL;
    struct query query = { &flow->body, QUERY_FUEL };
    return memory && find_address_step(&query, reader, memory, stride);
}

// Whether it loads another element each time, which no earlier iteration is seen to store.
static bool loads_next_element(const struct loop_body *body, const struct body_insn *loader)
{
    const ZydisDecodedOperand *memory = loader->is_valid ? x86_memory_operand(&loader->insn) : NULL;
    int64_t step;
    if (!memory || x86_traits_of(&loader->insn).operation != X86_OP_MOVE ||
        !find_address_step(&(struct query){ body, QUERY_FUEL }, loader, memory, &step) || !step)
        return false;
    vec_foreach (insn, &body->insns) {
        if (insn->store && insn->store->mem.base == memory->mem.base &&
            insn->store->mem.disp.value != memory->mem.disp.value)
            return false;
    }
    return true;
}

// A value that stays or steps evenly through the outer loop can be no result of the inner one.
static bool is_fresh_after(const struct loop_body *body, uint32_t block, x86_reg_set reg)
{
    struct place place = { .reg = reg };
    AUTO_VEC struct sources sources = find_sources(body, &place, point_after_block(body, block));
    vec_foreach (writer, &sources.writers) {
        int64_t step;
        if (!find_written_step(&(struct query){ body, QUERY_FUEL }, *writer, &place, &step) &&
            !loads_next_element(body, *writer))
            return false;
    }
    return !sources.reaches_header;
}

bool x86_starts_afresh(const struct x86_dataflow *flow, uint32_t inner, x86_reg_set registers)
{
    const struct x86_loops *loops = flow->body.loops;
    const struct x86_loop *loop = &loops->loops.items[inner];
    if (loop->is_irreducible || loop->header == flow->body.loop->header)
        return false;
    x86_foreach_edge (from, &loops->cfg->blocks.items[loop->header].predecessors) {
        if (x86_loop_contains(loops, inner, *from))
            continue;
        for (x86_reg_set rest = registers; rest; rest &= rest - 1) {
            if (!x86_loop_contains(loops, loop->parent, *from) ||
                !is_fresh_after(&flow->body, *from, rest & -rest))
                return false;
        }
    }
    return true;
}

static bool derives_from_next_element(struct query *query, const struct place *place,
                                      struct point point, bool *has_element);

static bool is_worked_out_from_element(struct query *query, const struct body_insn *writer,
                                       const struct place *place, bool *has_element)
{
    int64_t step;
    if (loads_next_element(query->body, writer))
        return *has_element = true;
    if (find_written_step(query, writer, place, &step))
        return true;
    if (!writer->is_valid || !is_pure(&writer->insn))
        return false;
    x86_foreach_operand (operand, &writer->insn) {
        struct place input;
        if (x86_is_data_input(&writer->insn, operand) &&
            !find_operand_step(query, writer, operand, &step) &&
            !(place_of(query->body, writer, operand, &input) &&
              derives_from_next_element(query, &input, point_before(query->body, writer),
                                        has_element)))
            return false;
    }
    return true;
}

// Whether the value owes nothing to earlier iterations. Sets `has_element` if it owes anything to
// an element that this one loads.
static bool derives_from_next_element(struct query *query, const struct place *place,
                                      struct point point, bool *has_element)
{
    AUTO_VEC struct sources sources = find_sources(query->body, place, point);
    if (--query->fuel < 0 || sources.reaches_header)
        return false;
    vec_foreach (writer, &sources.writers) {
        if (!is_worked_out_from_element(query, *writer, place, has_element))
            return false;
    }
    return true;
}

// The vector registers that `inner` reads and leaves alone, and that the loop around it sets.
static x86_reg_set arguments_of(const struct loop_body *body, uint32_t inner)
{
    AUTO(loop_body_deinit) struct loop_body part;
    loop_body_init(&part, body->loops, inner);
    x86_reg_set read = 0;
    vec_foreach (insn, &part.insns) {
        if (insn->is_valid && x86_traits_of(&insn->insn).is_float &&
            !x86_memory_operand(&insn->insn))
            read |= x86_read_registers(&insn->insn);
    }
    return read & ~part.writes & body->writes;
}

bool x86_takes_next_element(const struct x86_dataflow *flow, uint32_t inner)
{
    const struct loop_body *body = &flow->body;
    const struct x86_loop *loop = &body->loops->loops.items[inner];
    bool has_element = false;
    x86_foreach_edge (from, &body->loops->cfg->blocks.items[loop->header].predecessors) {
        if (x86_loop_contains(body->loops, inner, *from))
            continue;
        for (x86_reg_set rest = arguments_of(body, inner); rest; rest &= rest - 1) {
            if (!x86_loop_contains(body->loops, loop->parent, *from) ||
                !derives_from_next_element(&(struct query){ body, QUERY_FUEL },
                                           &(struct place){ .reg = rest & -rest },
                                           point_after_block(body, *from), &has_element))
                return false;
        }
    }
    return has_element;
}
