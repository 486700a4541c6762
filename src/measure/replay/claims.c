#include "measure/replay/claims.h"

#include <math.h>

#define ISSUE_WIDTH 4.0

void claims_make(const struct window *window, struct claim_vec *claims)
{
    claims->count = 0;
    vec_resize(claims, window->parts.count);
    vec_foreach (line, &window->lines) {
        struct claim *claim = &claims->items[window->sites.items[line->site].part];
        claim->fractions[CAUSE_MEMORY] += window_line_weight(line);
        claim->contention += 1 / (double)window->lines.count;
    }
    double sums[CAUSE_COUNT] = { 0 };
    for (size_t i = 0; i < claims->count; i++) {
        const struct window_part *part = &window->parts.items[i];
        double *own = claims->items[i].fractions;
        own[CAUSE_BRANCHES] = part->mispredictions;
        own[CAUSE_FETCH] = part->code_lines;
        own[CAUSE_CORE] = fmax(part->chain, part->instructions / ISSUE_WIDTH);
        for (unsigned cause = 0; cause < CAUSE_COUNT; cause++) {
            own[cause] = fmax(own[cause], 0) + (double)part->instructions / window->instructions;
            sums[cause] += own[cause];
        }
    }
    vec_foreach (claim, claims) {
        for (unsigned cause = 0; cause < CAUSE_COUNT; cause++)
            claim->fractions[cause] /= sums[cause];
    }
}

void claim_costs(const struct claim *claim, const struct window_costs *costs,
                 double result[CAUSE_COUNT])
{
    for (unsigned cause = 0; cause < CAUSE_COUNT; cause++)
        result[cause] = claim->fractions[cause] * costs->shares[cause];
    result[CAUSE_MEMORY] +=
        (claim->contention - claim->fractions[CAUSE_MEMORY]) * costs->contention;
}
