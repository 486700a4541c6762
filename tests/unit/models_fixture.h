// A process and its threads for the hardware models, fed by hand and drained by the embedded code.
#pragma once

#include "base/random.h"
#include "simulate/models/memory.h"

#define BENCH_THREADS 3
#define BENCH_SITES 64

struct bench {
    struct models_plan plan;
    void *code;
    void *shared;
    struct trace *threads[BENCH_THREADS];
    size_t current; // the thread that entries go to
    size_t pending;
    void (*drain)(struct bench *bench); // in place of the embedded code, if set
    struct site_counts sites[BENCH_SITES];
};

struct models_plan bench_plan(struct models_options options);
void bench_init(struct bench *bench, struct models_plan plan);
void bench_deinit(struct bench *bench);

void bench_enter(struct bench *bench, uint64_t address, uint32_t tag);
void bench_load(struct bench *bench, uint32_t site, uint64_t address, uint32_t size);
void bench_store(struct bench *bench, uint32_t site, uint64_t address, uint32_t size);
void bench_drain(struct bench *bench);
void bench_switch_to(struct bench *bench, size_t thread);

// So far, over all threads.
uint64_t bench_count(struct bench *bench, uint32_t site, enum site_counter counter);

// LRU at its plainest: whole line numbers, the time of each one's last use, and division.
struct naive_cache {
    struct level_shape shape;
    struct naive_way {
        uint64_t line;
        uint64_t last_use;
    } * ways;
    uint64_t now;
};

struct naive_cache naive_cache_with(struct level_shape shape);
void naive_cache_deinit(struct naive_cache *cache);
bool naive_cache_misses(struct naive_cache *cache, uint64_t address, uint32_t size);

// Feeds seeded random traces to random hierarchies, and asserts that every site's counts equal
// those of naive caches.
void assert_drain_is_like_naive(enum drain_kind kind, void (*drain)(struct bench *bench));
