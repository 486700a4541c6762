// The makers' own names for events, from libpfm4. Its headers clash with the kernel's, so it is
// kept to one file.
#pragma once

#include "base/error.h"

struct vendor_code {
    uint32_t type;
    uint64_t config;
    uint64_t config1;
    uint64_t config2;
};

// The error's `errnum` is ENOENT if the name is not known at all on this processor.
MUST_CHECK struct error *vendor_name_encode(const char *name, struct vendor_code *code);
