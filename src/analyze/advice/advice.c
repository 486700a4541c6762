// Facts, then a diagnosis of each piece of hot code, then a contest among the remedies. What is hot
// and still has no finding is explained.
#include "analyze/advice/outlook.h"
#include "analyze/advice/remedies.h"
#include "analyze/advice/tried.h"
#include "analyze/advice/verdict.h"
#include "analyze/loops/study.h"

// Code this small is examined, since much of it may want one fix.
#define LEAST_CODE_SHARE 0.002

#define NEARLY_ALL 0.8

// Their order means nothing.
static code_remedy *const code_remedies[] = {
    swap_loops,       pad_rows,           align_data,     shift_array,      pack_records,
    use_huge_pages,   prefetch,           reorder_nodes,  split_streams,    work_in_blocks,
    remove_branch,    foresee_target,     vectorize,      search_in_blocks, split_reduction,
    keep_in_register, interleave,         avoid_division, flush_subnormals, lighten_loop,
    fix_trip_count,   keep_one_precision, inline_calls,
};

static program_remedy *const program_remedies[] = {
    avoid_library_calls, avoid_rescanning, avoid_page_faults, avoid_system_calls, unshare_lines,
    busy_the_threads,    keep_threads,     overlap_input,     overlap_messages,
};

// A loop is timed at one moment of the run.
static void doubt_if_varying(const struct hot_code *code, struct proposal *proposal)
{
    struct evidence *evidence = code->facts->evidence;
    if (isnan(measured_cycles(&code->measured)) ||
        !footprints_vary(&evidence->footprints, evidence->run, code->loop,
                         profile_level_size(&evidence->machine, 2)))
        return;
    proposal->forecast.worst = 1;
    say(proposal, "The loop's data are small at some times and large at others. It was timed at "
                  "one of them, so this may hold for only a part of its time.");
}

static void consult(code_remedy *remedy, const struct hot_code *code, struct proposals *proposals)
{
    size_t first = proposals->count;
    remedy(code, proposals);
    for (size_t i = first; i < proposals->count; i++) {
        struct proposal *proposal = proposals->items[i];
        const char *split = words_of_diagnosis(code->facts, &code->diagnosis);
        proposal->remedy = remedy;
        if (split)
            say(proposal, "%s", split);
        doubt_if_varying(code, proposal);
    }
}

static struct diagnosis treat(struct facts *facts, uint64_t key, struct proposals *proposals)
{
    AUTO(hot_code_deinit) struct hot_code code;
    hot_code_init(&code, facts, key);
    if (is_unoptimized(&code)) {
        consult(optimize, &code, proposals);
    } else {
        array_foreach (remedy, code_remedies)
            consult(*remedy, &code, proposals);
    }
    return code.diagnosis;
}

static void gather_proposals(struct facts *facts, struct proposals *proposals)
{
    vec_foreach (entry, &facts->codes) {
        if (entry->value.samples && entry->value.time >= LEAST_CODE_SHARE * facts->evidence->time)
            treat(facts, entry->key, proposals);
    }
    array_foreach (remedy, program_remedies)
        (*remedy)(facts, proposals);
}

// A function's code that no finding is about.
struct remainder {
    struct code_rows rows;
    double all_time;
    uint64_t hottest;
    double hottest_time;
};

MAP_TYPE(remainder_map, uint32_t, struct remainder); // by function

static void find_remainders(const struct facts *facts, struct proposal **owners,
                            struct remainder_map *remainders)
{
    vec_foreach (entry, &facts->codes) {
        struct remainder *rest = remainder_map_get(remainders, (uint32_t)(entry->key >> 32), NULL);
        double before = rest->rows.time;
        rest->all_time += entry->value.time;
        vec_foreach (position, &entry->value.own) {
            if (!owners[*position]) {
                vec_push(&rest->rows.own, *position);
                rest->rows.time += facts_row(facts, *position)->time;
            }
        }
        if (rest->rows.time - before > rest->hottest_time) {
            rest->hottest = entry->key;
            rest->hottest_time = rest->rows.time - before;
        }
    }
}

// The hottest part stands for the rest. But what is lost at one place is often paid at the next, so
// the split of several parts is the function's.
static void explain_remainder(struct facts *facts, const struct remainder *rest,
                              struct proposals *proposals)
{
    AUTO(hot_code_deinit) struct hot_code code;
    hot_code_init(&code, facts, rest->hottest);
    struct hot_code whole = hot_code_widen(&code, &rest->rows);
    double part = code.time / whole.time;
    bool is_spread =
        part < 0.5 || (part < NEARLY_ALL && whole.diagnosis.parts[WHY_CORE] * LEAST_GAIN < 1);
    consult(explain, is_spread ? &whole : &code, proposals);
}

static void explain_the_rest(struct facts *facts, struct proposal **owners,
                             struct proposals *proposals)
{
    AUTO(remainder_map_deinit) struct remainder_map remainders = { 0 };
    find_remainders(facts, owners, &remainders);
    double hot = HOT_SHARE * facts->evidence->time;
    vec_foreach (entry, &remainders) {
        struct remainder *rest = &entry->value;
        if (rest->all_time >= hot && rest->rows.time >= fmin(hot, rest->all_time / 2))
            explain_remainder(facts, rest, proposals);
        vec_deinit(&rest->rows.own);
    }
}

// A finding with no line is hard to act on, however little of the time its module has itself.
static void ask_for_lines(const struct run *run, const struct advice *advice, struct strset *notes)
{
    vec_foreach (finding, &advice->findings) {
        run_foreach (module, &run->modules) {
            const char *name = run_module_name(run, run_id(&run->modules, module));
            if (!finding->file && module->remedy && name == finding->module)
                strset_add(notes, module->remedy, NULL);
        }
    }
}

void advice_make(const struct run *run, struct advice *advice, struct strset *notes)
{
    if (!run_has_time_samples(run)) {
        strset_printf(notes, "Advice needs samples of time, and this run has none. Make one with: "
                             "payoff PROGRAM");
        return;
    }
    AUTO(evidence_deinit) struct evidence evidence;
    evidence_init(&evidence, run);
    AUTO(facts_deinit) struct facts facts;
    facts_init(&facts, &evidence, &evidence.costs, &advice->arena, notes);
    AUTO_PTR(error_destroy) struct error *problem = thread_study_init(&facts.threads, run);
    if (problem)
        strset_printf(notes, "The findings on threads are incomplete: %s.", problem->message);

    AUTO(proposals_deinit) struct proposals proposals = { 0 };
    AUTO_FREE struct proposal **owners = new_array(struct proposal *, evidence.cost_rows.count);
    gather_proposals(&facts, &proposals);
    proposals_compete(&proposals, owners, evidence.cost_rows.count);
    if (evidence.samples >= LEAST_SAMPLES_IN_RUN) {
        explain_the_rest(&facts, owners, &proposals);
        outlook_add_notes(&facts);
    }
    verdict_reach(&proposals, advice);
    ask_for_lines(run, advice, notes);
    advice_apply_tries(run, advice);
}

static void hint_at(struct facts *facts, struct studied_loop *loop)
{
    AUTO(proposals_deinit) struct proposals proposals = { 0 };
    struct diagnosis diagnosis =
        treat(facts, (uint64_t)loop->row->function << 32 | loop->id, &proposals);
    if (diagnosis.basis)
        loop->measured.memory_share = diagnosis.parts[WHY_MEMORY];
    proposals_rank(&proposals);
    vec_foreach (item, &proposals) {
        const struct proposal *proposal = *item;
        const char *reason = proposal->evidence.count ? proposal->evidence.items[0] : "";
        vec_push(&loop->hints,
                 (struct loop_hint){ proposal->cause,
                                     words(facts, "%s %s", reason, proposal_advice(proposal)),
                                     proposal->forecast.basis, proposal->forecast.ratio });
    }
}

void advice_add_hints(struct loop_study *study, size_t count)
{
    AUTO(strset_deinit) struct strset notes = { 0 };
    AUTO(facts_deinit) struct facts facts;
    facts_init(&facts, &study->evidence, study->costs, &study->arena, &notes);
    for (size_t i = 0; i < count; i++) {
        struct studied_loop *loop = &study->loops.items[i];
        bool is_main = loop->part == PART_ONLY || loop->part == PART_MAIN;
        if (loop->code && (loop->time > 0 || (is_main && loop->model)))
            hint_at(&facts, loop);
    }
}

void advice_explain(struct advice *advice, struct finding *finding, const char *format, ...)
{
    AUTO_FREE char *sentence = FORMATTED(format);
    vec_push(&finding->evidence, arena_strdup(&advice->arena, sentence));
}

void finding_deinit(struct finding *finding)
{
    vec_deinit(&finding->evidence);
    vec_deinit(&finding->places);
    vec_deinit(&finding->steps);
    vec_deinit(&finding->alternatives);
}

void advice_deinit(struct advice *advice)
{
    vec_foreach (finding, &advice->findings)
        finding_deinit(finding);
    vec_deinit(&advice->findings);
    arena_deinit(&advice->arena);
}
