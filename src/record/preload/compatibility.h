// Which programs a library can be preloaded into without harm.
#pragma once

// Why the executable at `path` must do without, in words that follow a colon; or NULL.
const char *preload_objection(const char *path);
