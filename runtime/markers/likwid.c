// likwid-marker.h, and the Fortran modules. Regions need no setting up and no closing down.
#include "payoff/likwid/likwid-marker.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "payoff.h"
#include "runtime/markers/internal.h"

// The start of Fortran's CFI_cdesc_t, which the standard fixes.
struct text {
    const char *letters;
    size_t length;
};

void payoff_fortran_register(const struct text *name);
void payoff_fortran_begin(const struct text *name);
void payoff_fortran_end(const struct text *name);
void payoff_fortran_reset(const struct text *name);
void payoff_fortran_write_file(const struct text *path);
void payoff_fortran_get(const struct text *name, int *event_count, double *events, double *seconds,
                        int *calls);

static struct text from_c(const char *name)
{
    return (struct text){ name, name && *payoff_board ? strlen(name) : 0 };
}

static struct text from_fortran(const struct text *padded)
{
    struct text name = { padded->letters, *payoff_board ? padded->length : 0 };
    while (name.length && name.letters[name.length - 1] == ' ')
        name.length--;
    return name;
}

static int reset(struct text name)
{
    struct board_sheet *sheet = payoff_regions_sheet();
    if (!sheet)
        return 0;
    uint32_t region = payoff_sheet_region(sheet, name.letters, name.length);
    if (sheet->regions[region].depth)
        return -EFAULT;
    payoff_sheet_reset(sheet, region, (*payoff_board)->counter_count);
    return 0;
}

// NAN if the event never had a counter there.
static double count_in_region(const struct board_sheet *sheet, uint32_t region, uint32_t event)
{
    const struct board_head *board = *payoff_board;
    struct board_reading sum = { 0 };
    for (uint32_t i = 0; i < board->counter_count; i++) {
        uint64_t enabled = 0;
        for (uint32_t path = 1; board->counters[i].event == event && path <= sheet->path_count;
             path++) {
            if (!payoff_sheet_path_has(sheet, path, region))
                continue;
            sum.count += sheet->readings[path][i].count;
            sum.running += sheet->readings[path][i].running;
            enabled += sheet->readings[path][i].enabled;
        }
        sum.enabled = enabled > sum.enabled ? enabled : sum.enabled;
    }
    return sum.running ? (double)sum.count * (double)sum.enabled / (double)sum.running : NAN;
}

static int list_counts(const struct board_sheet *sheet, uint32_t region, double *events, int room)
{
    const struct board_head *board = *payoff_board;
    int count = 0;
    for (uint32_t i = 0; i < board->counter_count && count < room; i++) {
        if (board->counters[i].event == (uint32_t)count)
            events[count++] = count_in_region(sheet, region, board->counters[i].event);
    }
    return count;
}

static void get(struct text name, int *event_count, double *events, double *seconds, int *calls)
{
    struct board_sheet *sheet = payoff_regions_sheet();
    uint32_t region = sheet ? payoff_sheet_region(sheet, name.letters, name.length) : 0;
    uint64_t time = 0;
    uint64_t entries = 0;
    for (uint32_t path = 1; region && path <= sheet->path_count; path++) {
        time += payoff_sheet_path_has(sheet, path, region) ? sheet->paths[path].time : 0;
        entries += sheet->paths[path].region == region ? sheet->paths[path].calls : 0;
    }
    if (event_count)
        *event_count = region && events ? list_counts(sheet, region, events, *event_count) : 0;
    if (seconds)
        *seconds = (double)time / 1e9;
    if (calls)
        *calls = (int)entries;
}

void likwid_markerInit(void)
{
}

void likwid_markerThreadInit(void)
{
}

void likwid_markerClose(void)
{
}

void likwid_markerNextGroup(void)
{
    if (*payoff_board)
        payoff_link_report(BOARD_SWITCHED);
}

int likwid_markerWriteFile(const char *path __attribute__((unused)))
{
    if (*payoff_board)
        payoff_link_report(BOARD_NO_FILE);
    return 0;
}

// What is slow is a thread's first marker, whichever region it names.
int likwid_markerRegisterRegion(const char *tag __attribute__((unused)))
{
    payoff_regions_sheet();
    return 0;
}

int likwid_markerStartRegion(const char *tag)
{
    payoff_region_begin(tag);
    return 0;
}

int likwid_markerStopRegion(const char *tag)
{
    return !*payoff_board || payoff_regions_end(tag, from_c(tag).length) ? 0 : -EFAULT;
}

int likwid_markerResetRegion(const char *tag)
{
    return reset(from_c(tag));
}

void likwid_markerGetRegion(const char *tag, int *event_count, double *events, double *seconds,
                            int *calls)
{
    get(from_c(tag), event_count, events, seconds, calls);
}

void payoff_fortran_register(const struct text *name __attribute__((unused)))
{
    payoff_regions_sheet();
}

void payoff_fortran_begin(const struct text *name)
{
    if (*payoff_board)
        payoff_regions_begin(name->letters, from_fortran(name).length);
}

void payoff_fortran_end(const struct text *name)
{
    if (*payoff_board)
        payoff_regions_end(name->letters, from_fortran(name).length);
}

void payoff_fortran_reset(const struct text *name)
{
    reset(from_fortran(name));
}

void payoff_fortran_write_file(const struct text *path __attribute__((unused)))
{
    likwid_markerWriteFile(NULL);
}

void payoff_fortran_get(const struct text *name, int *event_count, double *events, double *seconds,
                        int *calls)
{
    get(from_fortran(name), event_count, events, seconds, calls);
}
