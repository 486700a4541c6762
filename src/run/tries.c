#include "run/tries.h"

const char *try_verdict_name(enum try_verdict verdict)
{
    static const char *const names[] = {
        [TRY_FASTER] = "faster",   [TRY_SLOWER] = "slower", [TRY_SAME] = "same",
        [TRY_UNCLEAR] = "unclear", [TRY_FAILED] = "failed",
    };
    return names[verdict];
}

const char *try_output_name(enum try_output output)
{
    static const char *const names[] = {
        [TRY_OUTPUT_SAME] = "same",
        [TRY_OUTPUT_CLOSE] = "close",
        [TRY_OUTPUT_UNKNOWN] = "unknown",
        [TRY_OUTPUT_DIFFERS] = "differs",
    };
    return names[output];
}
