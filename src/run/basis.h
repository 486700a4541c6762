// How a figure was got. The run file and JSON hold these by name.
#pragma once

enum basis {
    BASIS_NONE, // it is no figure, or has not been estimated
    BASIS_MEASURED,
    BASIS_SIMULATED,
    BASIS_WINDOWED, // counts for moments of the run, which compare with each other, not with time
    BASIS_MODELLED,
    // No stored figure has these.
    BASIS_TRIED,   // the change was made, and the program timed
    BASIS_BOUND,   // the most that a fix could gain
    BASIS_UNKNOWN, // a formula, some of whose inputs are missing
};

// NULL for BASIS_NONE.
const char *basis_name(enum basis basis);

// BASIS_NONE unless a stored figure can have this name.
enum basis basis_named(const char *name);

#define stored_basis_foreach(basis) \
    for (enum basis basis = BASIS_MEASURED; basis <= BASIS_MODELLED; basis++)
