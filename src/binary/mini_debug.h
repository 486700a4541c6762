// The symbols that Fedora, RHEL and their kin keep in a stripped file, as a small ELF file packed
// with xz in the section .gnu_debugdata.
#pragma once

#include "binary/image.h"

// That file, or NULL if there is none or it is damaged.
struct image *mini_debug_open(const struct image *image);
