#include "record/perf/chain.h"

// The looks that must agree at first, and again for each that does not. A thread that flits
// between two chains gets through so many about once in a thousand tries.
#define DOUBT_STEP 10
#define MAX_DOUBT (4 * DOUBT_STEP)

// A link must have been steady for so many times as long as it went unwatched.
#define STEADY_FACTOR 4

void chain_deinit(struct chain *chain)
{
    vec_deinit(&chain->links);
}

void chain_begin_look(struct chain *chain, uint64_t time)
{
    if (time == chain->look_time)
        return;
    if (!chain->look_time)
        chain->doubt = DOUBT_STEP;
    else if (chain->doubt && !chain->is_doubted_now)
        chain->doubt--;
    chain->calm_looks = chain->doubt ? 0 : chain->calm_looks + 1;
    chain->previous_look_time = chain->look_time;
    chain->look_time = time;
    chain->fresh_count = 0;
    chain->is_doubted_now = false;
}

void chain_doubt(struct chain *chain)
{
    if (!chain->is_doubted_now)
        chain->doubt = MIN(chain->doubt + DOUBT_STEP, MAX_DOUBT);
    chain->is_doubted_now = true;
}

static bool links_equal(const struct link *a, const struct link *b)
{
    return a->sp == b->sp && a->frame.origin == b->frame.origin &&
           a->frame.address == b->frame.address && a->frame.is_return == b->frame.is_return;
}

// Stack pointers fall along a chain, except onto a signal stack. A miss there only costs time.
size_t chain_find_fresh(const struct chain *chain, const struct link *link)
{
    size_t low = 0;
    size_t high = chain->fresh_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (chain->links.items[middle].sp > link->sp)
            low = middle + 1;
        else
            high = middle;
    }
    return low < chain->fresh_count && links_equal(&chain->links.items[low], link) ? low + 1 : 0;
}

// Lays `links` over the chain from position `at`. Returns whether they contradict a watched link:
// the others include the leaves of earlier samples, which are bound to change.
static bool lay_over(struct chain *chain, size_t at, const struct link_vec *links)
{
    bool differs = false;
    for (size_t i = links->count; i-- > 0; at++) {
        if (at < chain->links.count && links_equal(&chain->links.items[at], &links->items[i]))
            continue;
        differs |= at < chain->watched_count;
        chain->links.count = at;
        chain->watched_count = MIN(chain->watched_count, at);
        chain->fresh_count = MIN(chain->fresh_count, at);
        vec_push(&chain->links, links->items[i])->since = chain->look_time;
    }
    return differs;
}

void chain_update(struct chain *chain, size_t shared, const struct link_vec *live,
                  const struct link_vec *copied)
{
    size_t outer = shared + live->count;
    if (lay_over(chain, shared, live))
        chain_doubt(chain);
    chain->watched_count = MAX(chain->watched_count, outer);
    chain->fresh_count = MAX(chain->fresh_count, outer);

    // These give a history to frames that will be beyond the copy if the thread goes deeper.
    lay_over(chain, outer, copied);
}

uint64_t chain_patience(const struct chain *chain, size_t count)
{
    if (chain->doubt > DOUBT_STEP || !count)
        return UINT64_MAX;
    if (chain->doubt)
        return 0;
    return (chain->look_time - chain->links.items[count - 1].since) / (2 * STEADY_FACTOR);
}

struct chain_claim chain_claim(const struct chain *chain, size_t count, uint64_t time)
{
    uint64_t since = count ? chain->links.items[count - 1].since : time;
    uint64_t unwatched = chain->look_time - chain->previous_look_time;
    if (since >= time) // no look before the sample saw them
        return (struct chain_claim){ 0 };
    // Hindsight gives a thread that flits a second chance to get through, so it takes more looks.
    return (struct chain_claim){ count, since, since + (STEADY_FACTOR + 1) * unwatched,
                                 .calm_looks = chain->doubt ? DOUBT_STEP : 1 };
}

enum chain_verdict chain_judge(const struct chain *chain, const struct chain_claim *claim)
{
    if (!claim->count || chain->is_doubted_now || claim->count > chain->watched_count ||
        chain->links.items[claim->count - 1].since != claim->since || chain->doubt > DOUBT_STEP)
        return CHAIN_REJECTED;
    bool is_trusted =
        chain->calm_looks >= claim->calm_looks && chain->look_time >= claim->steady_time;
    return is_trusted && claim->count <= chain->fresh_count ? CHAIN_ACCEPTED : CHAIN_UNDECIDED;
}
