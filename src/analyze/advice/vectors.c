// `scalar`: a loop works on consecutive elements, one at a time or in narrow vectors.
#include "analyze/advice/remedies.h"
#include "analyze/loops/hazards.h"
#include "analyze/loops/remarks.h"
#include "base/text.h"
#include "x86/operands.h"

// What compilers choose where they may, and what every x86-64 processor has.
#define USUAL_VECTOR_BYTES 32
#define LEAST_VECTOR_BYTES 16

// A loop that does not exist yet cannot be modelled, and is taken to gain as much as it has lanes.
#define UNMODELLED_ERROR 1.5

// gcc tests this many pairs of arrays for overlap before a vector loop, and with more gives up.
#define MOST_OVERLAP_TESTS 10

// With fewer, testing the rest of a search's last block would take much of the gain.
#define SEARCH_BLOCK 64
#define LEAST_SEARCH_TRIPS (4 * SEARCH_BLOCK)

static unsigned machine_vector_bytes(const struct facts *facts)
{
    if (!cost_table_is_empty(facts->costs))
        return (unsigned)facts->costs->core.vector_bytes;
    return extensions_vector_bytes(facts->evidence->machine.topology.extensions);
}

static double present_width(const struct model_path *path)
{
    return exp2(round(log2((double)path->mix.all.bytes / path->mix.all.count)));
}

static bool is_packed(const struct model_path *path)
{
    return model_vector_ratio(&path->mix.all) > 0.5;
}

static double usual_lanes(const struct hot_code *code)
{
    return MIN(machine_vector_bytes(code->facts), USUAL_VECTOR_BYTES) / present_width(code->path);
}

static bool needs_masks(const struct hot_code *code)
{
    return code->path->mix.data_branches > code->path->mix.checks && takes_many_paths(code->model);
}

static unsigned count_steps(const struct model_path *path)
{
    unsigned steps = 0;
    vec_foreach (insn, &path->insns)
        steps += insn->role == MODEL_ROLE_CONTROL &&
                 (insn->traits.operation == X86_OP_ADD || insn->mnemonic == ZYDIS_MNEMONIC_LEA);
    return steps;
}

// A vector takes every path, and keeps the results of one for each element. So all must step alike.
static bool suits_vectors(const struct hot_code *code)
{
    if (!takes_many_paths(code->model))
        return !model_vector_obstacle(code->path) && walks_through_neighbours(code->path);
    vec_foreach (path, &code->model->paths) {
        if (model_vector_obstacle(path) || !walks_through_neighbours(path) ||
            count_steps(path) != count_steps(code->path))
            return false;
    }
    return needs_masks(code) && code->model->path_count <= (double)code->model->paths.count;
}

static struct forecast forecast_vectors(const struct hot_code *code)
{
    struct rewriting vectors = { model_native_build(code->path, 0, code->facts->costs),
                                 usual_lanes(code), .spares_branches = needs_masks(code) };
    if (needs_masks(code))
        vectors.outcome.cycles *= (double)code->insns.count / (double)code->path->insns.count;
    struct forecast forecast = forecast_of_rewriting(code, vectors);
    // Without costs: with little arithmetic for each stream, vectors would only wait sooner.
    bool computes = 2 * (size_t)code->path->mix.flops >= code->path->streams.count;
    if (forecast.basis || code->path->mix.all.packed || !code->path->mix.flops || !computes)
        return forecast;
    return forecast_at_best(forecast_of_core(code, 1 / usual_lanes(code), 1).ratio);
}

uint32_t unused_vector_version(const struct hot_code *code, double *lanes)
{
    const struct run *run = code->facts->run;
    const struct run_loop *own = &run->loops.items[code->loop];
    run_foreach (other, &run->loops) {
        if (other == own || !own->line || other->line != own->line ||
            other->function != own->function || other->inlined != own->inlined)
            continue;
        uint32_t id = run_id(&run->loops, other);
        const struct code_rows *rows =
            code_rows_map_find(&code->facts->codes, (uint64_t)own->function << 32 | id);
        AUTO_PTR(model_loop_destroy)
        struct model_loop *model = stored_model_create(code->stored, id);
        const struct model_path *path = model ? model_main_path(model) : NULL;
        if (path && is_packed(path) && (rows ? rows->time : 0) < code->time / 10) {
            *lanes = present_width(path) / present_width(code->path) * MAX(path->mix.unroll, 1);
            return id;
        }
    }
    return 0;
}

// What stands between the loop and vectors, and the edits that remove it.
struct obstacles {
    const struct hot_code *code;
    struct proposal *proposal;
    struct strbuf edits;
    unsigned flags;
    bool was_declined; // the compiler had leave to vectorise it, and did not
};

static void obstacles_deinit(struct obstacles *obstacles)
{
    strbuf_deinit(&obstacles->edits);
}

static unsigned count_ends(const struct model_path *path)
{
    unsigned ends = 0;
    vec_foreach (insn, &path->insns)
        ends += insn->is_exit && !insn->is_check;
    return path->mix.unroll > 1 ? 1 : ends;
}

static void find_branches(struct obstacles *obstacles)
{
    const struct hot_code *code = obstacles->code;
    vec_foreach (insn, &code->path->insns) {
        if (insn->flow != X86_FLOW_BRANCH || insn->role == MODEL_ROLE_CONTROL || insn->is_exit ||
            !needs_masks(code))
            continue;
        say(obstacles->proposal, "It branches on its data, on %s, which a vector cannot.",
            words_quoting(code, hot_code_place_at(code, insn->address)));
        strbuf_join(&obstacles->edits, " ",
                    "Replace the branch by a choice between values, as min, max or a conditional "
                    "expression makes, and store in every iteration.");
        obstacles->flags |= insn[-1].traits.is_float ? FLAG_NO_TRAPS : 0;
        obstacles->proposal->odds = ODDS_LIKELY;
        break;
    }
    if (count_ends(code->path) > 1) {
        say(obstacles->proposal, "It has several tests for its end, and compilers need one count.");
        strbuf_join(&obstacles->edits, " ",
                    "Work out the number of iterations before the loop, and test only that.");
    }
    if (code->path->mix.checks) {
        say(obstacles->proposal, "Each iteration makes a check that could end the program.");
        strbuf_join(&obstacles->edits, " ",
                    "Take the checks out of the loop: test the lengths before it, or iterate over "
                    "slices.");
    }
}

static void find_arithmetic(struct obstacles *obstacles)
{
    const struct hot_code *code = obstacles->code;
    const char *reduction = advise_simd_reduction(code);
    if (reduction) {
        say(obstacles->proposal,
            "It keeps a running floating-point result, whose steps the compiler may not reorder.");
        strbuf_join(&obstacles->edits, " ", reduction);
        obstacles->flags |= FLAG_SIMD_PRAGMA;
    }
    if (code->path->mix.roots && code->model->path_count > 1) {
        say(obstacles->proposal, "Its square root has to set errno if the argument is negative.");
        obstacles->flags |= FLAG_NO_ERRNO;
    }
    vec_foreach (insn, &code->path->insns) {
        if (code->compiler.family != COMPILER_RUSTC || !strstr(insn->form.name, "cvtts"))
            continue;
        say(obstacles->proposal, "Rust's `as` from a float to an integer, on %s, checks its range.",
            words_of_line(code, hot_code_place_at(code, insn->address)));
        strbuf_join(&obstacles->edits, " ",
                    "Clamp the value with max and min, and convert it with to_int_unchecked.");
        break;
    }
}

// A load that is made again in each iteration, because a store might have changed it; or NULL.
static const struct model_insn *find_reload(const struct hot_code *code)
{
    vec_foreach (insn, &code->path->insns) {
        const struct hot_insn *hot = hot_code_insn_at(code, insn->address);
        uint64_t constant;
        if (insn->walk == MODEL_WALK_FIXED && !insn->is_spill && hot &&
            !code->path->streams.items[insn->stream].stores &&
            !x86_fixed_address(&hot->insn, x86_memory_operand(&hot->insn), &constant))
            return insn;
    }
    return NULL;
}

static unsigned count_overlap_tests(const struct model_path *path)
{
    unsigned stored = 0, loaded = 0;
    vec_foreach (stream, &path->streams) {
        if (!path->insns.items[stream->first_insn].is_spill)
            *(stream->stores ? &stored : &loaded) += stream->walk != MODEL_WALK_FIXED;
    }
    return stored * loaded + stored * (stored - 1) / 2;
}

static void find_overlap(struct obstacles *obstacles)
{
    const struct hot_code *code = obstacles->code;
    const struct run_hazard *overlap =
        loop_hazard(code->facts->run, code->loop, RUN_HAZARD_OVERLAP);
    const struct model_insn *reload =
        code->path->mix.vector_stores.count ? find_reload(code) : NULL;
    bool is_seen = overlap && overlap->is_seen;
    bool is_suspect = obstacles->was_declined && !obstacles->edits.count && !obstacles->flags;
    if (reload &&
        (is_seen || is_suspect || stores_to(code, words_of_data(code, reload->address, NULL)))) {
        say(obstacles->proposal,
            "On %s, it reads the same element of %s in every iteration, in case one of its stores "
            "has changed it.",
            words_quoting(code, hot_code_place_at(code, reload->address)),
            words_of_data(code, reload->address, "an array"));
        strbuf_join(&obstacles->edits, " ",
                    "Read that element into a local variable before the loop, if the loop never "
                    "gives it a new value.");
    } else if (is_seen) {
        say(obstacles->proposal, "One iteration was seen to store what another uses (simulated).");
        strbuf_join(
            &obstacles->edits, " ",
            "Write the results to a separate array, if the algorithm allows. Do not declare "
            "the pointers restrict: they do overlap.");
        obstacles->proposal->odds = ODDS_OPEN;
    } else if (!code->compiler.is_fortran && code->compiler.family != COMPILER_RUSTC &&
               count_overlap_tests(code->path) > (is_suspect ? 0 : MOST_OVERLAP_TESTS)) {
        say(obstacles->proposal, "The compiler cannot tell whether its arrays overlap. %s",
            overlap ? "In the iterations that were simulated, they did not."
                    : "Whether they do was not seen.");
        strbuf_join(&obstacles->edits, " ", "If they never do, declare the pointers __restrict.");
    }
}

static void quote_compiler(const struct hot_code *code, struct proposal *proposal)
{
    AUTO_VEC struct u32_vec ids = { 0 };
    remarks_of_loop(code->stored, code->loop, &ids);
    vec_foreach (id, &ids) {
        const char *text = code->facts->run->remarks.items[*id].text;
        if (strstr(text, "not vectorized: ")) {
            say(proposal, "The compiler says: %s", text);
            return;
        }
    }
}

static void find_obstacles(struct obstacles *obstacles)
{
    const struct hot_code *code = obstacles->code;
    // Compilers often decline to gather fields from records.
    vec_foreach (stream, &code->path->streams) {
        if (stream->walk == MODEL_WALK_STRIDED)
            obstacles->proposal->odds = ODDS_LIKELY;
    }
    find_branches(obstacles);
    find_arithmetic(obstacles);
    if (code->has_open_strides && code->compiler.is_fortran && obstacles->was_declined)
        strbuf_join(&obstacles->edits, " ", "Declare the arrays contiguous.");
    obstacles->flags = flags_lacking(code->facts, code->function, obstacles->flags);
    find_overlap(obstacles);
    quote_compiler(code, obstacles->proposal);
    if (!obstacles->was_declined || obstacles->edits.count || obstacles->flags)
        return;
    obstacles->proposal->odds = ODDS_OPEN;
    strbuf_printf(
        &obstacles->edits,
        "The build allows vectors, and the code does not show why the compiler used none. "
        "Ask it, with %s.",
        code->compiler.family == COMPILER_RUSTC ? "-C remark=loop-vectorize"
                                                : "-fsave-optimization-record");
}

// The cause is the limit that vectors would lift.
static const char *cause_lifted(const struct hot_code *code)
{
    if (needs_masks(code) && code->diagnosis.parts[WHY_BRANCHES] > code->diagnosis.parts[WHY_CORE])
        return "branch";
    return chain_is_reduction(code) ? "dependency" : "scalar";
}

static unsigned flags_for_width(const struct hot_code *code)
{
    unsigned flags = flags_lacking(code->facts, code->function, FLAG_NATIVE);
    if (!is_packed(code->path))
        return flags | flags_lacking(code->facts, code->function, FLAG_VECTORIZE);
    bool is_half = machine_vector_bytes(code->facts) > USUAL_VECTOR_BYTES &&
                   present_width(code->path) > LEAST_VECTOR_BYTES;
    return flags ?: flags_lacking(code->facts, code->function, is_half ? FLAG_WIDE : 0);
}

void vectorize(const struct hot_code *code, struct proposals *proposals)
{
    if (!code->path || !suits_vectors(code) || (is_packed(code->path) && !flags_for_width(code)))
        return;
    double lanes = 0;
    bool has_version = !is_packed(code->path) && unused_vector_version(code, &lanes);
    struct proposal *proposal =
        code->trips < 2 * lanes
            ? NULL
            : propose(proposals, code, cause_lifted(code), ODDS_SURE, forecast_vectors(code));
    if (!proposal)
        return;
    say(proposal,
        "The loop works on %.0f bytes with each instruction, where this processor's vector "
        "instructions can work on %u.",
        present_width(code->path), machine_vector_bytes(code->facts));
    if (has_version)
        say(proposal,
            "The compiler made a vector version too, but it never runs: a test before the "
            "loop, for overlap or for gaps between the elements, chooses this one.");
    AUTO(obstacles_deinit)
    struct obstacles obstacles = { code, proposal,
                                   .was_declined = compiler_vectorizes(&code->compiler) };
    if (!is_packed(code->path))
        find_obstacles(&obstacles);
    if (chain_is_reduction(code))
        say(proposal, "%s", words_of_chain(code));
    say_cycles(proposal, code, "in vectors");
    if (proposal->forecast.basis == BASIS_BOUND)
        proposal->odds = ODDS_OPEN;
    proposal->flags = obstacles.flags | flags_for_width(code);
    if (obstacles.edits.count)
        proposal->advice = words(code->facts, "%s", strbuf_text(&obstacles.edits));
}

// It changes nothing, and knows where its data end, so it can safely look past what it finds.
static bool is_bounded_search(const struct model_path *path)
{
    bool has_end = false;
    vec_foreach (insn, &path->insns) {
        if (insn->traits.store_bytes || insn->role == MODEL_ROLE_REDUCTION)
            return false;
        has_end |= insn->is_exit && insn->role == MODEL_ROLE_CONTROL;
    }
    return has_end && path->mix.data_exits && !path->mix.all.packed &&
           walks_through_neighbours(path);
}

void search_in_blocks(const struct hot_code *code, struct proposals *proposals)
{
    if (!code->path || !(code->trips >= LEAST_SEARCH_TRIPS) || code->model->path_count > 1 ||
        !is_bounded_search(code->path))
        return;
    struct rewriting blocks = { model_native_build(code->path, MODEL_LATE_EXIT, code->facts->costs),
                                .batch = SEARCH_BLOCK };
    struct proposal *proposal =
        propose(proposals, code, "scalar", ODDS_LIKELY, forecast_of_rewriting(code, blocks));
    if (!proposal)
        return;
    say(proposal,
        "The loop searches about %.0f consecutive elements each time (estimated). Since any of "
        "them "
        "could end it, the compiler tests one at a time.",
        code->trips);
    say_cycles(proposal, code, "in vectors");
    proposal->advice = "If the data seldom change, sort or hash them instead. Otherwise test 64 "
                       "elements in an inner loop with no exit, joining the results with | or &, "
                       "and leave only between those blocks.";
    proposal->flags = flags_for_width(code);
}

// With its accesses consecutive, the loop is `scalar` times as long; then it gets vectors.
static struct forecast forecast_consecutive(const struct hot_code *code, struct forecast scalar,
                                            unsigned vector_bytes)
{
    const struct machine_profile *machine = &code->facts->evidence->machine;
    // The arrays that are walked in order now are those that a swap leaves in L1.
    double arrival = 0;
    vec_foreach (item, &code->measured.groups) {
        const struct run_access_group *group = *item;
        if (group_is_scattered(group) || llabs(group->stride) > group->bytes)
            arrival +=
                group->bytes / profile_bytes_per_cycle(machine, KERNEL_LOAD,
                                                       level_holding(machine, (double)group->span));
    }
    double gain = vector_bytes / present_width(code->path);
    double ratio = fmax(scalar.ratio / gain, arrival / code->cycles);
    if (isnan(arrival) || !(ratio * LEAST_GAIN <= scalar.ratio))
        return scalar;
    return forecast_about(BASIS_MODELLED, ratio, UNMODELLED_ERROR);
}

struct proposal *propose_consecutive(struct proposals *proposals, const struct hot_code *code,
                                     const char *cause, struct forecast scalar, bool is_swap)
{
    double odds = is_swap ? ODDS_SURE : ODDS_LIKELY;
    if (!code->path || code->path->mix.all.packed || model_vector_obstacle(code->path) ||
        takes_many_paths(code->model) || scalar.basis == BASIS_BOUND || !scalar.basis)
        return propose(proposals, code, cause, odds, scalar);
    const char *pragma = is_swap ? NULL : advise_simd_reduction(code);
    unsigned flags = flags_for_width(code);
    unsigned bytes = MIN(machine_vector_bytes(code->facts), USUAL_VECTOR_BYTES);
    struct forecast whole = forecast_consecutive(code, scalar, bytes);
    struct forecast first = scalar;
    if (!pragma && !(flags & FLAG_VECTORIZE))
        first = flags ? forecast_consecutive(code, scalar, LEAST_VECTOR_BYTES) : whole;
    if (!(whole.ratio * LEAST_GAIN <= first.ratio))
        return propose(proposals, code, cause, odds, first);
    struct proposal *proposal = propose(proposals, code, cause, odds, whole);
    if (proposal) {
        proposal->first = first;
        proposal->then = words(
            code->facts, "The loop can then work on several elements at once, in vectors.%s%s",
            pragma ? " " : "", pragma ?: "");
        proposal->flags =
            flags | flags_lacking(code->facts, code->function, pragma ? FLAG_SIMD_PRAGMA : 0);
    }
    return proposal;
}
