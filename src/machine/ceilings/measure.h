// Measures this machine's ceilings in a child process, apart from those that are cached.
#pragma once

#include "base/error.h"
#include "base/strset.h"
#include "machine/profile.h"

// Which cached figures need not be measured again.
enum ceilings_trust {
    TRUST_STEADY,
    TRUST_RECENT, // also, still flagged, those that were noisy within the hour
    TRUST_NONE,
};

struct ceilings_options {
    bool is_full; // else only what advice needs; what else is cached comes too
    enum ceilings_trust trust;
    uint64_t deadline; // on clock_now(), or 0; the quick set ends in 3 s anyway, the full in 30 s
};

// Fills an empty profile with what could be learnt, and says in `notes` what could not.
void ceilings_measure(const struct ceilings_options *options, struct machine_profile *profile,
                      struct strset *notes);
