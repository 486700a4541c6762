// Operations on files and folders that the scratch copies are made of.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

// Whether `path` is `folder` or lies in it, by their spelling.
bool path_is_within(const char *path, const char *folder);

// `path` from `folder` if it lies in that, or else all of it.
const char *path_from(const char *path, const char *folder);

// With links resolved in all but the last part, which need not exist. NULL if its folder does not.
// The caller frees it.
char *path_locate(const char *path);

// What a link holds, or NULL if it is none. The caller frees it.
char *link_target(const char *path);

// Whether anything has this name, even a link that leads nowhere.
bool entry_exists(const char *path);

// Appends the names in a folder, in order, without "." and "..".
void folder_list(const char *folder, struct arena *arena, struct string_vec *names);

// Keeps the mode and the times. `to` must not exist.
MUST_CHECK struct error *file_copy(const char *from, const char *to);

// Copies the bytes alone, which may come from a pipe.
MUST_CHECK struct error *stream_copy(const char *from, const char *to);

// file_copy() for a folder, with its files and folders.
MUST_CHECK struct error *tree_copy(const char *from, const char *to);

// Removes a file, or a folder with all that is in it, and follows no link.
void tree_remove(const char *path);

// Whether both are missing, or hold the same bytes.
bool files_equal(const char *a, const char *b);

// The end of a log, or NULL if it is empty.
const char *log_tail(const char *path, struct arena *arena);

// A file's bytes, mapped. An empty or missing file has none.
struct mapped_file {
    const char *bytes;
    size_t size;
};

struct mapped_file mapped_file_open(const char *path);
void mapped_file_close(struct mapped_file *file);
