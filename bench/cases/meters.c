// Reads a file of small records with one pread() for each. Fix: read 512 at a time.
#include "case.h"

#include <stdint.h>
#include <unistd.h>

enum {
    METERS = 16,
    READINGS = 100000
};

#ifdef FIXED
enum {
    BATCH = 512
};
#else
enum {
    BATCH = 1
};
#endif

struct reading {
    uint32_t time, meter;
    uint64_t watt_hours;
};

static FILE *create_log(void)
{
    FILE *log = tmpfile();
    if (!log)
        abort();
    for (uint32_t time = 0; time < READINGS; time++) {
        struct reading reading = { time, time * 7 % METERS, time % 913 };
        fwrite(&reading, sizeof reading, 1, log);
    }
    if (fflush(log))
        abort();
    return log;
}

SEPARATE static uint64_t usage_of(int fd, uint32_t meter)
{
    struct reading batch[BATCH];
    uint64_t usage = 0;
    ssize_t size;
    for (off_t at = 0; (size = pread(fd, batch, sizeof batch, at)) > 0; at += size)
        for (size_t i = 0; i < size / sizeof *batch; i++)
            if (batch[i].meter == meter)
                usage += batch[i].watt_hours;
    return usage;
}

int main(void)
{
    FILE *log = create_log();
    uint64_t total = 0;
    for (int bill = 0; bill < 16; bill++)
        total += usage_of(fileno(log), bill % METERS);
    fclose(log);
    printf("%lu\n", total);
}
