// From the name in a symbol table to the name in the source.
#pragma once

#include "base/macros.h"

// Whether C++, Rust or a Fortran module made this name.
bool is_mangled(const char *symbol);

// Keeps scopes and template arguments. Drops parameters, return types, ABI tags, Rust's hashes,
// symbol versions and the marks of an optimiser's clones. The parts of a C++ coroutine get its
// name. The caller frees it.
char *demangle(const char *symbol);

// A C++ function's list of parameters, with any qualifiers after it; or NULL. The caller frees it.
char *demangle_parameters(const char *symbol);
