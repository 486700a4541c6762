// Lines are matched from anchors: the first line of a function that both runs have, and a line
// whose text occurs just once in each run's copy of the file. Any other line keeps its distance
// from the anchor above it, so a line that was edited in place still meets its successor.
#include "analyze/diff/align.h"

#include "base/file.h"
#include "base/text.h"

#define AMBIGUOUS UINT32_MAX
#define MOST_DETAILS 3

// Finds the one row that has a name.
struct directory {
    struct strset names;
    struct u32_vec ids;
};

struct anchor {
    uint32_t file;
    uint32_t line;
    uint32_t new_line;
};

struct alignment {
    struct run *before;
    const struct run *after;
    uint32_t *new_files; // by file of `before`; 0 if `after` lacks it
    VEC(struct anchor) anchors;
    struct id_map taken; // the lines of `after` that anchors lead to
};

static void directory_deinit(struct directory *directory)
{
    strset_deinit(&directory->names);
    vec_deinit(&directory->ids);
}

static void directory_add(struct directory *directory, const char *name, uint32_t id)
{
    uint32_t number = strset_add(&directory->names, name, NULL);
    if (number == directory->ids.count)
        vec_push(&directory->ids, id);
    else if (directory->ids.items[number] != id)
        directory->ids.items[number] = AMBIGUOUS;
}

// 0 if no row has the name, or several have.
static uint32_t directory_find(const struct directory *directory, const char *name)
{
    uint32_t number = strset_find(&directory->names, name);
    uint32_t id = number == HASH_ABSENT ? 0 : directory->ids.items[number];
    return id == AMBIGUOUS ? 0 : id;
}

static void list_files(const struct run *run, struct directory *files)
{
    run_foreach (file, &run->files) {
        uint32_t first = directory_find(files, file->path) ?: run_id(&run->files, file);
        directory_add(files, file->path, first);
        directory_add(files, path_base(file->path), first);
    }
}

static void match_files(struct alignment *alignment)
{
    AUTO(directory_deinit) struct directory old = { 0 };
    AUTO(directory_deinit) struct directory new = { 0 };
    list_files(alignment->before, &old);
    list_files(alignment->after, &new);
    run_foreach (file, &alignment->before->files) {
        const char *name = path_base(file->path);
        alignment->new_files[run_id(&alignment->before->files, file)] =
            directory_find(&new, file->path)
                ?: directory_find(&old, name) ? directory_find(&new, name)
                                              : 0;
    }
}

static uint64_t pair(uint32_t file, uint32_t line)
{
    return (uint64_t)file << 32 | line;
}

static void add_anchor(struct alignment *alignment, uint32_t file, uint32_t line, uint32_t new_line)
{
    vec_push(&alignment->anchors, (struct anchor){ file, line, new_line });
    id_map_position(&alignment->taken, pair(alignment->new_files[file], new_line));
}

static void list_functions(const struct run *run, struct directory *functions)
{
    run_foreach (function, &run->functions) {
        const struct run_function *first =
            &run->functions.items[directory_find(functions, function->name)];
        bool is_clone = first->file == function->file && first->line == function->line;
        if (function->file && function->line && !is_clone)
            directory_add(functions, function->name, run_id(&run->functions, function));
    }
}

// A file that was renamed is found through its functions.
static void anchor_functions(struct alignment *alignment)
{
    AUTO(directory_deinit) struct directory old = { 0 };
    AUTO(directory_deinit) struct directory new = { 0 };
    list_functions(alignment->before, &old);
    list_functions(alignment->after, &new);
    vec_foreach (name, &old.names.strings) {
        const struct run_function *was =
            &alignment->before->functions.items[directory_find(&old, *name)];
        const struct run_function *is =
            &alignment->after->functions.items[directory_find(&new, *name)];
        if (!was->file || !is->file)
            continue;
        if (!alignment->new_files[was->file])
            alignment->new_files[was->file] = is->file;
        if (alignment->new_files[was->file] == is->file)
            add_anchor(alignment, was->file, was->line, is->line);
    }
}

// A line's file in `after`, and its text. The caller frees it.
static char *line_name(uint32_t file, const struct run_source *source)
{
    return xasprintf("%u %s", file, source->text + strspn(source->text, " \t"));
}

static void list_lines(const struct run *run, const uint32_t *new_files, struct directory *lines)
{
    run_foreach (source, &run->sources) {
        AUTO_FREE char *name =
            line_name(new_files ? new_files[source->file] : source->file, source);
        directory_add(lines, name, source->line);
    }
}

static void anchor_lines(struct alignment *alignment)
{
    AUTO(directory_deinit) struct directory old = { 0 };
    AUTO(directory_deinit) struct directory new = { 0 };
    list_lines(alignment->before, alignment->new_files, &old);
    list_lines(alignment->after, NULL, &new);
    run_foreach (source, &alignment->before->sources) {
        AUTO_FREE char *name = line_name(alignment->new_files[source->file], source);
        if (directory_find(&old, name) && directory_find(&new, name))
            add_anchor(alignment, source->file, source->line, directory_find(&new, name));
    }
}

static int by_place(const void *left, const void *right)
{
    const struct anchor *a = left;
    const struct anchor *b = right;
    return COMPARE(pair(a->file, a->line), pair(b->file, b->line));
}

// The last anchor at or above a line of its file, or NULL.
static const struct anchor *anchor_above(const struct alignment *alignment, uint32_t file,
                                         uint32_t line)
{
    size_t low = 0;
    size_t high = alignment->anchors.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (by_place(&alignment->anchors.items[middle], &(struct anchor){ file, line, 0 }) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct anchor *anchor = low ? &alignment->anchors.items[low - 1] : NULL;
    return anchor && anchor->file == file ? anchor : NULL;
}

static uint32_t move_line(const struct alignment *alignment, uint32_t file, uint32_t line)
{
    const struct anchor *anchor = anchor_above(alignment, file, line);
    if (anchor && anchor->line == line)
        return anchor->new_line;
    uint32_t moved = anchor ? anchor->new_line + (line - anchor->line) : line;
    return id_map_find(&alignment->taken, pair(alignment->new_files[file], moved)) ? 0 : moved;
}

// A function's name with its first `details` of these: signature, file, line. The caller frees it.
static char *describe(const struct run *run, const struct run_function *function, int details)
{
    const char *path = run->files.items[function->file].path ?: function->unit;
    return xasprintf("%s\n%s\n%s\n%u", function->name, details > 0 ? function->signature ?: "" : "",
                     details > 1 && path ? path_base(path) : "", details > 2 ? function->line : 0);
}

static void list_descriptions(const struct run *run, int details, struct directory *functions)
{
    run_foreach (function, &run->functions) {
        AUTO_FREE char *description = describe(run, function, details);
        directory_add(functions, description, function->identity);
    }
}

// A full name depends on which namesakes a run happens to have. So a function takes that of its
// successor: the one that shares the briefest description that fits no other, in either run.
static void match_full_names(struct run *before, const struct run *after)
{
    for (int details = MOST_DETAILS; details >= 0; details--) {
        AUTO(directory_deinit) struct directory old = { 0 };
        AUTO(directory_deinit) struct directory new = { 0 };
        list_descriptions(before, details, &old);
        list_descriptions(after, details, &new);
        run_foreach (function, &before->functions) {
            AUTO_FREE char *description = describe(before, function, details);
            uint32_t successor = directory_find(&new, description);
            if (successor && directory_find(&old, description))
                function->full_name =
                    strset_intern(&before->strings, after->functions.items[successor].full_name);
        }
    }
}

static void rewrite(struct alignment *alignment)
{
    struct run *run = alignment->before;
    run_foreach (frame, &run->frames)
        frame->line = move_line(alignment, frame->file, frame->line);
    run_foreach (call, &run->inlines)
        call->line = move_line(alignment, call->file, call->line);
    run_foreach (function, &run->functions)
        function->line = move_line(alignment, function->file, function->line);
    run_foreach (loop, &run->loops)
        loop->line = move_line(alignment, loop->file, loop->line);
    run_foreach (source, &run->sources)
        source->line = move_line(alignment, source->file, source->line);
    for (size_t id = 1; id < run->files.count; id++) {
        if (alignment->new_files[id])
            run->files.items[id].path =
                alignment->after->files.items[alignment->new_files[id]].path;
    }
    run_index_sources(run);
}

void align_runs(struct run *before, const struct run *after)
{
    struct alignment alignment = {
        .before = before,
        .after = after,
        .new_files = new_array(uint32_t, before->files.count),
    };
    match_files(&alignment);
    anchor_functions(&alignment);
    anchor_lines(&alignment);
    vec_sort(&alignment.anchors, by_place);
    rewrite(&alignment);
    if (before->has_full_names || after->has_full_names)
        match_full_names(before, after);
    free(alignment.new_files);
    vec_deinit(&alignment.anchors);
    id_map_deinit(&alignment.taken);
}
