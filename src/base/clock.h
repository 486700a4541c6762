// Time. Every timestamp in payoff is nanoseconds on CLOCK_MONOTONIC.
#pragma once

#include <sys/time.h>
#include <time.h>

#include "base/macros.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

uint64_t clock_now(void);

// Another clock that always exists, such as CLOCK_REALTIME or CLOCK_THREAD_CPUTIME_ID.
uint64_t clock_read(clockid_t clock);

uint64_t timespec_to_ns(struct timespec time);
uint64_t timeval_to_ns(struct timeval time);
double ns_to_seconds(uint64_t ns);
struct timespec ns_to_timespec(uint64_t ns);
