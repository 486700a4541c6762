#include <signal.h>

#include "base/progress.h"
#include "cli/options.h"
#include "cli/recording.h"
#include "present/simulation_text.h"
#include "run/source_map.h"
#include "target/program.h"
#include "workflow/sim.h"

#define CACHE_SHAPE "SIZE,WAYS,LINE"
#define TLB_SHAPE "ENTRIES,WAYS"

static void simulation_options_deinit(struct simulation_options *options)
{
    vec_deinit(&options->catalog.user_code);
    vec_deinit(&options->catalog.source_map);
}

static struct error *parse(struct invocation *call, struct simulation_options *sim, bool *is_quiet)
{
    struct models_options models = { 0 };
    const struct option options[] = {
        { "--output", "FILE", "The run file (default: PROGRAM.N.payoff)", "-o",
          .text = &sim->output },
        { "--note", "TEXT", "A label for the run", .text = &sim->label },
        { "--models", "LIST", "Of cache, branch, tlb, sharing, locality, calls (default: cache)",
          .text = &models.models },
        { "--region", "NAME", "Count only in this marked region or function, and what it calls",
          .text = &sim->region },
        { "--follow", NULL, FOLLOW_HELP, .flag = &sim->follows },
        { "--I1", CACHE_SHAPE, "The instruction cache (default for each cache: this machine's)",
          .text = &models.caches[CACHE_I1] },
        { "--D1", CACHE_SHAPE, "The first data cache", .text = &models.caches[CACHE_D1] },
        { "--L2", CACHE_SHAPE, "The second level, or none for Cachegrind's two levels",
          .text = &models.caches[CACHE_L2] },
        { "--LL", CACHE_SHAPE, "The last level", .text = &models.caches[CACHE_LL] },
        { "--ITLB", TLB_SHAPE, "The instruction TLB", .text = &models.tlbs[TLB_INSTRUCTION] },
        { "--DTLB", TLB_SHAPE, "The data TLB", .text = &models.tlbs[TLB_DATA] },
        { "--STLB", TLB_SHAPE, "The TLB behind both", .text = &models.tlbs[TLB_SECOND] },
        { "--huge-pages", "auto|none|all", "Where the TLB model takes pages to be huge",
          .text = &models.huge_pages },
        { "--cache-sim", "yes|no", "Add or drop the cache model", .text = &models.cache_sim },
        { "--branch-sim", "yes|no", "Add or drop the branch model", .text = &models.branch_sim },
        { "--user-code", "GLOB", "Count these source files as yours; may be repeated",
          .list = &sim->catalog.user_code },
        { "--source-map", "OLD=NEW", "Look in NEW for sources that were built in OLD",
          .list = &sim->catalog.source_map },
        { "--no-source", NULL, "Keep source text out of the run file",
          .flag = &sim->catalog.omits_source },
        { "--quiet", NULL, "Print nothing but errors", "-q", .flag = is_quiet },
        { 0 },
    };
    TRY(options_parse(call, options));
    sim->argv = call->program;
    if (!sim->argv)
        return error_usage("name a program to run, as in: payoff sim ./program");
    TRY(models_plan_init(&models, &sim->plan));
    return source_map_check(&sim->catalog.source_map);
}

static struct error *summarise(const char *path, const struct u64_vec *sums)
{
    // A closed pipe on standard error must not replace the program's status with a signal.
    signal(SIGPIPE, SIG_IGN);
    AUTO_PTR(run_destroy) struct run *run = NULL;
    TRY(run_load_head(path, RUN_PROCESSES, &run));
    if (run->metrics.count != sums->count)
        return error_new("%s was replaced by another run. Name a file of its own with -o", path);
    struct terminal terminal = terminal_on(stderr);
    simulation_write_text(run, sums->items, &terminal);
    terminal_newline(&terminal);
    run_foreach (note, &run->notes)
        terminal_paragraph(&terminal, STYLE_PLAIN, "Note: ", "%s", note->text);
    terminal_paragraph(&terminal, STYLE_PLAIN, "",
                       "Saved %s.  Next: payoff report, payoff annotate", path);
    return NULL;
}

static struct error *sim(struct invocation *call)
{
    AUTO(simulation_options_deinit) struct simulation_options options = { 0 };
    bool is_quiet = false;
    TRY(parse(call, &options, &is_quiet));
    if (!is_quiet)
        progress_enable();

    struct simulation_result result;
    struct error *error = simulation_run(&options, &result);
    AUTO_FREE char *path = result.path;
    AUTO_VEC struct u64_vec sums = result.sums;
    call->status = result.exit_status ?: path ? EXIT_SUCCESS : EXIT_PAYOFF_FAILED;
    call->has_status = true;
    return error || is_quiet ? error : summarise(path, &sums);
}

const struct command sim_command = {
    .name = "sim",
    .operands = PROGRAM_OPERANDS,
    .summary = "Simulate a whole run, for exact counts of instructions, misses and more",
    .details = PROGRAM_DETAILS,
    .examples = "payoff sim ./program input.txt\n"
                "payoff sim --models cache,branch,calls --region solve ./program\n"
                "payoff sim --D1=32768,8,64 --L2=none --LL=8M,16,64 ./program",
    .runs_program = true,
    .run = sim,
};
