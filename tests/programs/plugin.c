// A library whose time goes to a function named by -DWORK=NAME.
#include "spin.h"

#ifndef WORK
#define WORK work
#endif

KEEP static void WORK(void)
{
    spin(0.3);
}

KEEP void plugin_run(void)
{
    WORK();
}
