// The words in which `payoff try` gives its results, in reports and in the run file.
#pragma once

enum try_verdict {
    TRY_FASTER,
    TRY_SLOWER,
    TRY_SAME,
    TRY_UNCLEAR,
    TRY_FAILED,
};

// From the best to the worst.
enum try_output {
    TRY_OUTPUT_SAME,
    TRY_OUTPUT_CLOSE,
    TRY_OUTPUT_UNKNOWN,
    TRY_OUTPUT_DIFFERS,
};

const char *try_verdict_name(enum try_verdict verdict);
const char *try_output_name(enum try_output output);

// Between the assumptions in a row of the run file.
#define TRY_ASSUMPTION_SEPARATOR "; "

// The cause of the finding for a change of flags that did away with no other.
#define TRY_BUILD_CAUSE "build"
