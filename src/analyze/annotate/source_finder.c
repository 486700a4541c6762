#include "analyze/annotate/source_finder.h"

#include "analyze/overview.h"
#include "base/text.h"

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

static void read_from_disk(struct source_finder *finder, uint32_t module,
                           const struct run_file *file, struct source_text *text)
{
    AUTO_FREE char *path = source_map_apply(finder->source_map, file->path);
    if (path[0] != '/' && text_equal(path, file->path))
        return; // it is relative to some folder on the machine that built it
    AUTO_PTR(error_destroy) struct error *error = source_text_read(path, text);
    if (error && file->is_user) {
        strset_printf(finder->notes, "Source is missing: %s.%s", error->message,
                      error->errnum ? " If the tree has moved, add --source-map OLD=NEW." : "");
    } else if (!error && is_newer_than_module(finder->run, source_modified(path), module)) {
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
