// Which Debian package a file came from, and which holds its debug information.
#pragma once

#include "base/macros.h"

#define DPKG_INFO_FOLDER "/var/lib/dpkg/info"

// Searches the lists of files in `info_folder`. NULL if no package has it. The caller frees it.
char *package_owning(const char *info_folder, const char *path);

// The caller frees it.
char *package_of_debug_files(const char *package);

// Whether the path is one that only the system's packages install to.
bool is_system_path(const char *path);
