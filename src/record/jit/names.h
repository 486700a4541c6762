// Gives the frames of generated code their names in the run file. A frame that no file describes
// yet is written without one, and rewritten when one turns up. For the recorder's thread.
#pragma once

#include "catalog/catalog.h"
#include "record/feed.h"

struct jit_names;

// Borrows both.
struct jit_names *jit_names_create(struct run_writer *writer, struct catalog *catalog);
void jit_names_destroy(struct jit_names *names);

// The frame of the code that was at `address` at `time`. `origin` has a site.
struct catalog_frame jit_names_frame(struct jit_names *names, const struct code_origin *origin,
                                     uint64_t address, uint64_t time);

// Whether a sample's generated code will be named more surely later.
bool jit_names_lag(struct jit_names *names, const struct raw_sample *sample);

// Reads what the processes have written since the last call, and names what it can.
// After the last call, nothing lags.
void jit_names_update(struct jit_names *names, bool is_last_call);

// Adds notes on the frames that never got a sure name.
void jit_names_conclude(struct jit_names *names);
