// Maps a fresh buffer for each reply, and unmaps it afterwards. Fix: map one and keep it.
#include "case.h"

#include <sys/mman.h>

enum {
    WORDS = 256 * 1024,
    BYTES = WORDS * sizeof(unsigned),
    REPLIES = 1900
};

static unsigned *map_buffer(void)
{
    void *buffer = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED)
        abort();
    return buffer;
}

SEPARATE static void mask_payload(unsigned *restrict reply, const unsigned *payload, unsigned key)
{
    for (int i = 0; i < WORDS; i++)
        reply[i] = payload[i] ^ key;
}

int main(void)
{
    unsigned *payload = pages(BYTES);
    for (int i = 0; i < WORDS; i++)
        payload[i] = rand();
    unsigned long checksum = 0;
#ifdef FIXED
    unsigned *reply = map_buffer();
#endif
    for (int request = 0; request < REPLIES; request++) {
#ifndef FIXED
        unsigned *reply = map_buffer();
#endif
        mask_payload(reply, payload, rand());
        checksum += reply[request];
#ifndef FIXED
        munmap(reply, BYTES);
#endif
    }
    printf("%lu\n", checksum);
}
