#include "binary/remedy.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/debug_file.h"
#include "binary/layout.h"
#include "binary/package.h"

void shortfall_deinit(struct shortfall *shortfall)
{
    error_destroy(shortfall->rejected_file);
    error_destroy(shortfall->unreadable);
    error_destroy(shortfall->shared_file);
    vec_deinit(&shortfall->missing_dwos);
}

static void PRINTF_LIKE(2) say(struct strbuf *text, const char *format, ...)
{
    AUTO_FREE char *sentence = FORMATTED(format);
    strbuf_join(text, " ", sentence);
}

static void advise_package(struct strbuf *text, const char *path)
{
    AUTO_FREE char *package = package_owning(DPKG_INFO_FOLDER, path);
    if (!package) {
        say(text, "Install the debug package for %s, or set DEBUGINFOD_URLS.", path);
        return;
    }
    AUTO_FREE char *debug_package = package_of_debug_files(package);
    bool is_automatic = text_ends_with(debug_package, "-dbgsym");
    say(text, "Install %s%s and record again.", debug_package,
        is_automatic ? " from your distribution's debug archive" : "");
}

static void advise_on_dwarf(struct strbuf *text, const struct shortfall *shortfall,
                            const struct image *image)
{
    const char *path = image_path(image);
    say(text, "%s has no source lines%s.", path_base(path),
        shortfall->lacks_symbols ? ", and names only for the functions that it exports" : "");
    if (shortfall->rejected_file)
        say(text, "A debug file was passed over: %s.", shortfall->rejected_file->message);
    if (is_system_path(path))
        advise_package(text, path);
    else if (image_section(image, ".gnu_debuglink"))
        say(text, "Put its debug file beside it, or in a folder in " DEBUG_PATH_VARIABLE ".");
    else
        say(text, "Build it with -g%s.", shortfall->lacks_symbols ? " and do not strip it" : "");
}

// Rust's standard library, for one, brings its DWARF into a program that has none of its own.
static bool is_mostly_undescribed(const struct shortfall *shortfall, const struct image *image)
{
    return !shortfall->lacks_dwarf && !shortfall->unreadable &&
           shortfall->places_missed > shortfall->places_found && !is_system_path(image_path(image));
}

char *shortfall_remedy(const struct shortfall *shortfall, const struct image *image)
{
    const char *name = path_base(image_path(image));
    struct strbuf text = { 0 };
    if (image_has_shrunk(image))
        say(&text, "%s was overwritten while it was being read. Record again.", name);
    // An image with no file, such as the vDSO, is not the user's to rebuild.
    if (shortfall->lacks_dwarf && !shortfall->has_go_table && name[0] != '[')
        advise_on_dwarf(&text, shortfall, image);
    if (is_mostly_undescribed(shortfall, image)) {
        say(&text,
            "Most of the code seen in %s has no source lines. Build all of it with -g "
            "(for Cargo, set debug = true).",
            name);
    }
    if (shortfall->unreadable) {
        say(&text, "The debug information of %s cannot be read: %s. Rebuild or reinstall it.", name,
            shortfall->unreadable->message);
    }
    if (shortfall->shared_file) {
        say(&text, "Some inlined functions of %s have no names without its dwz file: %s.", name,
            shortfall->shared_file->message);
    }
    size_t dwo_count = shortfall->missing_dwos.count;
    if (dwo_count) {
        say(&text, "Inlined functions of %s are not shown, because %s is missing or out of date",
            name, shortfall->missing_dwos.items[0]);
        if (dwo_count > 1)
            strbuf_printf(&text, " (and %zu more)", dwo_count - 1);
        strbuf_puts(&text, ". Restore it, or build without -gsplit-dwarf.");
    }
    return text.count ? strbuf_take(&text) : NULL;
}
