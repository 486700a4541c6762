// `dependency`: each iteration waits for a result of the one before, and need not.
#include <ctype.h>

#include "analyze/advice/remedies.h"
#include "analyze/loops/hazards.h"
#include "base/text.h"

#define ACCUMULATORS 4

// The processor overlaps shorter instances by itself.
#define LEAST_TRIPS_TO_INTERLEAVE 64

static const struct model_insn *insn_of(const struct hot_code *code, const struct model_link *link)
{
    return &code->path->insns.items[link->insn];
}

bool is_bound_by_chain(const struct hot_code *code)
{
    return code->path && code->estimate.cycles > 0 && code->estimate.bound == MODEL_DEPENDENCY &&
           code->estimate.chain.count;
}

bool chain_is_reduction(const struct hot_code *code)
{
    bool is_reduction = is_bound_by_chain(code);
    vec_foreach (link, &code->estimate.chain)
        is_reduction &= insn_of(code, link)->role == MODEL_ROLE_REDUCTION;
    return is_reduction;
}

const char *words_of_chain(const struct hot_code *code)
{
    const struct model_link *slowest = code->estimate.chain.items;
    const char *variable = NULL;
    vec_foreach (link, &code->estimate.chain) {
        const char *name =
            words_of_updated(code->facts, hot_code_place_at(code, insn_of(code, link)->address));
        if ((name || !variable) && (link->latency > slowest->latency || (name && !variable))) {
            slowest = link;
            variable = name;
        }
    }
    return words(
        code->facts,
        "Each iteration needs %s%s from the one before, on %s, and waits %.1f cycles for it "
        "(modelled). Meanwhile the processor has little else to do.",
        variable ? "the value of " : "a result", variable ?: "",
        words_quoting(code, hot_code_place_at(code, insn_of(code, slowest)->address)),
        code->estimate.bounds[MODEL_DEPENDENCY]);
}

// OpenMP's name for what a floating-point instruction does to a running result, or NULL.
static const char *reduction_operator(const struct model_insn *insn)
{
    if (insn->role != MODEL_ROLE_REDUCTION || !insn->traits.is_float || insn->traits.is_packed)
        return NULL;
    if (insn->traits.operation == X86_OP_ADD || insn->traits.operation == X86_OP_FMA)
        return "+";
    if (insn->traits.operation == X86_OP_MULTIPLY)
        return "*";
    return strstr(insn->form.name, "min") ? "min" : strstr(insn->form.name, "max") ? "max" : NULL;
}

static bool is_identifier(const char *text)
{
    return text && !text[strcspn(text, "[(.%->*")] && !isdigit((unsigned char)*text);
}

const char *advise_simd_reduction(const struct hot_code *code)
{
    const struct facts *facts = code->facts;
    AUTO(strset_deinit) struct strset clauses = { 0 };
    bool is_named = true, rounds = false;
    vec_foreach (insn, &code->path->insns) {
        const char *operator= reduction_operator(insn);
        if (!operator)
            continue;
        const char *name = words_of_updated(facts, hot_code_place_at(code, insn->address));
        strset_printf(&clauses, "reduction(%s:%s)", operator,
                      is_identifier(name) ? name : "RESULT");
        is_named &= is_identifier(name);
        rounds |= !isalpha((unsigned char)*operator);
    }
    if (!clauses.strings.count)
        return NULL;
    const char *caveat = rounds ? " The result's rounding changes." : "";
    if (code->compiler.family == COMPILER_RUSTC)
        return words(facts,
                     "Take the data in chunks_exact(8), keep eight running results in an "
                     "array, and combine them after the loop.%s",
                     caveat);
    AUTO(strbuf_deinit) struct strbuf list = { 0 };
    vec_foreach (clause, &clauses.strings)
        strbuf_join(&list, " ", *clause);
    return words(facts, "%sPut `%s simd %s` before the loop.%s",
                 is_named ? ""
                          : "Keep each running result in a local variable, and name them all in "
                            "place of RESULT. ",
                 code->compiler.is_fortran ? "!$omp" : "#pragma omp", strbuf_text(&list), caveat);
}

// The variant cuts the whole chain but keeps the loop's control, so it can only overrule the model.
static struct forecast forecast_shorter_chain(const struct hot_code *code,
                                              struct rewriting rewriting)
{
    struct forecast cut = forecast_of_variant(measured_variant(&code->measured, WITH(NO_RECUR)));
    return cut.basis && !forecast_is_worth_it(cut) ? cut : forecast_of_rewriting(code, rewriting);
}

static struct forecast forecast_four_chains(const struct hot_code *code)
{
    struct rewriting four = { model_what_if(code->path, MODEL_NO_CHAIN | MODEL_UNROLLED,
                                            code->facts->costs),
                              .batch = ACCUMULATORS };
    if (four.outcome.cycles > 0)
        four.outcome.cycles =
            fmax(four.outcome.cycles, code->estimate.bounds[MODEL_DEPENDENCY] / ACCUMULATORS);
    return forecast_shorter_chain(code, four);
}

void split_reduction(const struct hot_code *code, struct proposals *proposals)
{
    if (!chain_is_reduction(code))
        return;
    struct proposal *proposal =
        propose(proposals, code, "dependency", ODDS_LIKELY, forecast_four_chains(code));
    if (!proposal)
        return;
    bool is_float = false;
    vec_foreach (link, &code->estimate.chain)
        is_float |= insn_of(code, link)->traits.is_float;
    say(proposal, "%s", words_of_chain(code));
    say_cycles(proposal, code, "with four running results");
    proposal->advice = words(code->facts,
                             "Unroll the loop four times, give each copy accumulators of its own, "
                             "and combine them after the loop.%s",
                             is_float ? " The result's rounding changes." : "");
}

// The chain passes through memory, or through a register whose value is not even needed.
void keep_in_register(const struct hot_code *code, struct proposals *proposals)
{
    const struct model_insn *reload = NULL;
    bool is_false = false;
    vec_foreach (link, &code->estimate.chain) {
        reload = link->is_through_memory ? insn_of(code, link) : reload;
        is_false |= link->is_false;
    }
    unsigned flags = flags_lacking(code->facts, code->function, is_false ? FLAG_NATIVE : 0);
    if (!is_bound_by_chain(code) || !(reload || flags))
        return;
    struct rewriting shorter = { .outcome = model_what_if(
                                     code->path, flags ? MODEL_NO_CHAIN : MODEL_NO_FORWARDING,
                                     code->facts->costs) };
    struct proposal *proposal =
        propose(proposals, code, "dependency", ODDS_SURE, forecast_shorter_chain(code, shorter));
    if (!proposal)
        return;
    say(proposal, "%s", words_of_chain(code));
    say(proposal,
        flags ? "One instruction waits for a register whose value it does not need."
              : "The value is stored to memory and loaded again, which makes the wait longer.");
    say_cycles(proposal, code, flags ? "without that wait" : "with the value in a register");
    proposal->flags = flags;
    if (!flags)
        proposal->advice =
            reload->walk > MODEL_WALK_FIXED
                ? "Keep the last result in a local variable, and use that instead of reading it "
                  "back."
                : "Work on a local variable in the loop, and store it once afterwards, if nothing "
                  "else reads that memory meanwhile.";
}

static x86_reg_set carried_registers(const struct hot_code *code)
{
    x86_reg_set carried = 0;
    vec_foreach (insn, &code->path->insns) {
        model_foreach_input (input, insn) {
            const struct model_insn *producer = &code->path->insns.items[input->producer];
            const struct hot_insn *hot = hot_code_insn_at(code, producer->address);
            if (input->distance && !input->is_false && producer->role != MODEL_ROLE_CONTROL && hot)
                carried |= x86_written_registers(&hot->insn);
        }
    }
    return carried;
}

// An instance that goes over the same data as the last is a repetition, and may need its results.
static bool moves_on_to_other_data(const struct hot_code *code, bool has_new_arguments)
{
    bool moves_on = has_new_arguments;
    vec_foreach (group, &code->measured.groups) {
        bool moves = (*group)->stride != RUN_UNKNOWN && (*group)->outer_step &&
                     (*group)->outer_step != RUN_UNKNOWN;
        if ((*group)->stores && !moves)
            return false;
        moves_on |= moves;
    }
    return moves_on;
}

static bool has_independent_instances(const struct hot_code *code)
{
    const struct x86_loops *loops = code->stored->loops;
    uint32_t parent = loops->loops.items[code->index].parent;
    const struct run_hazard *hazard = loop_hazard(code->facts->run, code->loop, RUN_HAZARD_SWAP);
    if (parent == X86_NONE || code->path->mix.data_branches || !code->measured.experiment ||
        (hazard && hazard->is_seen))
        return false;
    AUTO_PTR(x86_dataflow_destroy) struct x86_dataflow *outer = x86_dataflow_create(loops, parent);
    return moves_on_to_other_data(code, x86_takes_next_element(outer, code->index)) &&
           x86_starts_afresh(outer, code->index, carried_registers(code));
}

// A true recurrence cannot be cut, but several can run at once.
void interleave(const struct hot_code *code, struct proposals *proposals)
{
    if (!is_bound_by_chain(code) || chain_is_reduction(code) ||
        !(code->trips >= LEAST_TRIPS_TO_INTERLEAVE) || !has_independent_instances(code))
        return;
    struct proposal *proposal =
        propose(proposals, code, "dependency", ODDS_LIKELY, forecast_four_chains(code));
    if (!proposal)
        return;
    say(proposal, "%s", words_of_chain(code));
    say_cycles(proposal, code, "with four passes side by side");
    proposal->advice =
        "Each pass of the outer loop starts that chain afresh, so run four passes "
        "side by side in this loop, each with variables of its own. No pass may read "
        "what another writes.";
}
