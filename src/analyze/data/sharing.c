#include "analyze/data/sharing.h"

#include "analyze/data/busy_lines.h"
#include "analyze/place.h"
#include "base/text.h"

#define LEAST_TURNS 6
#define MOST_FIELDS 4

// A few samples may be of something that is done once, such as the final sum.
#define LEAST_SAMPLES 3

// The samples of one line at each of its bytes.
struct line_use {
    int64_t uses[LINE_BYTES];
    int64_t writes[LINE_BYTES];
};

MAP_TYPE(line_use_map, uint32_t, struct line_use); // by thread

enum sharing_kind {
    SHARING_KIND_NONE,
    SHARING_KIND_FALSE,
    SHARING_KIND_TRUE,
    SHARING_KIND_COUNT,
};

static uint32_t thread_of(const struct run *run, const struct sharer *sharer)
{
    return run->contexts.items[sharer->context].thread;
}

static uint32_t end_of(const struct run *run, const struct sharer *sharer)
{
    uint32_t width = sharer_datum(run, sharer)->width;
    return sharer->start + MIN(MAX(width, 1), LINE_BYTES - sharer->start);
}

static void add_use(struct line_use *use, const struct run *run, const struct sharer *sharer)
{
    for (uint32_t i = sharer->start; i < end_of(run, sharer); i++) {
        use->uses[i] += sharer->samples;
        use->writes[i] += sharer_datum(run, sharer)->is_written ? sharer->samples : 0;
    }
}

// A write clashes with any use by another thread, and a read with another thread's write.
static enum sharing_kind sharing_kind_of(const struct run *run, const struct sharer *sharer,
                                         const struct line_use *all, const struct line_use *own)
{
    bool is_written = sharer_datum(run, sharer)->is_written;
    int64_t same = 0;
    int64_t apart = 0;
    for (uint32_t i = 0; i < LINE_BYTES; i++) {
        int64_t others = is_written ? all->uses[i] - own->uses[i] : all->writes[i] - own->writes[i];
        int64_t *most = i >= sharer->start && i < end_of(run, sharer) ? &same : &apart;
        *most = MAX(*most, others);
    }
    if (same >= LEAST_SAMPLES && 10 * same >= apart)
        return SHARING_KIND_TRUE;
    return apart >= LEAST_SAMPLES ? SHARING_KIND_FALSE : SHARING_KIND_NONE;
}

static int compare_sharers(const void *left, const void *right)
{
    const struct sharer *a = left, *b = right;
    return COMPARE(b->time, a->time) ?: COMPARE(a->context, b->context) ?: COMPARE(a->start, b->start);
}

static int compare_contentions(const void *left, const void *right)
{
    const struct contention *a = left, *b = right;
    return COMPARE(b->time, a->time) ?: COMPARE(a->address, b->address);
}

static struct contention judge_line(const struct run *run, const struct busy_line_map_entry *line)
{
    AUTO(line_use_map_deinit) struct line_use_map threads = { 0 };
    struct line_use all = { 0 };
    vec_foreach (entry, &line->value.sharers) {
        add_use(&all, run, &entry->value);
        add_use(line_use_map_get(&threads, thread_of(run, &entry->value), NULL), run,
                &entry->value);
    }
    struct contention found = { .process = (uint32_t)line->key.process,
                                .address = line->key.address,
                                .lines = 1 };
    double times[SHARING_KIND_COUNT] = { 0 };
    vec_foreach (entry, &line->value.sharers) {
        const struct sharer *sharer = &entry->value;
        enum sharing_kind sharing_kind =
            sharing_kind_of(run, sharer, &all, line_use_map_find(&threads, thread_of(run, sharer)));
        times[sharing_kind] += sharer->time;
        if (sharing_kind != SHARING_KIND_NONE)
            vec_push(&found.sharers, *sharer);
    }
    vec_sort(&found.sharers, compare_sharers);
    found.is_false = times[SHARING_KIND_FALSE] > times[SHARING_KIND_TRUE];
    found.time = times[SHARING_KIND_FALSE] + times[SHARING_KIND_TRUE];
    found.object = found.sharers.count ? sharer_datum(run, found.sharers.items)->object : 0;
    return found;
}

// Takes over `line`, which is no costlier than any before it.
static void merge(struct sharing *sharing, struct contention line)
{
    vec_foreach (known, sharing) {
        if (!line.object || known->object != line.object || known->is_false != line.is_false ||
            known->process != line.process)
            continue;
        known->lines++;
        known->time += line.time;
        vec_foreach (sharer, &line.sharers)
            vec_push(&known->sharers, *sharer);
        vec_deinit(&line.sharers);
        return;
    }
    vec_push(sharing, line);
}

struct error *sharing_find(const struct run *run, struct sharing *sharing)
{
    AUTO(busy_lines_deinit) struct busy_line_map lines = { 0 };
    TRY(busy_lines_find(run, &lines));
    AUTO_VEC struct sharing each = { 0 };
    vec_foreach (line, &lines) {
        if (line->value.turns < LEAST_TURNS)
            continue;
        struct contention judged = judge_line(run, line);
        if (judged.sharers.count)
            vec_push(&each, judged);
    }
    vec_sort(&each, compare_contentions);
    vec_foreach (line, &each)
        merge(sharing, *line);
    vec_sort(sharing, compare_contentions);
    vec_foreach (contention, sharing)
        vec_sort(&contention->sharers, compare_sharers);
    return NULL;
}

void sharing_deinit(struct sharing *sharing)
{
    vec_foreach (contention, sharing)
        vec_deinit(&contention->sharers);
    vec_deinit(sharing);
}

static bool is_first_sight(struct id_map *seen, uint64_t key)
{
    bool is_new;
    id_map_get(seen, key, &is_new);
    return is_new;
}

void contention_fields(const struct run *run, const struct contention *contention,
                       struct string_vec *fields)
{
    AUTO(id_map_deinit) struct id_map seen = { 0 };
    vec_foreach (sharer, &contention->sharers) {
        const char *field = sharer_datum(run, sharer)->field;
        if (field && is_first_sight(&seen, (uintptr_t)field))
            vec_push(fields, field);
    }
}

void contention_threads(const struct run *run, const struct contention *contention,
                        struct u32_vec *threads)
{
    AUTO(id_map_deinit) struct id_map seen = { 0 };
    vec_foreach (sharer, &contention->sharers) {
        if (is_first_sight(&seen, thread_of(run, sharer)))
            vec_push(threads, thread_of(run, sharer));
    }
}

// In the language of the code that contends most.
static const char *way_to_align(const struct run *run, const struct contention *contention)
{
    static const char *const fortran[] = { "*.[fF]", "*.[fF][0-9][0-9]", "*.for" };
    uint32_t stack = run->contexts.items[contention->sharers.items->context].stack;
    struct place place = place_of_frame(run, run->stacks.items[stack].frame);
    place_find_user(run, &place);
    const char *path = run->files.items[place.file].path ?: "";
    if (text_ends_with(path, ".rs"))
        return "wrap it in a type that is #[repr(align(64))]";
    if (text_ends_with(path, ".go") || text_matches_any(path, fortran, ARRAY_SIZE(fortran)))
        return "pad it to 64 bytes";
    return "align it to 64 bytes, as with alignas(64)";
}

void contention_suggest(const struct run *run, const struct contention *contention,
                        struct strbuf *text)
{
    if (!contention->is_false) {
        strbuf_puts(text, "Let each thread work on a private copy, and combine the copies once at "
                          "the end, as a reduction does; or update the shared one less often.");
        return;
    }
    AUTO_VEC struct string_vec fields = { 0 };
    contention_fields(run, contention, &fields);
    strbuf_puts(text, "Give each thread's data");
    if (fields.count > 1) {
        strbuf_puts(text, " (");
        text_add_list(text, &fields, MOST_FIELDS);
        strbuf_puts(text, ")");
    }
    strbuf_printf(text,
                  " a cache line of its own: %s, or work on a local copy and store it at the end.",
                  way_to_align(run, contention));
}
