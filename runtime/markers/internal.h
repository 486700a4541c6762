// What the parts of the marker library share. It runs inside other people's programs: it prints
// nothing, allocates nothing from their heap, keeps errno, and exports only prefixed names.
#pragma once

#include <stddef.h>

#include "runtime/markers/board.h"

#pragma GCC visibility push(hidden)

// link.c

// Leads to NULL without payoff, and in a snapshot, whose regions must not pass for the program's.
extern struct board_head **payoff_board;

bool payoff_link_find(void);
// A child of fork() has none of the board mapped.
bool payoff_link_renew(void);
// Whether system calls are safe: a process that may confine itself makes none after start-up.
bool payoff_link_may_call(void);
// The same, but tells payoff if something must be left out.
bool payoff_link_allows_call(void);
// The calling thread's, which is new unless another copy of the library uses it. NULL on failure.
struct board_sheet *payoff_link_claim_sheet(uint32_t *number);
struct board_sheet *payoff_link_map_sheet(uint32_t number);
void payoff_link_unmap_sheet(struct board_sheet *sheet);
// Returns once payoff has done as asked.
void payoff_link_ask(const struct board_socket *request);
void payoff_link_report(enum board_trouble trouble);
uint64_t payoff_link_now(void);

// sheet.c

// The region with a name of this length, added if it is new; or 0.
uint32_t payoff_sheet_region(struct board_sheet *sheet, const char *name, size_t length);
bool payoff_sheet_is_named(const struct board_sheet *sheet, uint32_t region, const char *name,
                           size_t length);
// The path that adds a region to `parent`; or `parent`, if there is no room.
uint32_t payoff_sheet_path_with(struct board_sheet *sheet, uint32_t parent, uint32_t region);
uint32_t payoff_sheet_path_without(struct board_sheet *sheet, uint32_t path, uint32_t region);
bool payoff_sheet_path_has(const struct board_sheet *sheet, uint32_t path, uint32_t region);
// Forgets what a region has cost. Those around it and within it keep their totals.
void payoff_sheet_reset(struct board_sheet *sheet, uint32_t region, uint32_t counter_count);

// counters.c

void payoff_counters_open(struct board_sheet *sheet);
void payoff_counters_close(struct thread_counters *counters);
// Adds what was counted since the last call to `totals`, unless that is NULL.
void payoff_counters_read(struct board_sheet *sheet, struct board_reading *totals);

// regions.c: each does nothing without payoff.

void payoff_regions_begin(const char *name, size_t length);
// False if the region was not open.
bool payoff_regions_end(const char *name, size_t length);
// The calling thread's sheet, or NULL.
struct board_sheet *payoff_regions_sheet(void);

#pragma GCC visibility pop
