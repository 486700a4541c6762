// What the importer of each format is given, and what it must provide. To add a format, write
// its two functions and give it a row in import.c.
#pragma once

#include "import/import.h"
#include "import/input.h"

struct import_job {
    const struct import_options *options;
    const char *name;   // of the input, for messages
    const char *folder; // if the input was one, whose file `data` this is; else NULL
    struct cursor bytes;
    int64_t modified; // in seconds since 1970
    struct run_writer *writer;
};

// A recording of which nothing is known but the tool that made it.
struct run_recording import_recording(const struct import_job *job, const char *collector);

// Notes that the rest of the file is left out because of `damage`, and destroys that.
void import_note_damage(const struct import_job *job, struct error *damage);

bool is_perf_data(struct cursor bytes);
MUST_CHECK struct error *import_perf_data(const struct import_job *job);

bool is_valgrind_profile(struct cursor bytes);
MUST_CHECK struct error *import_valgrind_profile(const struct import_job *job);

bool is_gmon(struct cursor bytes);
MUST_CHECK struct error *import_gmon(const struct import_job *job);

bool is_sqlite_file(struct cursor bytes);
MUST_CHECK struct error *import_run_file(const struct import_job *job);
