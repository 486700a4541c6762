// Which of a loop's instructions others depend on, in this iteration or an earlier one.
//
// Values are followed through registers, flags and memory. Two accesses are taken to meet only if
// they are spelt alike, so a variant can still go astray; the trial's watchdog is for that.
#pragma once

#include "measure/variants/subject.h"

enum need {
    NEED_NONE,
    NEED_ADDRESS, // its address must be right, but its result need not be
    NEED_ALL,
};

struct slice {
    const struct subject *subject;
    uint8_t *needs;      // an enum need for each instruction
    x86_reg_set *wanted; // for each, the registers that must be right as it begins
};

struct slice slice_of_nothing(const struct subject *subject);

// Starts from the branches and the pinned instructions.
struct slice slice_of_control(const struct subject *subject);

void slice_deinit(struct slice *slice);

void slice_add(struct slice *slice, uint32_t index, enum need need);

// Adds all that those added so far depend on.
void slice_close(struct slice *slice);

// Whether `load` may read what `store` wrote.
bool slice_store_feeds(const struct subject *subject, const struct subject_insn *store,
                       const struct subject_insn *load);
