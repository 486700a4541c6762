// Gives samples their data: it follows the memory of every sampled process, and says which object,
// type and field an instruction touched. For the recorder's thread.
#pragma once

#include "catalog/data.h"
#include "record/feed.h"
#include "record/preload/preload.h"

struct dataspace;

// Borrows all. `preload` is NULL for a recording that was made elsewhere, whose processes cannot
// be asked about.
struct dataspace *dataspace_create(struct run_writer *writer, struct catalog *catalog,
                                   struct preload *preload);

// Writes the use of the heap.
void dataspace_conclude(struct dataspace *data);
void dataspace_destroy(struct dataspace *data);

// Takes a record of the preloaded library's.
void dataspace_hear(struct dataspace *data, const struct channel_record *record);

void dataspace_note_file(struct dataspace *data, const struct file_event *event);
void dataspace_note_task(struct dataspace *data, const struct task_event *event);

// Gives the datum for a sample that is charged to `culprit`, whose origin is NULL if that is no
// instruction of the program's. Completes `row`, which has its address if that is known.
uint32_t dataspace_datum(struct dataspace *data, const struct raw_sample *sample,
                         struct code_point culprit, struct run_sample *row);
