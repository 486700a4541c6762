// Warnings about a program's markers.
#include <inttypes.h>

#include "base/strset.h"
#include "base/text.h"
#include "markers/marks.h"

#define DISTORTING_SHARE 0.05
#define MOST_NAMED_REGIONS 10

// What all threads did with the regions of one name.
struct region_use {
    uint64_t stray_ends;
    uint64_t left_open; // in so many threads
    uint64_t calls;
    uint64_t time;
    uint64_t marker_time; // the part of that which the markers took
};

struct region_uses {
    struct strset names;
    VEC(struct region_use) region_uses; // by name
};

static void region_uses_deinit(struct region_uses *region_uses)
{
    strset_deinit(&region_uses->names);
    vec_deinit(&region_uses->region_uses);
}

static struct region_use *region_use_of(struct region_uses *region_uses,
                                        const struct board_sheet *sheet, uint32_t region)
{
    char name[BOARD_NAME_SIZE];
    sheet_name(sheet, region, name);
    uint32_t number = strset_add(&region_uses->names, name, NULL);
    vec_resize(&region_uses->region_uses, region_uses->names.strings.count);
    return &region_uses->region_uses.items[number];
}

// One marker's worth of a region's own pair falls inside it, and both of each pair within it.
static void region_uses_path(struct region_uses *region_uses, const struct board_sheet *sheet,
                             uint32_t path)
{
    const struct board_path *totals = &sheet->paths[path];
    region_use_of(region_uses, sheet, totals->region)->calls += totals->calls;
    for (uint32_t outer = path; outer; outer = sheet_parent(sheet, outer)) {
        struct region_use *region_use =
            region_use_of(region_uses, sheet, sheet->paths[outer].region);
        region_use->time += totals->time;
        region_use->marker_time += (outer == path ? 1 : 2) * totals->calls * sheet->call_cost;
    }
}

static void region_uses_sheet(struct region_uses *region_uses, const struct board_sheet *sheet)
{
    for (uint32_t number = 1; number <= sheet->region_count % BOARD_REGIONS; number++) {
        const struct board_region *region = &sheet->regions[number];
        struct region_use *region_use = region_use_of(region_uses, sheet, number);
        region_use->stray_ends += region->stray_ends;
        region_use->left_open += region->depth && !region->is_inherited;
    }
    for (uint32_t path = 1; path <= sheet_last_path(sheet); path++)
        region_uses_path(region_uses, sheet, path);
}

// Returns whether there was anything to say.
static bool note_region_use(const char *name, const struct region_use *region_use,
                            struct run_writer *writer)
{
    if (region_use->stray_ends)
        run_writer_note(writer,
                        "The region '%s' was ended %" PRIu64 " time%s when it was not open, which "
                        "was ignored. Begin and end it in the same thread, with the same name.",
                        name, region_use->stray_ends, text_plural(region_use->stray_ends));
    if (region_use->left_open)
        run_writer_note(writer,
                        "The region '%s' was left open in %" PRIu64 " thread%s, so it lasts to the "
                        "thread's end. End it on every way out.",
                        name, region_use->left_open, text_plural(region_use->left_open));
    double share = (double)region_use->marker_time / (double)MAX(region_use->time, 1);
    bool is_distorted = region_use->calls && share >= DISTORTING_SHARE;
    if (is_distorted)
        run_writer_note(writer,
                        "Markers take about %.0f%% of the time in the region '%s', which lasts "
                        "%" PRIu64 " ns a call. Mark longer stretches, such as a whole loop.",
                        100 * MIN(share, 1), name, region_use->time / region_use->calls);
    return region_use->stray_ends || region_use->left_open || is_distorted;
}

static void note_troubles(uint32_t troubles, struct run_writer *writer)
{
    static const struct {
        enum board_trouble trouble;
        const char *text;
    } notes[] = {
        { BOARD_NO_SHEET, "The markers of some threads were ignored: there were over 16,384 "
                          "threads, memory ran out, or the program changed its user or its root." },
        { BOARD_NO_ROOM, "Some regions count as part of those around them: a thread can have 1,023 "
                         "names, nested in 4,095 ways. Use fewer names." },
        { BOARD_LONG_NAME, "Some names of regions were cut to 127 bytes." },
        { BOARD_NO_NAME, "Markers without a name were ignored." },
        { BOARD_NO_PAUSE, "A call of payoff_pause() or payoff_resume() did not reach payoff." },
        { BOARD_NO_COUNTER, "Some regions lack counts, because a thread could not open or keep "
                            "its counters. Raise ulimit -n, or count fewer events." },
        { BOARD_CONFINED, "The program may confine itself with seccomp, so its markers made no "
                          "system calls. They could not count events, pause or resume, nor mark "
                          "regions in a forked child or in more than 64 threads." },
        { BOARD_NO_CLOCK, "Markers were ignored in a process that may confine itself with seccomp, "
                          "so that reading the clock would kill it." },
        { BOARD_NO_FILE, "LIKWID_MARKER_WRITE_FILE writes nothing: the results are in the run "
                         "file, and payoff stat --json prints them." },
        { BOARD_SWITCHED, "LIKWID_MARKER_SWITCH does nothing: all groups are counted throughout." },
    };
    array_foreach (note, notes) {
        if (troubles & note->trouble)
            run_writer_note(writer, "%s", note->text);
    }
}

void marks_write_notes(struct marks *marks, struct run_writer *writer)
{
    if (marks_failure(marks))
        run_writer_note(writer, "Any markers in the program were ignored: %s.",
                        marks_failure(marks));
    AUTO(region_uses_deinit) struct region_uses region_uses = { 0 };
    for (uint32_t number = 0; number < marks_sheet_count(marks); number++) {
        const struct board_sheet *sheet = marks_sheet(marks, number);
        if (sheet)
            region_uses_sheet(&region_uses, sheet);
    }
    size_t named = 0;
    for (size_t i = 0; i < region_uses.region_uses.count && named < MOST_NAMED_REGIONS; i++)
        named += note_region_use(region_uses.names.strings.items[i],
                                 &region_uses.region_uses.items[i], writer);
    note_troubles(marks_head(marks)->troubles, writer);
}
