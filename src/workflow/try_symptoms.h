// What a profile says about which remedies are worth trying.
#pragma once

#include "analyze/advice/advice.h"
#include "try/objects.h"

// A name that a remedy's `when` or `needs` may use, and the share of the time that shows it.
struct symptom {
    const char *name;
    double share;
};

struct symptoms {
    VEC(struct symptom) shares;
    bool suspects_all; // as where there is no profile
    unsigned cores;
    const char *costliest_module;      // its path; NULL if that is not known
    struct hot_function_vec functions; // of the user's own build, the hottest first
};

// `run` and `advice` are NULL if the program could not be profiled. Names are borrowed from them.
void symptoms_find(const struct project *project, const struct run *run,
                   const struct advice *advice, struct symptoms *symptoms);
void symptoms_deinit(struct symptoms *symptoms);

double symptoms_share(const struct symptoms *symptoms, const char *name);
