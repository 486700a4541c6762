// payoff's place in an MPI job, and what it records of one.
#pragma once

#include "run/paths.h"
#include "run/writer.h"

struct job_rank {
    unsigned rank;
    unsigned ranks; // 0 outside a job
};

// From the variables that Open MPI, MPICH and its kin, or Slurm's srun set.
struct job_rank job_rank_here(void);

// Claims the place for the run file, given -o, which may be NULL and may name a folder. The folder
// is made if need be.
MUST_CHECK struct error *job_claim_output(const char *output, const char *program,
                                          struct run_path *claim);

struct message_tallies;

void job_write_messages(struct run_writer *writer, const struct message_tallies *tallies);
