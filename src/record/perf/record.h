// Parses the records that perf events write, in whatever layout an event's attributes ask for.
// The bytes are not trusted, so they may as well come from a file.
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "catalog/maps/code_files.h"
#include "record/event.h"
#include "x86/regs.h"

struct perf_sample {
    uint64_t ip;
    uint64_t period;
    uint64_t data_address;
    uint64_t weight; // where it has several parts, the first: the latency
    uint64_t data_source;
    struct cursor counts;     // of the event or its group: see perf_sample_next_count()
    struct cursor call_chain; // 8 bytes an entry, with the kernel's PERF_CONTEXT_ markers
    struct cursor calls; // the processor's own call stack: struct perf_branch_entry, last first

    uint64_t regs_abi; // PERF_SAMPLE_REGS_ABI_NONE if there are no user registers
    struct x86_regs regs;
    uint32_t known_regs; // a bit for each enum x86_gpr
    struct cursor stack; // the valid part of the copy, which starts at RSP
};

// A field that the layout lacks is 0, or -1 for `cpu`. Pointers lead into the record's bytes.
struct perf_record {
    uint32_t type; // PERF_RECORD_; only the first fields are filled in for those not listed below
    uint16_t misc;
    uint64_t time;
    uint64_t id;
    pid_t pid;
    pid_t tid;
    int cpu;
    union {
        struct perf_sample sample; // SAMPLE
        struct {
            struct code_mapping mapping;
            bool is_executable;
            struct cursor build_id; // if not empty, it takes the place of device and inode
        } map;                      // MMAP and MMAP2
        struct {
            pid_t pid;
            pid_t tid;
        } parent;         // FORK and EXIT
        const char *name; // COMM
        uint64_t lost;    // LOST and LOST_SAMPLES
        uint64_t count;   // READ: of the event, or of its group's leader
    };
};

// `bytes` holds one record, from its header on. False if it is damaged.
bool perf_record_parse(struct cursor bytes, const struct perf_event_attr *attr,
                       struct perf_record *record);

struct perf_count {
    uint64_t id; // 0 unless the event's read_format asks for it
    uint64_t value;
};

// Takes the next of a sample's `counts`. False if there are no more.
bool perf_sample_next_count(struct cursor *counts, uint64_t read_format, struct perf_count *count);

// The header and the eight fields that can come first in a sample.
#define PERF_SAMPLE_HEAD_SIZE (9 * sizeof(uint64_t))

// Parses a sample only as far as its CPU, which leaves out all that it holds of its thread's
// registers and memory. False if it is damaged, or no sample.
bool perf_record_parse_sample_head(struct cursor bytes, const struct perf_event_attr *attr,
                                   struct perf_record *record);
