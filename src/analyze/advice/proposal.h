// What a remedy offers: a fix, the time that it is about, and how much of that it would leave.
// A remedy knows nothing of the others, and any number may lay claim to the same time.
#pragma once

#include "analyze/advice/advice.h"
#include "analyze/advice/forecast.h"

// How often a fix of each kind can be made as it is described, and gains what was forecast.
#define ODDS_SURE 1.0   // a flag, a pragma, or an edit that hardly needs thought
#define ODDS_LIKELY 0.7 // a rewrite, which the rest of the program has to allow
#define ODDS_OPEN 0.3   // it takes an idea, or another algorithm

struct proposal {
    const struct facts *facts;
    const char *cause;
    const void *remedy; // tells its kin
    double odds;

    struct place place;
    uint32_t process;
    uint32_t loop;
    struct place fix_at; // if that is elsewhere
    struct place_times places;

    struct u32_vec rows; // that it claims; positions in evidence.cost_rows
    double time;
    struct forecast forecast;
    bool is_delay;         // its time is elapsed time, not CPU time
    bool is_wait_for_work; // threads wait for others to compute, and so gain if those do

    struct string_vec evidence; // whole sentences
    const char *advice;         // NULL if the flags are the whole fix
    unsigned flags;             // that the build lacks; see flags.h

    // A fix of two steps: `advice` leaves `first`, and then this and the flags leave `forecast`.
    const char *then;
    struct forecast first;

    struct proposal *winner; // the one to which it lost its time, or that absorbed it
    bool is_absorbed;
    bool is_dropped; // it gains too little to be a finding
};

VEC_TYPE(proposals, struct proposal *);

void proposals_deinit(struct proposals *proposals);

// Adds one that claims nothing yet.
struct proposal *proposal_add(struct proposals *proposals, const struct facts *facts,
                              const char *cause, double odds);

// Adds one that claims the code's own time. NULL if the forecast is not worth it.
struct proposal *propose(struct proposals *proposals, const struct hot_code *code,
                         const char *cause, double odds, struct forecast forecast);

// Takes a row's time. proposal_claim() also counts it at the user's place.
void proposal_take(struct proposal *proposal, const struct cost_row *row);
void proposal_claim(struct proposal *proposal, const struct cost_row *row);

// Moves it to the costliest place that it has claimed.
void proposal_settle(struct proposal *proposal);

// The share of the run that leaving `ratio` of its time would save.
double proposal_saving(const struct proposal *proposal, double ratio);

// Its share of the CPU time or, for a delay, of the elapsed time.
double proposal_share(const struct proposal *proposal);

// All of the fix, or its last step, in sentences.
const char *proposal_advice(const struct proposal *proposal);
const char *proposal_last_step(const struct proposal *proposal);

// Adds a sentence to its evidence.
void say(struct proposal *proposal, const char *format, ...) PRINTF_LIKE(2);

// Says what an iteration takes now, and what it took in a variant.
void say_variant(struct proposal *proposal, const struct hot_code *code,
                 const struct run_variant *variant);

// Says what the forecast comes to for an iteration. `change` goes before a comma: "unrolled".
void say_cycles(struct proposal *proposal, const struct hot_code *code, const char *change);
