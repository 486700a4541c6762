// Tracks the blocks of an allocator that has C++'s new and delete of its own, as jemalloc, tcmalloc
// and mimalloc do. The C++ library's go through malloc(), and are left alone.
#pragma once

// For start-up.
void operator_new_track(void);
