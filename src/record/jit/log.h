// What a process has written so far about its generated code, followed as the files grow.
// For the recorder's thread.
#pragma once

#include "catalog/maps/jit_site.h"
#include "record/jit/formats.h"
#include "run/writer.h"

struct jit_file {
    struct jit_reading reading;
    ino_t inode;
    off_t offset;         // of the first byte that is yet to be read
    const char *distrust; // why it was last left unread, or NULL
};

// Set `site`, and zero the rest.
struct jit_log {
    struct jit_site *site;
    struct jit_file map;
    struct jit_file dump;
    uint64_t read_time;
    bool is_complete; // nothing more will be read
};

void jit_log_deinit(struct jit_log *log);

// Reads what is new. The reading after the process has ended, or with `is_last`, completes the
// log; then `writer` gets a note on anything that was wrong with the files.
void jit_log_read(struct jit_log *log, bool is_last, struct run_writer *writer);

// Whether a jitdump file may yet tell of code that was made before `time`. Runtimes buffer it.
bool jit_log_lags(const struct jit_log *log, uint64_t time);

struct jit_match jit_log_find(const struct jit_log *log, uint64_t address, uint64_t time);
