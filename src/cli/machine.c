#include "present/machine.h"

#include "analyze/job.h"
#include "analyze/stored_machine.h"
#include "base/clock.h"
#include "cli/reading.h"
#include "machine/ceilings/measure.h"
#include "present/json.h"
#include "run/paths.h"

static struct error *load_profile(const struct string_vec *arguments, struct strset *notes,
                                  struct machine_profile *profile)
{
    AUTO(arena_deinit) struct arena arena = { 0 };
    AUTO_VEC struct string_vec paths = { 0 };
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(run_paths_expand(arguments, &arena, &paths));
    AUTO(strset_deinit) struct strset unread = { 0 }; // any rank describes the machine
    TRY(job_load(&paths, &unread, &run));
    stored_machine_load(run, profile);
    if (!profile->topology.key[0])
        return error_new("%s does not describe its machine: it was imported, or cut short. "
                         "Without RUN, payoff machine describes this one",
                         paths.items[0]);
    if (run->machines.count > 2)
        strset_printf(notes, "The runs are from %zu kinds of machine; this is the first.",
                      run->machines.count - 1);
    if (!profile->ceilings.count)
        strset_printf(notes,
                      "The run has no ceilings. payoff run stores them; payoff record does not.");
    return NULL;
}

static void write_profile(const struct machine_profile *profile, const struct output *output)
{
    if (output->is_json) {
        json_begin_document(&output->notes, stdout);
        machine_add_json(profile, stdout);
        json_end_document(stdout);
    } else if (output->is_csv) {
        AUTO(table_deinit) struct table table = { 0 };
        machine_tabulate(profile, &table);
        output_csv(output, &table);
    } else {
        machine_write_text(profile, &output->terminal);
        terminal_notes(&output->terminal, &output->notes);
    }
}

static struct error *machine(struct invocation *call)
{
    AUTO(output_deinit) struct output output = { 0 };
    bool is_quick = false;
    bool is_afresh = false;
    double budget = 0;
    bool has_budget = false;
    const struct option options[] = {
        { "--quick", NULL, "Measure only what advice needs, in at most 3 s", .flag = &is_quick },
        { "--refresh", NULL, "Measure again what is cached", .flag = &is_afresh },
        { "--budget", "S", "Stop measuring after S seconds", .seconds = &budget,
          .is_given = &has_budget },
        JSON_OPTION(&output),
        CSV_OPTION(&output),
        { 0 },
    };
    TRY(options_parse(call, options));
    TRY(output_begin(&output));
    if (call->operands.count && (is_quick || is_afresh || has_budget))
        return error_usage(
            "--quick, --refresh and --budget measure this machine; leave out the run");

    AUTO(machine_profile_deinit) struct machine_profile profile = { 0 };
    struct ceilings_options measuring = { .is_full = !is_quick,
                                          .trust = is_afresh ? TRUST_NONE : TRUST_STEADY };
    if (has_budget)
        measuring.deadline = clock_now() + (uint64_t)(budget * NS_PER_S);
    if (call->operands.count)
        TRY(load_profile(&call->operands, &output.notes, &profile));
    else
        ceilings_measure(&measuring, &profile, &output.notes);
    write_profile(&profile, &output);
    return NULL;
}

const struct command machine_command = {
    .name = "machine",
    .operands = "[RUN]",
    .summary = "Show this machine's cores and caches, and measure what they can do",
    .details = "Measuring takes at most 30 s, once: the figures are cached for this processor. "
               "With RUN, it shows the machine that the run was recorded on, and measures nothing.",
    .examples = "payoff machine\n"
                "payoff machine --quick --json\n"
                "payoff machine matmul.1.payoff",
    .run = machine,
};
