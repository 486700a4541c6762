// Two threads claim tiny jobs one by one from an atomic counter. Fix: claim 4,096 at a time.
#include "case.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#ifdef FIXED
enum {
    CLAIM = 4096
};
#else
enum {
    CLAIM = 1
};
#endif
enum {
    TICKETS = 4096 * 22000
};

static atomic_long next_ticket;

static int is_winner(uint64_t ticket)
{
    ticket *= 0x9e3779b97f4a7c15;
    ticket ^= ticket >> 31;
    ticket *= 0xd1342543de82ef95;
    return ticket >> 58 == 0;
}

SEPARATE static void *check_tickets(void *result)
{
    long winners = 0;
    long first;
    while ((first = atomic_fetch_add(&next_ticket, CLAIM)) < TICKETS)
        for (long ticket = first; ticket < first + CLAIM; ticket++)
            winners += is_winner(ticket);
    *(long *)result = winners;
    return NULL;
}

int main(void)
{
    pthread_t helper;
    long mine, theirs;
    if (pthread_create(&helper, NULL, check_tickets, &theirs))
        abort();
    check_tickets(&mine);
    pthread_join(helper, NULL);
    printf("%ld\n", mine + theirs);
}
