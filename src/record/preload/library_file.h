// The library as a file on disk, for the programs that the first one starts. A file in payoff's
// memory would not do: were payoff to end just then, their loader would print an error.
#pragma once

// A path that LD_PRELOAD can hold and that no other user can tamper with; or NULL. The caller
// frees it.
char *library_file_keep(void);
