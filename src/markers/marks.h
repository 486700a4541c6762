// payoff's side of the markers: it offers a board (runtime/markers/board.h), and reads it.
//
// The program can write anywhere on the board, so nothing there is trusted. A program without
// markers never touches it. Calls may come from two threads.
#pragma once

#include <sys/types.h>

#include "run/writer.h"
#include "runtime/markers/board.h"

// The mark of a sample that was read so late that its thread's log had moved on.
#define MARK_LOST UINT32_MAX

// The mark of time that was spread over several regions.
#define MARK_MIXED (UINT32_MAX - 1)

struct marks;

// Call it before the program is released. If there can be no board, marks_write_notes() says why.
struct marks *marks_create(enum board_purpose purpose);
void marks_destroy(struct marks *marks);
DEFINE_AUTO_PTR(struct marks, marks_destroy)

struct board_head *marks_head(struct marks *marks);

// Lets payoff_pause() and payoff_resume() steer this process, as `payoff ctl` would.
void marks_accept_steering(struct marks *marks);

// The mark of the regions that a thread was in at some recent time.
uint32_t marks_at(struct marks *marks, pid_t tid, uint64_t time);

// The mark that a thread had all the time from the last such call to `time`; or MARK_MIXED.
uint32_t marks_since_last(struct marks *marks, pid_t tid, uint64_t time);

// The thread has ended or run another program, which leaves all its regions.
void marks_forget(struct marks *marks, pid_t tid, uint64_t time);

// The id of a mark's innermost region. Mark 0 has none, and needs no marks. Use one writer only.
uint32_t marks_region(struct marks *marks, uint32_t mark, struct run_writer *writer);

// Whether a region of this name is among a mark's.
bool marks_include(struct marks *marks, uint32_t mark, const char *name);

// Sheets count from 0. One that was claimed but never used is NULL.
uint32_t marks_sheet_count(struct marks *marks);
const struct board_sheet *marks_sheet(struct marks *marks, uint32_t number);

// For reading a sheet safely: its highest path, a path's parent, and a region's name.
uint32_t sheet_last_path(const struct board_sheet *sheet);
uint32_t sheet_parent(const struct board_sheet *sheet, uint32_t path);
void sheet_name(const struct board_sheet *sheet, uint32_t region, char name[BOARD_NAME_SIZE]);

// Once the program has ended: warns of markers that were misused, or cost too much.
void marks_write_notes(struct marks *marks, struct run_writer *writer);

// Why there is no board, or NULL.
const char *marks_failure(const struct marks *marks);
