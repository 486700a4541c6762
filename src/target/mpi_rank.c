#include "target/mpi_rank.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/text.h"

// A batch script has SLURM_PROCID and SLURM_NTASKS too, though it is no rank.
static const struct {
    const char *rank;
    const char *ranks;
} launchers[] = {
    { "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE" },
    { "PMI_RANK", "PMI_SIZE" },
    { "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE" },
    { "SLURM_PROCID", "SLURM_STEP_NUM_TASKS" },
};

struct job_rank job_rank_here(void)
{
    array_foreach (launcher, launchers) {
        struct job_rank place;
        if (text_to_unsigned(getenv(launcher->rank) ?: "", &place.rank) &&
            text_to_unsigned(getenv(launcher->ranks) ?: "", &place.ranks) &&
            place.rank < place.ranks)
            return place;
    }
    return (struct job_rank){ 0 };
}
