// `quadratic`: a search goes over a stretch of data that grows, or shrinks, through the run. Each
// item then costs time in proportion to how many there are.
#include "analyze/advice/remedies.h"

#define LEAST_SAMPLES 64
#define LEAST_ADDRESSES 6

// With n walks of 1 to n steps, the last quarter of the time has stretches twice those of the
// first.
#define LEAST_GROWTH 1.55
#define LEAST_STRETCH 1024

// A tree or a hash table grows too, but a search of one is short.
#define LEAST_TRIPS 32
#define LEAST_NODES 256

struct visit {
    int64_t microseconds;
    int64_t address;
};

VEC_TYPE(visits, struct visit);

struct scan {
    const bool *is_wanted; // by context
    struct visits visits;
};

static struct error *add_visit(void *context, const struct run_sample *sample)
{
    struct scan *scan = context;
    if (scan->is_wanted[sample->context] && sample->addr != RUN_UNKNOWN)
        vec_push(&scan->visits, (struct visit){ sample->microseconds, sample->addr });
    return NULL;
}

// The distance between the addresses of one quarter of the time; NAN if it has too few.
static double stretch_of(const struct visits *visits, int64_t quarter)
{
    int64_t began = INT64_MAX, ended = 0, lowest = INT64_MAX, highest = 0, count = 0;
    vec_foreach (visit, visits) {
        began = MIN(began, visit->microseconds);
        ended = MAX(ended, visit->microseconds + 1);
    }
    vec_foreach (visit, visits) {
        if (4 * (visit->microseconds - began) / (ended - began) != quarter)
            continue;
        lowest = MIN(lowest, visit->address);
        highest = MAX(highest, visit->address);
        count++;
    }
    // So many points fall short of the ends by two of the gaps between them.
    return count < LEAST_ADDRESSES
               ? NAN
               : (double)(highest - lowest) * (double)(count + 1) / (double)(count - 1);
}

// Marks the contexts of the costliest access, and of its thread's others to the same object.
static void choose_access(const struct facts *facts, const struct u32_vec *rows, bool *is_wanted)
{
    const struct run *run = facts->run;
    const struct run_context *chosen = NULL;
    double most = 0;
    vec_foreach (position, rows) {
        const struct cost_row *row = facts_row(facts, *position);
        if (run->contexts.items[row->context].datum && row->time > most) {
            chosen = &run->contexts.items[row->context];
            most = row->time;
        }
    }
    for (size_t i = 0; chosen && i < rows->count; i++) {
        uint32_t id = facts_row(facts, rows->items[i])->context;
        const struct run_context *context = &run->contexts.items[id];
        is_wanted[id] =
            context->thread == chosen->thread &&
            run->data.items[context->datum].object == run->data.items[chosen->datum].object;
    }
}

// A sentence on how the stretch that the rows go over changes; NULL unless it does so steadily.
static const char *find_growth(const struct facts *facts, const struct u32_vec *rows)
{
    AUTO_FREE bool *is_wanted = new_array(bool, facts->run->contexts.count);
    choose_access(facts, rows, is_wanted);
    struct scan scan = { is_wanted, .visits = { 0 } };
    bool is_read = succeeded(run_scan_samples(facts->run, add_visit, &scan));
    AUTO_VEC struct visits visits = scan.visits;
    double first = stretch_of(&visits, 0), early = stretch_of(&visits, 1);
    double late = stretch_of(&visits, 2), last = stretch_of(&visits, 3);
    bool is_steady = last > first ? first < early && first < late && early < last
                                  : last < early && last < late && late < first;
    if (!is_read || !is_steady || fmin(first, last) < LEAST_STRETCH ||
        fmax(first, last) < LEAST_GROWTH * fmin(first, last))
        return NULL;
    return words(
        facts,
        "It searches the same data again and again, and the stretch %s as the run goes on: "
        "about %s in the first quarter of its time, and %s in the last (estimated).",
        last > first ? "grows" : "shrinks", words_of_size(facts, first),
        words_of_size(facts, last));
}

// A load that overwrites its own address leaves none in a sample. But a list that is walked about
// as often as it has nodes, and only to reach one, is quadratic on the face of it.
static const char *find_rewalking(const struct hot_code *code)
{
    if (!follows_links(code->path) || !(code->trips >= LEAST_NODES) ||
        isnan(measured_cycles(&code->measured)))
        return NULL;
    double walks = code->time * 1e9 / code->measured.experiment->ns / code->trips;
    return 4 * walks < code->trips ? NULL
                                   : words(code->facts,
                                           "It walks a list about %.0f times, and passes %.0f "
                                           "nodes each time only to reach one (estimated).",
                                           walks, code->trips);
}

static void propose_resuming(struct facts *facts, const char *evidence, const struct u32_vec *rows,
                             struct proposals *proposals)
{
    struct proposal *proposal = proposal_add(proposals, facts, "quadratic", ODDS_SURE);
    vec_foreach (position, rows)
        proposal_claim(proposal, facts_row(facts, *position));
    proposal_settle(proposal);
    say(proposal, "%s So twice the input would take four times as long.", evidence);
    proposal->advice =
        "Do not start afresh each time. Remember where the last search ended, or keep "
        "the length or the last node; or look items up in a hash table or a sorted "
        "array.";
}

// It stops where its data say, or follows links, and computes nothing on the way.
static bool is_search(const struct hot_code *code)
{
    if (!code->path || code->path->mix.flops || code->trips < LEAST_TRIPS)
        return false;
    vec_foreach (insn, &code->path->insns) {
        if (insn->role == MODEL_ROLE_REDUCTION && insn->walk)
            return false;
    }
    if (follows_links(code->path))
        return !code->path->mix.vector_stores.count &&
               (code->trips > 0 || code->model->path_count < 2);
    return code->path->mix.data_exits && (code->trips > 0 || walks_through_neighbours(code->path));
}

// The rows of a loop, with those of whatever it calls.
static void find_rows_within(const struct facts *facts, uint64_t key, struct u32_vec *rows)
{
    const struct run *run = facts->run;
    for (uint32_t i = 0; i < facts->evidence->cost_rows.count; i++) {
        uint32_t id = facts_row(facts, i)->stack;
        while (id && code_key(run_stack_frame(run, id)) != key)
            id = run->stacks.items[id].caller;
        if (id)
            vec_push(rows, i);
    }
}

static void examine_loops(struct facts *facts, struct proposals *proposals)
{
    vec_foreach (entry, &facts->codes) {
        if (!(uint32_t)entry->key || entry->value.samples < LEAST_SAMPLES)
            continue;
        AUTO(hot_code_deinit) struct hot_code code;
        hot_code_init(&code, facts, entry->key);
        const char *evidence = is_search(&code)
                                   ? find_growth(facts, &entry->value.own) ?: find_rewalking(&code)
                                   : NULL;
        if (!evidence)
            continue;
        AUTO_VEC struct u32_vec rows = { 0 };
        find_rows_within(facts, entry->key, &rows);
        propose_resuming(facts, evidence, &rows, proposals);
    }
}

// The same for strlen and its kin, by the user's call.
static void examine_calls(struct facts *facts, struct proposals *proposals)
{
    AUTO(code_rows_map_deinit) struct code_rows_map calls = { 0 };
    for (uint32_t i = 0; i < facts->evidence->cost_rows.count; i++) {
        const struct cost_row *row = facts_row(facts, i);
        if (!row->family || !row->family->scans || !row_is_work_in(facts, row, STATE_USER))
            continue;
        struct code_rows *rows =
            code_rows_map_get(&calls, facts->run->stacks.items[row->own_stack].frame, NULL);
        vec_push(&rows->own, i);
        rows->samples += row->samples;
    }
    vec_foreach (entry, &calls) {
        const char *evidence =
            entry->value.samples >= LEAST_SAMPLES ? find_growth(facts, &entry->value.own) : NULL;
        if (evidence)
            propose_resuming(facts, evidence, &entry->value.own, proposals);
        vec_deinit(&entry->value.own);
    }
}

void avoid_rescanning(struct facts *facts, struct proposals *proposals)
{
    examine_loops(facts, proposals);
    examine_calls(facts, proposals);
}
