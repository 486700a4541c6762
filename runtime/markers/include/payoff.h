/* Marks regions of a program for payoff. Link with -lpayoff.
 *
 * Without payoff, each call returns at once. All may be called from any thread. */
#ifndef PAYOFF_H
#define PAYOFF_H

#ifdef __cplusplus
extern "C" {
#endif

/* Regions belong to the calling thread, and may nest or overlap. The name is copied. */
void payoff_region_begin(const char *name);
void payoff_region_end(const char *name);

/* These stop and start collection for the whole program, as `payoff ctl` does. */
void payoff_pause(void);
void payoff_resume(void);

#ifdef __cplusplus
}
#endif

#endif
