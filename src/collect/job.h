// payoff's place in an MPI job, and what it records of one.
#pragma once

#include "run/writer.h"

struct job_rank {
    unsigned rank;
    unsigned ranks; // 0 outside a job
};

// From the variables that Open MPI, MPICH and its kin, or Slurm's srun set.
struct job_rank job_rank_here(void);

// The path for the run file, given -o, which may be NULL and may name a folder. The folder is made
// if need be. The caller frees the result, which is NULL for the usual choice.
MUST_CHECK struct error *job_choose_output(const char *output, const char *program, char **path);

struct message_tallies;

void job_write_messages(struct run_writer *writer, const struct message_tallies *tallies);
