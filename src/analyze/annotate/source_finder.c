#include "analyze/annotate/source_finder.h"

#include "analyze/overview.h"
#include "base/file.h"
#include "base/text.h"
#include "run/source_trust.h"

void source_finder_deinit(struct source_finder *finder)
{
    vec_foreach (entry, &finder->files)
        source_text_deinit(&entry->value.text);
    found_source_map_deinit(&finder->files);
}

static void check_stored(struct source_finder *finder, uint32_t module, const struct run_file *file)
{
    int64_t modified = source_modified(file->path);
    if (modified != file->modified && is_newer_than_module(finder->run, modified, module)) {
        strset_printf(finder->notes,
                      "%s is now newer than %s. Its lines are shown as they were during the run.",
                      file->path, run_module_name(finder->run, module));
    }
}

static void note_unproven(struct source_finder *finder, const struct run_file *file,
                          const char *path)
{
    AUTO_FREE char *folder = path_folder(file->path);
    if (source_map_folder(finder->source_map, file->path)) {
        strset_printf(
            finder->notes,
            "%s is not shown: it is hidden, or lies outside the folder that --source-map names.",
            path);
    } else {
        strset_printf(finder->notes,
                      "%s is not shown: %s. If you trust the run, add --source-map %s=%s.", path,
                      file->digest ? "it is not as it was during the run"
                                   : "nothing proves that it is the file that was recorded",
                      folder, folder);
    }
}

static void read_from_disk(struct source_finder *finder, uint32_t module,
                           const struct run_file *file, struct source_text *text)
{
    AUTO_FREE char *path = source_map_apply(finder->source_map, file->path);
    if (path[0] != '/' && !source_map_folder(finder->source_map, file->path))
        return; // it is relative to some folder on the machine that built it
    bool is_pointed_at = source_is_pointed_at(finder->source_map, file->path);
    AUTO_PTR(error_destroy) struct error *error = NULL;
    if (is_pointed_at || file->digest)
        error = source_text_read(path, text);
    else if (access(path, F_OK) < 0)
        error = error_errno("cannot read %s", path);

    if (error) {
        if (file->is_user)
            strset_printf(finder->notes, "Source is missing: %s.%s", error->message,
                          error->errnum ? " If the tree has moved, add --source-map OLD=NEW." : "");
    } else if (!is_pointed_at && !(file->digest && text_equal(file->digest, text->digest))) {
        text->lines.count = 0;
        if (file->is_user)
            note_unproven(finder, file, path);
    } else if (is_newer_than_module(finder->run, source_modified(path), module)) {
        strset_printf(finder->notes, "%s is newer than %s, so its lines may not match.", path,
                      run_module_name(finder->run, module));
    }
}

const char *source_finder_line(struct source_finder *finder, uint32_t module, uint32_t file,
                               uint32_t line)
{
    if (!file || !line)
        return NULL;
    const struct run_file *row = &finder->run->files.items[file];
    struct found_source *found = found_source_map_get(&finder->files, file, NULL);
    const char *stored = run_source_line(finder->run, file, line);
    if (stored) {
        if (!found->was_checked)
            check_stored(finder, module, row);
        found->was_checked = true;
        return stored;
    }
    if (!found->was_tried)
        read_from_disk(finder, module, row, &found->text);
    found->was_tried = true;
    return line <= found->text.lines.count ? found->text.lines.items[line - 1] : NULL;
}
