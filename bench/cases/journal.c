// A journal that waits for the disk after every entry. Fix: wait after every hundred.
#include "case.h"

#include <unistd.h>

enum {
    ENTRIES = 1000
};

#ifdef FIXED
enum {
    BATCH = 100
};
#else
enum {
    BATCH = 1
};
#endif

SEPARATE static unsigned long settle(unsigned long balance)
{
    for (int i = 0; i < 100000; i++)
        balance = (balance ^ balance >> 29) * 0x9e3779b97f4a7c15;
    return balance;
}

SEPARATE static void commit(int fd, int entry, unsigned long balance)
{
    if (write(fd, &balance, sizeof balance) < 0 || (entry % BATCH == 0 && fsync(fd)))
        abort();
}

int main(void)
{
    // Unlike /tmp, this folder is on a disk.
    char path[] = "/var/tmp/journal-XXXXXX";
    int fd = mkstemp(path);
    if (fd < 0 || unlink(path))
        abort();
    unsigned long balance = 1;
    for (int entry = 0; entry < ENTRIES; entry++) {
        balance = settle(balance);
        commit(fd, entry, balance);
    }
    printf("%lu\n", balance);
}
