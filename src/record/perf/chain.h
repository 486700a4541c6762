// What has been seen of one thread's chain of callers, look after look, and how far its outer end
// can be trusted to have stayed the same between two looks. A zeroed chain is ready to use.
#pragma once

#include "base/vec.h"
#include "record/feed.h"

struct link {
    uint64_t sp;
    struct raw_frame frame;
    uint64_t since; // in a chain: the look from which it and all outside it have been the same
};

VEC_TYPE(link_vec, struct link);

struct chain {
    struct link_vec links; // root first
    size_t watched_count;  // those that some look has seen in live memory
    size_t fresh_count;    // those that the current look has seen in live memory
    uint64_t look_time;
    uint64_t previous_look_time;
    unsigned doubt;
    unsigned calm_looks; // in a row, that began with no doubt
    bool is_doubted_now; // the current look has found a change
};

// That a sample was taken under the first `count` links. Later looks may bear it out.
struct chain_claim {
    size_t count;
    uint64_t since;       // as the innermost of them had it
    uint64_t steady_time; // until which they must stay the same
    unsigned calm_looks;  // that it takes
};

enum chain_verdict {
    CHAIN_UNDECIDED,
    CHAIN_ACCEPTED,
    CHAIN_REJECTED,
};

void chain_deinit(struct chain *chain);

// Starts a look, unless the current one has the same time.
void chain_begin_look(struct chain *chain, uint64_t time);

// If the current look has seen `link`, the number of links from the root to it, inclusive; else 0.
size_t chain_find_fresh(const struct chain *chain, const struct link *link);

// Records a stack made of the chain's first `shared` links, then `live`, as read just now, then
// `copied`, as the sample had it. Both are innermost first. Only a change in `live` raises doubt.
void chain_update(struct chain *chain, size_t shared, const struct link_vec *live,
                  const struct link_vec *copied);

// Records that live memory held no whole chain.
void chain_doubt(struct chain *chain);

// How long the first `count` links may go unwatched with room to spare: 0 while a few more looks
// would dispel the doubt, and UINT64_MAX if there is too much doubt for haste to help.
uint64_t chain_patience(const struct chain *chain, size_t count);

// For a sample at `time`, and links that the current look has seen.
struct chain_claim chain_claim(const struct chain *chain, size_t count, uint64_t time);

// Ask after each look, from the claim's own on, until it is decided.
enum chain_verdict chain_judge(const struct chain *chain, const struct chain_claim *claim);
