#include "analyze/advice/proposal.h"

#include "analyze/advice/flags.h"

void proposals_deinit(struct proposals *proposals)
{
    vec_foreach (item, proposals) {
        place_times_deinit(&(*item)->places);
        vec_deinit(&(*item)->rows);
        vec_deinit(&(*item)->evidence);
        free(*item);
    }
    vec_deinit(proposals);
}

struct proposal *proposal_add(struct proposals *proposals, const struct facts *facts,
                              const char *cause, double odds)
{
    struct proposal *proposal = new_array(struct proposal, 1);
    *proposal = (struct proposal){ facts, cause, .odds = odds, .forecast = forecast_at_best(0) };
    return *vec_push(proposals, proposal);
}

struct proposal *propose(struct proposals *proposals, const struct hot_code *code,
                         const char *cause, double odds, struct forecast forecast)
{
    if (!forecast_is_worth_it(forecast))
        return NULL;
    struct proposal *proposal = proposal_add(proposals, code->facts, cause, odds);
    proposal->place = code->place;
    proposal->process = code->process;
    proposal->loop = code->loop;
    proposal->forecast = forecast;
    vec_foreach (position, &code->rows->own)
        proposal_take(proposal, facts_row(code->facts, *position));
    return proposal;
}

void proposal_take(struct proposal *proposal, const struct cost_row *row)
{
    vec_push(&proposal->rows, (uint32_t)(row - facts_row(proposal->facts, 0)));
    proposal->time += proposal->is_delay ? 0 : row->time;
}

void proposal_claim(struct proposal *proposal, const struct cost_row *row)
{
    const struct facts *facts = proposal->facts;
    proposal_take(proposal, row);
    place_times_add(&proposal->places, facts->run,
                    (struct place_time){ evidence_place(facts->evidence, row->own_stack),
                                         row->process, proposal->cause, row->time });
}

void proposal_settle(struct proposal *proposal)
{
    struct place_time costliest = place_times_costliest(&proposal->places);
    proposal->place = costliest.place;
    proposal->process = costliest.process;
}

double proposal_saving(const struct proposal *proposal, double ratio)
{
    const struct facts *facts = proposal->facts;
    double saved = proposal->time * (1 - fmin(ratio, 1));
    if (!proposal->is_delay)
        return 1 - 1 / evidence_speedup(facts->evidence, saved);
    // What took less than one sample's worth of time went unseen, but is still there.
    double elapsed = facts->threads.elapsed;
    double unseen = fmin(1.0 / MAX(facts->run->recordings.items[1].rate, 1), elapsed / 2);
    return fmin(saved, elapsed - unseen) / elapsed;
}

double proposal_share(const struct proposal *proposal)
{
    const struct facts *facts = proposal->facts;
    double whole = proposal->is_delay ? facts->threads.elapsed : facts->evidence->time;
    return fmin(proposal->time / whole, 1);
}

static const char *join(const struct proposal *proposal, const char *first, const char *second)
{
    return arena_printf(proposal->facts->arena, "%s%s%s", first, *first && *second ? " " : "",
                        second);
}

const char *proposal_last_step(const struct proposal *proposal)
{
    return join(proposal, proposal->then ?: proposal->advice ?: "",
                flags_advice(proposal->facts, proposal->place.function, proposal->flags));
}

const char *proposal_advice(const struct proposal *proposal)
{
    return join(proposal, proposal->then ? proposal->advice : "", proposal_last_step(proposal));
}

void say(struct proposal *proposal, const char *format, ...)
{
    AUTO_FREE char *sentence = FORMATTED(format);
    vec_push(&proposal->evidence, arena_strdup(proposal->facts->arena, sentence));
}

void say_variant(struct proposal *proposal, const struct hot_code *code,
                 const struct run_variant *variant)
{
    AUTO_FREE char *title = recipe_title(variant->name);
    say(proposal, "An iteration takes %.1f cycles. In a test with %s, it took %.1f (measured).",
        code->cycles, title, code->cycles * variant->ratio);
}

void say_cycles(struct proposal *proposal, const struct hot_code *code, const char *change)
{
    if (proposal->forecast.basis == BASIS_BOUND || isnan(code->cycles))
        return;
    say(proposal, "An iteration takes %.2f cycles (%s); %s, it would take %.2f (modelled).",
        code->cycles, isnan(measured_cycles(&code->measured)) ? "modelled" : "measured", change,
        code->cycles * proposal->forecast.ratio);
}
