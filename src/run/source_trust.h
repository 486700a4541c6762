// Decides which files may be read as sources. A run file, a profile or a binary may come from
// anyone and name any path, and what is read may end up in a page that is sent back.
#pragma once

#include "base/strbuf.h"

// Whose word it is that a path is a source.
enum source_claim {
    CLAIMED_BY_PROGRAM, // that the user runs, and that could read the file itself
    CLAIMED_BY_BINARY,  // that the user named, or that someone else is running
    CLAIMED_BY_PROFILE,
};

// Whether to read the source of a new run. `built_path` is from before the rules of `source_map`.
bool source_is_trusted(enum source_claim claim, const struct string_vec *source_map,
                       const char *built_path);

// Whether a rule maps the path, and it then stays within the rule's folder and out of hidden ones.
bool source_is_pointed_at(const struct string_vec *source_map, const char *built_path);

// Whether it ends as the files of some programming language do.
bool has_source_name(const char *path);

// SHA-256 in hexadecimal: only someone who had the contents can give it. The caller frees it.
char *source_digest(const struct strbuf *contents);
