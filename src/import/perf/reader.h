// Reads a stream of perf.data's records: unpacks those that are compressed, adds perf's own to the
// header, and passes the kernel's to the sorter.
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "import/perf/sorter.h"

// Set the first three, which are borrowed, and zero the rest.
struct perf_reader {
    struct perf_header *header;
    struct sorter *sorter;
    struct progress *progress; // in bytes
    bool ignores_rounds;       // because other streams cover the same time
    bool has_hardware_trace;   // such as Intel PT's, which is not decoded
    uint64_t strays;           // records of no known event, which were left out
};

// The sorter borrows the bytes. An error names the offset of the first record that was not taken.
MUST_CHECK struct error *perf_reader_read(struct perf_reader *reader, struct cursor records);
