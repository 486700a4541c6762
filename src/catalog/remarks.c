// Stores what the compiler said about the loops of the stored functions.
//
// A record of some other build would mislead. So a function takes its remarks from the newest
// record that is by its own compiler, was written after its source and before its binary, and, if
// it counts the function's instructions, agrees with the code.
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "catalog/internal.h"
#include "catalog/remarks/records.h"
#include "catalog/remarks/search.h"
#include "run/source_map.h"

#define TIME_LIMIT (2 * NS_PER_S)

// A linker's relaxations change a few instructions.
#define SIZE_TOLERANCE 0.03

struct candidate {
    struct catalog_function *function;
    bool is_by_gcc;
    int64_t source_modified;
    const struct record_file *origin; // of its remarks, once it has any
    const struct record_file *misfit; // the last record that was found not to fit
};

struct matcher {
    struct catalog *catalog;
    struct catalog_module *module;
    VEC(struct candidate) candidates;
    struct strset names; // their linkage names, in the same order
    size_t unmatched;
};

static void matcher_deinit(struct matcher *matcher)
{
    vec_deinit(&matcher->candidates);
    strset_deinit(&matcher->names);
}

// gcc records its flags, so it is known when there is nothing to look for.
static void consider_function(struct matcher *matcher, struct catalog_function *function)
{
    const struct function *symbol = function->symbol;
    const struct catalog_file *file = &matcher->catalog->files.items[function->file];
    const char *producer =
        debuginfo_function(matcher->module->debuginfo, symbol->body.start).producer;
    if (!producer || !symbol->linkage_name || !file->path)
        return;
    bool is_by_gcc =
        text_starts_with(producer, "GNU ") && strstr(producer, "-fsave-optimization-record");
    bool is_by_clang = strstr(producer, "clang") && !strstr(producer, "rustc");
    bool is_new = false;
    if (is_by_gcc || is_by_clang)
        strset_add(&matcher->names, symbol->linkage_name, &is_new);
    if (is_new)
        vec_push(&matcher->candidates,
                 (struct candidate){ function, is_by_gcc,
                                     .source_modified = source_modified(file->path) });
}

static size_t common_ending(const char *a, const char *b)
{
    size_t length = 0;
    for (size_t i = strlen(a), j = strlen(b); i && j && a[--i] == b[--j];)
        length++;
    return length;
}

// A record's paths are from the compiler's folder, so they are matched by their ends.
static uint32_t find_file(const struct catalog *catalog, uint32_t own, const char *path)
{
    uint32_t best = 0;
    size_t longest = 0;
    for (uint32_t id = 1; id < catalog->files.count; id++) {
        const char *known = catalog->files.items[id].path;
        size_t length = common_ending(known, path);
        if (length >= longest + (id != own) && text_equal(path_base(known), path_base(path))) {
            best = id;
            longest = length;
        }
    }
    return best;
}

static bool size_agrees(const struct candidate *candidate, const uint32_t *stated)
{
    const struct catalog_function *function = candidate->function;
    double count = 0;
    vec_foreach (insn, &code_loops(function->module->code, function->symbol)->cfg->insns)
        count += insn->mnemonic != ZYDIS_MNEMONIC_NOP && insn->mnemonic != ZYDIS_MNEMONIC_INT3;
    return !stated || (count <= *stated * (1 + SIZE_TOLERANCE) + 1 &&
                       count >= *stated * (1 - SIZE_TOLERANCE) - 1);
}

static bool may_come_from(const struct candidate *candidate, const struct record_file *file)
{
    return !candidate->origin && candidate->misfit != file &&
           file->modified >= candidate->source_modified &&
           candidate->is_by_gcc == text_ends_with(file->path, GCC_RECORD_SUFFIX);
}

static void place_remark(struct matcher *matcher, const struct record_file *file,
                         const struct optimization_record *record, const struct remark *remark)
{
    uint32_t position = strset_find(&matcher->names, remark->function);
    if (position == HASH_ABSENT)
        return;
    struct candidate *candidate = &matcher->candidates.items[position];
    uint32_t source = find_file(matcher->catalog, candidate->function->file, remark->file);
    if (source && may_come_from(candidate, file)) {
        bool fits =
            size_agrees(candidate, id_map_find(&record->sizes, (uintptr_t)remark->function));
        *(fits ? &candidate->origin : &candidate->misfit) = file;
        matcher->unmatched -= fits;
    }
    struct run_remark row = {
        candidate->function->id, source, remark->line, remark->outcome, remark->pass, remark->text,
    };
    if (source && candidate->origin == file)
        run_writer_intern(matcher->catalog->writer, RUN_REMARKS, &row);
}

static void read_record(struct matcher *matcher, const struct record_file *file)
{
    AUTO(optimization_record_deinit) struct optimization_record record = { 0 };
    bool is_by_gcc = text_ends_with(file->path, GCC_RECORD_SUFFIX);
    AUTO_PTR(error_destroy)
    struct error *error = (is_by_gcc ? gcc_record_read : llvm_record_read)(file->path, &record);
    if (error)
        run_writer_note(matcher->catalog->writer,
                        "Some of the compiler's remarks are left out: %s.", error->message);
    vec_foreach (remark, &record.remarks)
        place_remark(matcher, file, &record, remark);
}

static bool is_named_after(const struct record_file *file, const char *source)
{
    const char *name = path_base(source);
    AUTO_FREE char *stem = xstrndup(name, strcspn(name, ".") + 1);
    return strstr(path_base(file->path), stem);
}

enum record_match {
    RECORD_MATCH_NONE,
    RECORD_MATCH_POSSIBLE,
    RECORD_MATCH_NAMED_AFTER_SOURCE
};

static enum record_match record_match_of(const struct matcher *matcher,
                                         const struct record_file *file)
{
    enum record_match record_match = RECORD_MATCH_NONE;
    vec_foreach (candidate, &matcher->candidates) {
        if (!may_come_from(candidate, file))
            continue;
        if (is_named_after(file, matcher->catalog->files.items[candidate->function->file].path))
            return RECORD_MATCH_NAMED_AFTER_SOURCE;
        record_match = RECORD_MATCH_POSSIBLE;
    }
    return record_match;
}

static void find_records(const struct matcher *matcher, struct record_search *search)
{
    AUTO(strset_deinit) struct strset folders = { 0 };
    AUTO_FREE char *home = path_folder(matcher->module->row.path);
    strset_add(&folders, home, NULL);
    if (text_ends_with(home, "/bin") || text_ends_with(home, "/lib")) {
        AUTO_FREE char *build = path_folder(home);
        strset_add(&folders, build, NULL);
    }
    vec_foreach (candidate, &matcher->candidates) {
        const struct catalog_file *file = &matcher->catalog->files.items[candidate->function->file];
        AUTO_FREE char *folder = path_folder(file->path);
        if (file->is_user && folder[0] == '/')
            strset_add(&folders, folder, NULL);
    }
    record_search_run(search, &folders.strings);
}

static void match_records(struct matcher *matcher, uint64_t deadline)
{
    AUTO(record_search_deinit) struct record_search search = { 0 };
    find_records(matcher, &search);
    int64_t linked = source_modified(matcher->module->row.path);
    matcher->unmatched = matcher->candidates.count;
    AUTO_FREE bool *was_read = new_array(bool, search.files.count);
    for (enum record_match least = RECORD_MATCH_NAMED_AFTER_SOURCE; least != RECORD_MATCH_NONE;
         least--) {
        for (size_t i = 0; i < search.files.count && matcher->unmatched && clock_now() < deadline;
             i++) {
            const struct record_file *file = &search.files.items[i];
            if (!was_read[i] && file->modified <= linked &&
                record_match_of(matcher, file) >= least) {
                read_record(matcher, file);
                was_read[i] = true;
            }
        }
    }
}

void catalog_store_remarks(struct catalog *catalog, struct catalog_module *module)
{
    AUTO(matcher_deinit) struct matcher matcher = { catalog, .module = module };
    for (size_t id = 1; !module->is_runtime && id < catalog->functions.count; id++) {
        struct catalog_function *function = catalog->functions.items[id];
        if (function->module != module || !function->is_stored)
            continue;
        const struct x86_loops *loops = code_loops(module->code, function->symbol);
        if (loops && loops->loops.count)
            consider_function(&matcher, function);
    }
    if (matcher.candidates.count)
        match_records(&matcher, clock_now() + TIME_LIMIT);
}
