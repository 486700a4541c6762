#include "workflow/try_edits.h"

#include "analyze/data/sharing.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "try/edit/edit.h"
#include "try/files.h"
#include "try/words.h"
#include "workflow/try_remedies.h"

// Of the run's time, for a loop or for contended data.
#define LEAST_SHARE 0.1
#define LEAST_SHARE_TO_UNROLL 0.3

// An edit's promise, for each share of the time, on the scale of the weights in remedies.payoffrc.
#define SEPARATING_PROMISE 10
#define SWAPPING_PROMISE 5
#define SIMD_PROMISE 0.9
#define UNROLLING_PROMISE 0.2

#define NO_SWAP SIZE_MAX

struct proposer {
    const struct project *project;
    const struct run *run;
    struct arena *arena;
    struct remedy_vec *remedies;
    size_t count;
    size_t first_swap; // among the remedies
    struct strset texts;
};

static void proposer_deinit(struct proposer *proposer)
{
    strset_deinit(&proposer->texts);
}

// A loop statement, which may have been compiled several times.
struct hot_line {
    const char *path;
    uint32_t line;
    double share;
};

VEC_TYPE(hot_line_vec, struct hot_line);

static int allow_all(UNUSED void *context, UNUSED const struct file_call *call)
{
    return 0;
}

// Leaves `diff` NULL if there is no such program. The tab lets patch read a name with spaces.
static struct error *write_diff(struct proposer *proposer, const char *path, const char *text,
                                const char **diff)
{
    struct scratch *scratch = proposer->project->scratch;
    const char *edited = scratch_file(scratch, "edited");
    TRY(file_write(edited, text, strlen(text)));
    const char *name = path_from(path, scratch->root);
    const char *words[] = {
        "diff",
        "-u",
        arena_printf(proposer->arena, "--label=a/%s\t", name),
        arena_printf(proposer->arena, "--label=b/%s\t", name),
        path,
        edited,
    };
    struct launch launch = {
        .argv = &(struct string_vec){ words, .count = ARRAY_SIZE(words) },
        .env = &scratch->env,
        .folder = scratch->path,
        .output = scratch_file(scratch, "edit%zu.diff", proposer->count),
        .handler = allow_all,
    };
    struct outcome outcome;
    TRY(launcher_run(scratch->launcher, &launch, scratch->deadline, &outcome));
    *diff = outcome.status == 1 ? launch.output : NULL;
    return NULL;
}

static const char *assumptions_of(const struct edit *edit)
{
    if (edit->assumes_no_overlap && edit->reorders_arithmetic)
        return "the loop's arrays do not overlap; arithmetic may be reordered";
    return edit->assumes_no_overlap    ? "the loop's arrays do not overlap"
           : edit->reorders_arithmetic ? "arithmetic may be reordered"
                                       : NULL;
}

// An edit to a loop is tried with the flags that let the compiler make the most of it.
static struct error *propose(struct proposer *proposer, const char *path, uint32_t line,
                             double promise, const struct edit *edit)
{
    static const char *partners[] = { "O3", "native" };
    struct arena *arena = proposer->arena;
    const char *diff = NULL;
    // Two hot loops of one nest call for the same edit.
    bool is_new;
    strset_add(&proposer->texts, edit->text, &is_new);
    if (is_new && proposer->count < MOST_EDITS)
        TRY(write_diff(proposer, path, edit->text, &diff));
    if (!diff)
        return NULL;
    proposer->count++;
    const char *place =
        line ? arena_printf(arena, "%s:%u", path_base(path), line) : path_base(path);
    const char *title = arena_printf(arena, "%s (%s)", edit->title, place);
    struct remedy remedy = {
        title,
        "--patch",
        title,
        .patch = diff,
        .is_edit = true,
        .tools = EVERY_TOOL,
        .assumes = assumptions_of(edit),
        .promise = promise,
        .group = line ? arena_printf(arena, "%s:%u", path, line) : NULL,
        .with = remedies_named(proposer->remedies,
                               &(struct string_vec){ partners, .count = line ? 2 : 0 }),
    };
    if (edit->flag)
        vec_push(&remedy.flags, edit->flag);
    vec_push(proposer->remedies, remedy);
    return NULL;
}

// Nests that take turns gain most when all are swapped, so the hottest is tried with the others.
static struct error *propose_swap(struct proposer *proposer, const char *path, uint32_t line,
                                  double promise, const struct edit *edit)
{
    struct remedy_vec *remedies = proposer->remedies;
    size_t position = remedies->count;
    TRY(propose(proposer, path, line, promise, edit));
    if (remedies->count == position)
        return NULL;
    if (proposer->first_swap == NO_SWAP) {
        proposer->first_swap = position;
    } else {
        remedies->items[proposer->first_swap].with |= remedy_bit(remedies, vec_last(remedies));
        remedies->items[proposer->first_swap].promise += promise;
    }
    return NULL;
}

static int by_share(const void *left, const void *right)
{
    const struct hot_line *a = left;
    const struct hot_line *b = right;
    return COMPARE(b->share, a->share);
}

static void add_share(struct hot_line_vec *lines, struct hot_line added)
{
    vec_foreach (known, lines) {
        if (known->path == added.path && known->line == added.line) {
            known->share += added.share;
            return;
        }
    }
    vec_push(lines, added);
}

// Gives the run's whole time, in the units of its costs.
static double find_hot_lines(const struct run *run, struct hot_line_vec *lines)
{
    uint32_t metric = run_find_metric(run, "time");
    double total = 0;
    run_foreach (cost, &run->totals) {
        const struct run_frame *frame =
            run_stack_frame(run, run->contexts.items[cost->context].stack);
        const struct run_loop *loop = &run->loops.items[frame->loop];
        if (cost->metric != metric)
            continue;
        total += (double)cost->amount;
        if (loop->file)
            add_share(lines, (struct hot_line){ run->files.items[loop->file].path, loop->line,
                                                (double)cost->amount });
    }
    vec_foreach (line, lines)
        line->share /= total;
    vec_sort(lines, by_share);
    return total;
}

static bool is_source(const struct project *project, const char *path)
{
    vec_foreach (step, &project->build.steps) {
        if (path && strset_find(&step->read, path) != HASH_ABSENT)
            return true;
    }
    return false;
}

static void note_if_outside(const struct project *project, const char *path)
{
    struct scratch *scratch = project->scratch;
    vec_foreach (step, &project->build.steps) {
        if (words_contain(&step->sources, path) && !path_is_within(path, scratch->root))
            strset_printf(&scratch->notes, "payoff edits only sources within the current folder. "
                                           "To have hot loops edited, run it from above them.");
    }
}

static struct error *edit_loop(struct proposer *proposer, const struct hot_line *hot)
{
    AUTO_FREE char *path = realpath(hot->path, NULL);
    AUTO(source_deinit) struct source source = { 0 };
    note_if_outside(proposer->project, path);
    if (!is_source(proposer->project, path) || !source_read(path, &source))
        return NULL;
    struct source_loop inner;
    struct source_loop outer;
    struct edit edit;
    source_find_nest(&source, hot->line, &inner, &outer);
    uint32_t line = source_at(&source, inner.whole.first)->line;
    if (edit_swap(&source, &outer, &inner, &edit))
        return propose_swap(proposer, path, line, SWAPPING_PROMISE * hot->share, &edit);
    if (edit_simd(&source, &inner, &edit))
        TRY(propose(proposer, path, line, SIMD_PROMISE * hot->share, &edit));
    if (hot->share >= LEAST_SHARE_TO_UNROLL && edit_unroll(&source, &inner, &edit))
        TRY(propose(proposer, path, line, UNROLLING_PROMISE * hot->share, &edit));
    return NULL;
}

static void shared_data_deinit(struct shared_data *data)
{
    vec_deinit(&data->fields);
    vec_deinit(&data->variables);
}

static void describe_data(const struct proposer *proposer, const struct contention *contention,
                          struct shared_data *data)
{
    const struct run *run = proposer->run;
    vec_foreach (sharer, &contention->sharers) {
        const struct run_datum *datum = sharer_datum(run, sharer);
        const struct run_object *object = &run->objects.items[datum->object];
        const char *type = run->types.items[datum->type].name;
        if (datum->field && type) {
            data->type = data->type ?: strrchr(type, ' ') ? strrchr(type, ' ') + 1 : type;
            words_add(&data->fields,
                      arena_strndup(proposer->arena, datum->field, strcspn(datum->field, ".[")));
        }
        if (object->variable && !text_equal(object->kind, RUN_OBJECT_HEAP))
            words_add(&data->variables, object->variable);
        data->is_on_heap |= !text_equal(object->kind, RUN_OBJECT_GLOBAL) &&
                            !text_equal(object->kind, RUN_OBJECT_STACK);
        data->element_size = data->element_size ?: datum->width;
    }
}

// The declaration may be in any file that the build read.
static struct error *edit_data(struct proposer *proposer, const struct contention *contention,
                               double share)
{
    AUTO(shared_data_deinit) struct shared_data data = { 0 };
    AUTO(strset_deinit) struct strset paths = { 0 };
    describe_data(proposer, contention, &data);
    vec_foreach (step, &proposer->project->build.steps) {
        vec_foreach (path, &step->read.strings)
            strset_add(&paths, *path, NULL);
    }
    vec_foreach (path, &paths.strings) {
        AUTO(source_deinit) struct source source = { 0 };
        struct edit edit;
        if (source_read(*path, &source) && edit_separate(&source, &data, &edit))
            return propose(proposer, *path, 0, SEPARATING_PROMISE * share, &edit);
    }
    return NULL;
}

struct error *edits_propose(const struct project *project, const struct run *run,
                            struct remedy_vec *remedies)
{
    AUTO(proposer_deinit)
    struct proposer proposer = { project, run, &project->scratch->arena, remedies,
                                 .first_swap = NO_SWAP };
    AUTO_VEC struct hot_line_vec lines = { 0 };
    AUTO(sharing_deinit) struct sharing sharing = { 0 };
    if (!project->build.steps.count || !find_on_path("patch", proposer.arena))
        return NULL;
    double seconds = find_hot_lines(run, &lines) / (double)NS_PER_S;
    succeeded(sharing_find(run, &sharing));
    vec_foreach (contention, &sharing) {
        if (contention->is_false && contention->time >= LEAST_SHARE * seconds)
            TRY(edit_data(&proposer, contention, contention->time / seconds));
    }
    vec_foreach (line, &lines) {
        if (line->share >= LEAST_SHARE)
            TRY(edit_loop(&proposer, line));
    }
    return NULL;
}

struct error *edits_save(const struct project *project, const struct winners *winners,
                         const char *run_path, struct remedy_vec *remedies)
{
    remedy_set set = (winners->best ? winners->best->remedies : 0) |
                     (winners->portable ? winners->portable->remedies : 0);
    size_t stem = strlen(run_path) - (text_ends_with(run_path, ".payoff") ? strlen(".payoff") : 0);
    unsigned number = 0;
    remedy_foreach (remedy, remedies, set) {
        if (!remedy->is_edit)
            continue;
        const char *path;
        do {
            path = arena_printf(&project->scratch->arena, "%.*s.edit%u.diff", (int)stem, run_path,
                                ++number);
        } while (entry_exists(path));
        TRY(stream_copy(remedy->patch, path));
        remedy->patch_name = path;
    }
    return NULL;
}
