// Where a rank of an MPI job saves its run, and what it records of its messages.
#pragma once

#include "run/paths.h"
#include "run/writer.h"
#include "target/mpi_rank.h"

// Claims the place for the run file, given -o, which may be NULL and may name a folder. The folder
// is made if need be.
MUST_CHECK struct error *job_claim_output(const char *output, const char *program,
                                          struct run_path *claim);

struct message_tallies;

void job_write_messages(struct run_writer *writer, const struct message_tallies *tallies);
