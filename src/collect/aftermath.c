#include "collect/aftermath.h"

#include <math.h>

#include "base/clock.h"
#include "collect/machine_rows.h"
#include "machine/ceilings/survey.h"

#define LONGEST_BUDGET_S 1e6

// The machine may take this much of the budget. The rest is for the program's own loops.
#define MACHINE_SHARE 0.6

static uint64_t deadline_after(double seconds)
{
    return clock_now() + (uint64_t)(fmin(seconds, LONGEST_BUDGET_S) * NS_PER_S);
}

static void add_ceilings(struct run_writer *writer, uint32_t machine, uint64_t deadline)
{
    AUTO(machine_profile_deinit) struct machine_profile profile = { 0 };
    AUTO(strset_deinit) struct strset notes = { 0 };
    survey_machine(&(struct survey_options){ .trust = TRUST_RECENT, .deadline = deadline },
                   &profile, &notes);
    machine_rows_add_ceilings(writer, machine, &profile.ceilings);
    vec_foreach (note, &notes.strings)
        run_writer_note(writer, "%s", *note);
    run_writer_commit(writer);
}

void aftermath_collect(struct run_writer *writer, UNUSED const char *path,
                       const struct aftermath_options *options)
{
    uint32_t machine = machine_rows_add_topology(writer, topology_of_host());
    run_writer_commit(writer);
    if (!options->measures)
        return;
    add_ceilings(writer, machine, deadline_after(MACHINE_SHARE * options->budget));
}
