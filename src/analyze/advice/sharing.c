// `false-sharing` and `true-sharing`: threads take a cache line from one another.
#include "analyze/data/sharing.h"

#include "analyze/advice/remedies.h"
#include "analyze/data/touched.h"
#include "base/text.h"

#define MOST_FIELDS 4

// What an access costs when its line is at hand, on current processors.
#define ATOMIC_NS 4.0
#define PLAIN_NS 1.0

static bool is_atomic(const struct run *run, const struct contention *contention)
{
    return sharer_datum(run, contention->sharers.items)->is_atomic;
}

// At worst the line moves for every access, and at best hardly ever. Samples cannot tell which, so
// the estimate lies midway, as a ratio.
static struct forecast model_contention(const struct facts *facts,
                                        const struct contention *contention)
{
    double transfer = NAN;
    vec_foreach (ceiling, &facts->evidence->machine.ceilings) {
        if (ceiling->key.quantity == QUANTITY_CORE_TO_CORE)
            transfer = fmax(transfer, ceiling->value);
    }
    double own = is_atomic(facts->run, contention) ? ATOMIC_NS : PLAIN_NS;
    double best = own / (own + transfer);
    return isnan(best) ? forecast_at_best(0)
                       : (struct forecast){ BASIS_MODELLED, sqrt(best), best, 1 };
}

// A private copy needs no atomic update, which a thread that runs alone still pays for.
static const struct run_variant *
variant_like_fix(const struct run *run, const struct contention *contention, uint32_t loop)
{
    AUTO(measured_loop_deinit) struct measured_loop measured = measured_loop_of(run, loop);
    const struct run_variant *alone = measured_variant(&measured, WITH(ALONE));
    const struct run_variant *reading = measured_variant(&measured, WITH(S2L));
    bool loses_atomics = !contention->is_false && is_atomic(run, contention);
    return loses_atomics && alone && reading && reading->ratio < alone->ratio ? reading : alone;
}

static void describe(const struct contention *contention, struct proposal *proposal)
{
    const struct run *run = proposal->facts->run;
    AUTO_VEC struct u32_vec threads = { 0 };
    AUTO_VEC struct string_vec fields = { 0 };
    contention_threads(run, contention, &threads);
    contention_fields(run, contention, &fields);
    AUTO(strbuf_deinit) struct strbuf name = { 0 };
    if (fields.count) {
        text_add_list(&name, &fields, MOST_FIELDS);
        strbuf_puts(&name, " in ");
    }
    if (!data_name_datum(run, sharer_datum(run, contention->sharers.items), &name))
        strbuf_puts(&name, "one object");
    say(proposal,
        "%zu threads use %s. They use %s of one 64-byte cache line, and each write takes the line "
        "away from the other threads' cores.",
        threads.count, strbuf_text(&name),
        contention->is_false ? "different bytes" : "the same bytes");
    proposal->advice =
        contention->is_false
            ? "Give each thread's data a cache line of its own: align it to 64 bytes, as with "
              "alignas(64), or work on a local copy and store it at the end."
            : "Let each thread work on a private copy, and combine the copies once at the end, as "
              "a reduction does; or update the shared one less often.";
}

// A variant speaks for a whole loop, and so for the contention only where that is much of it.
// Gives the variant if it was used.
static const struct run_variant *add_code(const struct contention *contention, const bool *contends,
                                          const struct code_rows_map_entry *code,
                                          struct proposal *proposal)
{
    const struct facts *facts = proposal->facts;
    double contended = 0;
    vec_foreach (position, &code->value.own)
        contended +=
            contends[facts_row(facts, *position)->context] ? facts_row(facts, *position)->time : 0;
    if (!(contended > 0))
        return NULL;
    const struct run_variant *variant =
        variant_like_fix(facts->run, contention, (uint32_t)code->key);
    struct forecast forecast =
        forecast_of_variant(4 * contended >= code->value.time ? variant : NULL);
    double before = proposal->time;
    vec_foreach (position, &code->value.own) {
        const struct cost_row *row = facts_row(facts, *position);
        if (contends[row->context])
            proposal_claim(proposal, row);
        else if (forecast.basis)
            proposal_take(proposal, row);
    }
    struct forecast own = forecast.basis ? forecast : model_contention(facts, contention);
    proposal->forecast =
        before > 0 ? forecast_blend(proposal->forecast, own, 1 - before / proposal->time) : own;
    return forecast.basis ? variant : NULL;
}

// The locks and barriers of a runtime library are not among the user's code, and have remedies of
// their own.
static void propose_unsharing(struct facts *facts, const struct contention *contention,
                              struct proposals *proposals)
{
    AUTO_FREE bool *contends = new_array(bool, facts->run->contexts.count);
    vec_foreach (sharer, &contention->sharers)
        contends[sharer->context] = true;
    struct proposal *proposal = proposal_add(
        proposals, facts, contention->is_false ? "false-sharing" : "true-sharing", ODDS_SURE);
    const struct run_variant *variant = NULL;
    vec_foreach (code, &facts->codes)
        variant = add_code(contention, contends, code, proposal) ?: variant;
    proposal_settle(proposal);
    describe(contention, proposal);
    proposal->is_dropped = !forecast_is_worth_it(proposal->forecast);
    if (variant && proposal->forecast.basis == BASIS_MEASURED) {
        AUTO_FREE char *title = recipe_title(variant->name);
        say(proposal, "The gain is what the loop showed in a test with %s.", title);
    }
}

void unshare_lines(struct facts *facts, struct proposals *proposals)
{
    AUTO(sharing_deinit) struct sharing sharing = { 0 };
    if (!succeeded(sharing_find(facts->run, &sharing)))
        return;
    vec_foreach (contention, &sharing) {
        if (contention->time >= HOT_SHARE / 2 * facts->evidence->time)
            propose_unsharing(facts, contention, proposals);
    }
}
