// What instructions cost on one processor. Plain data: nothing here measures. All times are core
// cycles. A zeroed table is empty and ready to use.
#pragma once

#include "base/strset.h"

// Nobody tells us a processor's ports, so a unit is whatever one kind of instruction saturates.
// Units overlap: where adds and multiplies share ports, each loads both units.
enum cost_unit {
    UNIT_INTEGER,
    UNIT_SHIFT,
    UNIT_SELECT,
    UNIT_INTEGER_MULTIPLY,
    UNIT_BRANCH,
    UNIT_LOAD,
    UNIT_VECTOR_LOAD,
    UNIT_STORE,
    UNIT_VECTOR_STORE,
    UNIT_ADDRESS,
    UNIT_FLOAT_ADD,
    UNIT_FLOAT_MULTIPLY,
    UNIT_SHUFFLE,
    UNIT_VECTOR_SHIFT,
    UNIT_CONVERT,
    UNIT_VECTOR,
    UNIT_REGISTER_READ, // on some cores, vector stores and arithmetic take turns to read registers
    UNIT_FLOAT_DIVIDER,
    UNIT_INTEGER_DIVIDER,
    UNIT_OTHER, // whatever limits a form that saturates none of the above
    UNIT_COUNT,
};

// Such as "float-multiply".
const char *cost_unit_name(enum cost_unit unit);

static inline bool cost_unit_is_divider(enum cost_unit unit)
{
    return unit == UNIT_FLOAT_DIVIDER || unit == UNIT_INTEGER_DIVIDER;
}

#define COST_OPERAND_LIMIT 8
#define COST_NO_DEPENDENCY (-1.0)

struct form_cost {
    double throughput;        // cycles from one to the next, when they are independent
    double slots;             // of the front end
    double units[UNIT_COUNT]; // cycles for which it keeps each unit busy
    // From each operand to the result, by its place in x86_insn.operands; or COST_NO_DEPENDENCY.
    // For memory, it is from the address.
    double latencies[COST_OPERAND_LIMIT];
    bool is_noisy; // its timings did not agree, so it may read high
};

// No time, no slots and no dependencies.
struct form_cost form_cost_of_nothing(void);

// What belongs to no one form.
struct core_costs {
    double issue_width;       // slots a cycle; 0 if the table is empty
    double issue_rounding;    // 1 if a taken branch wastes the rest of its cycle's slots, else 0
    double taken_branch;      // the least time between two
    double fetch_width;       // instructions a cycle from one run of them; 0 if that never limits
    double line_crossing;     // what a tiny loop loses by lying across two cache lines
    double compare_fusion;    // slots saved when a cmp or test comes just before a branch
    double arithmetic_fusion; // likewise for add, sub, and, inc and dec
    double load_latency;
    double vector_load_latency;
    double fixed_forwarding;  // from storing a general register to having it again, at one address
    double moving_forwarding; // likewise, at an address that moves
    double vector_forwarding;
    double vector_bytes; // the widest vector: 16, 32 or 64
    double has_fma;      // 1 or 0
    bool is_noisy;
};

struct cost_table {
    struct core_costs core;
    struct strset names;
    VEC(struct form_cost) costs; // in the order of `names`
};

void cost_table_deinit(struct cost_table *table);

static inline bool cost_table_is_empty(const struct cost_table *table)
{
    return table->core.issue_width <= 0;
}

// NULL if the form's cost is unknown.
const struct form_cost *cost_table_find(const struct cost_table *table, const char *form);

// Adds the form, free of cost and dependencies, if it is absent. Valid until the next is added.
struct form_cost *cost_table_get(struct cost_table *table, const char *form);

// A table is stored, in the cache and in run files, as a list of these.
struct cost_fact {
    const char *form;     // COST_CORE for the core's own
    const char *quantity; // "throughput", "slots", "latency N", a unit, or a field of core_costs
    double value;
    bool is_noisy;
};

#define COST_CORE "core"

typedef void cost_fact_visitor(void *context, const struct cost_fact *fact);
void cost_table_list(const struct cost_table *table, cost_fact_visitor *visit, void *context);

// False, and nothing changes, if the quantity is unknown or the value absurd.
bool cost_table_learn(struct cost_table *table, const struct cost_fact *fact);
