// Whole files and their paths.
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

// Appends the contents of a regular file, or of one under /proc or /sys. Fails past `limit` bytes,
// and on a pipe or a device, where reading could block or take another reader's input.
MUST_CHECK struct error *file_read(const char *path, size_t limit, struct strbuf *contents);

// Makes the file hold these bytes alone. Only its owner may read it, unless $PAYOFF_FILE_MODE says
// otherwise.
MUST_CHECK struct error *file_write(const char *path, const char *bytes, size_t size);

// The same for an empty file that is open, which this closes. `path` is for messages.
MUST_CHECK struct error *file_fill(int fd, const char *path, const void *bytes, size_t size);

// Reads the integer that a file such as a sysctl begins with.
bool file_read_integer(const char *path, long *value);

// What follows the last slash.
const char *path_base(const char *path);

// What precedes the last slash, or ".". The caller frees it.
char *path_folder(const char *path);

// `path`, taken from `folder` (which may be NULL) if it is relative, with "." and ".." worked out
// by their spelling alone. The caller frees it.
char *path_resolve(const char *folder, const char *path);
