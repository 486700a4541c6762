// A small perf.data in each of its forms, whose right reading can be worked out by hand.
//
// `cycles` leads a group with `instructions`, and its samples hold both counts. Process 7, `prog`,
// maps /absent/lib.so at time 10, which is written after the sample at time 20 that needs it.
// The three samples, at 20, 30 and 40 microseconds, bring the counts to 600 and 900; the second
// finds no new instructions. Five records were lost.
#pragma once

#include "base/strbuf.h"

enum perf_form {
    PERF_FORM_FILE,
    PERF_FORM_PIPE,
    PERF_FORM_COMPRESSED,  // a file; records straddle the compressed ones
    PERF_FORM_COMPRESSED2, // a pipe, likewise
    PERF_FORM_COUNT,
};

// The caller releases it.
struct strbuf perf_file_make(enum perf_form form);
