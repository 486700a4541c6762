// Names for kernel addresses, from /proc/kallsyms.
#pragma once

#include "binary/image.h"

#define KALLSYMS_PATH "/proc/kallsyms"

struct kernel_reading;
struct kernel_symbols;

// Its strings live as long as the table.
struct kernel_symbol {
    const char *name;
    const char *module;         // such as "ext4" or "bpf"; NULL in the kernel proper
    struct address_range range; // up to the next symbol: the kernel gives no sizes
};

// Fails, with the remedy, if the kernel hides its addresses from this user.
MUST_CHECK struct error *kernel_symbols_load(const char *path, struct kernel_symbols **result);
void kernel_symbols_destroy(struct kernel_symbols *symbols);
DEFINE_AUTO_PTR(struct kernel_symbols, kernel_symbols_destroy)

// The same in two steps, between which another thread does the work. The kernel takes 50 ms to list
// its symbols. Every reading must be ended, which frees it.
struct kernel_reading *kernel_reading_begin(const char *path);
MUST_CHECK struct error *kernel_reading_end(struct kernel_reading *reading,
                                            struct kernel_symbols **result);

bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                         struct kernel_symbol *result);
