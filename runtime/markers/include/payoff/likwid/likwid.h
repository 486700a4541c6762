/* Older code includes this for the markers, which are all of LIKWID that payoff provides. */
#include "likwid-marker.h"
