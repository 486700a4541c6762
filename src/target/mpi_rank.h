// payoff's place in an MPI job.
#pragma once

struct job_rank {
    unsigned rank;
    unsigned ranks; // 0 outside a job
};

// From the variables that Open MPI, MPICH and its kin, or Slurm's srun set.
struct job_rank job_rank_here(void);
