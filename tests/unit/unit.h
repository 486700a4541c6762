// What every unit test includes: cmocka, and assertions on payoff's errors.
#pragma once

// cmocka.h needs these first.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(void **state UNUSED)

void assert_ok(struct error *error);

// Asserts that there is an error and that its message holds `words`. Destroys the error.
void assert_fails(struct error *error, const char *words);

// Moves into a fresh folder, which is also HOME, and removes it with all that it holds at exit.
void enter_scratch_folder(void);
