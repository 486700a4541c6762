// Sends the calls of a shared library's functions elsewhere, after the loader has bound them.
// Unlike exporting the same names, this leaves no trace in a program that does not have the
// functions.
#pragma once

#include <stddef.h>

struct redirection {
    const char *name;
    void *real; // NULL if it is to be left alone
    void *stand_in;
};

// The name of the loaded file that holds `address`, which is empty for the executable; or NULL.
const char *redirect_file_of(const void *address);

// Covers the files that are loaded now, and those that will be. Call it while there is one thread.
void redirect_calls(const struct redirection *redirections, size_t count);
