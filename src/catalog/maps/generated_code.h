// Unwind rules for the code that one process has generated: the runtime's own, and those that come
// of reading the code in the process's memory. Such code can be replaced at any time, so rules are
// kept only for a moment.
#pragma once

#include <sys/types.h>

#include "base/map.h"
#include "catalog/maps/jit_rules.h"
#include "catalog/maps/jit_site.h"

struct generated_rule {
    struct jit_rule given;
    struct x86_caller scanned; // its `ip` is not known if no return is near
};

MAP_TYPE(generated_rule_map, uint64_t, struct generated_rule);

// Set `pid`, and zero the rest.
struct generated_code {
    pid_t pid;
    struct jit_rules given;
    uint64_t expiry_time;
    struct generated_rule_map rules;
    uint64_t window_start; // of the bytes that were read last
    size_t window_size;
    uint8_t window[256];
};

void generated_code_deinit(struct generated_code *code);

struct x86_code_reader generated_code_reader(struct generated_code *code);

// Valid until the next call. `site` may be NULL.
const struct generated_rule *generated_code_rule(struct generated_code *code,
                                                 const struct jit_site *site, uint64_t ip,
                                                 bool is_return);
