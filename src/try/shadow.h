// A scratch view of the whole file system, in which /home/a/x is PREFIX/home/a/x.
//
// The current folder, here called the root, is copied. Everything else is a stand-in: a symbolic
// link to the original, so that "../data" and "../include" are found as ever. A stand-in is
// replaced by a copy before anything is written to it; try/guard.h sees to that.
//
// Paths are those of the originals, absolute and free of links, unless they are called shadowed.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct shadow {
    const char *prefix;
    const char *root;
    const char *scratch;      // holds all shadows, and is left out of each
    size_t bytes_left;        // that may still be copied; files beyond that are stand-ins
    size_t entries_left;      // likewise, for the contents of folders
    size_t noticed_bytes;     // that shadow_disguise() has copied
    const char *noticed_link; // a stand-in that it had to leave, or NULL
    struct arena arena;
};

// Makes `prefix`, in `scratch`. With no `copy_bytes`, only folders are copied.
MUST_CHECK struct error *shadow_init(struct shadow *shadow, const char *scratch, const char *name,
                                     const char *root, size_t copy_bytes);

// Leaves the files where they are.
void shadow_deinit(struct shadow *shadow);

// The shadowed form of a path, which lasts as long as the shadow.
const char *shadow_path(struct shadow *shadow, const char *path);

// The original of a shadowed path, or NULL if it is none.
const char *shadow_original(const struct shadow *shadow, const char *shadowed);

bool shadow_is_stand_in(const struct shadow *shadow, const char *shadowed);

// Makes real folders of the stand-ins on the way to `path`, itself left out.
MUST_CHECK struct error *shadow_open_way(struct shadow *shadow, const char *path);

// Replaces a stand-in by a copy of the file, or by a folder of stand-ins.
MUST_CHECK struct error *shadow_own(struct shadow *shadow, const char *path);

// shadow_own() for a file that is only read, but by a program that may take a link for something
// else, as xz, tar and `grep -r` do. Past a gigabyte in all, it leaves the stand-in.
MUST_CHECK struct error *shadow_disguise(struct shadow *shadow, const char *path);

// The same for each entry of a folder.
MUST_CHECK struct error *shadow_disguise_entries(struct shadow *shadow, const char *folder);

// Makes a path as its original is, which may be absent.
MUST_CHECK struct error *shadow_restore(struct shadow *shadow, const char *path);

// Puts at `path` a hard link to `file`, which is in scratch too; or nothing, if that is absent.
MUST_CHECK struct error *shadow_install(struct shadow *shadow, const char *path, const char *file);

// `text`, such as an argument, with each path in it that lies within one of `folders` shadowed.
// A path begins the text, or follows an option's letters or one of "=,:@".
const char *shadow_rewrite(struct shadow *shadow, const char *text,
                           const struct string_vec *folders);
