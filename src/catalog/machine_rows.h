// Writes a machine's profile to a run file. analyze/stored_machine.h reads it back.
#pragma once

#include "machine/profile.h"
#include "run/writer.h"

// Gives the machine's id.
uint32_t machine_rows_add_topology(struct run_writer *writer, const struct topology *topology);

void machine_rows_add_ceilings(struct run_writer *writer, uint32_t machine,
                               const struct ceiling_vec *ceilings);
