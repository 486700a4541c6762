// Whether another process has a certain file open, by /proc.
#pragma once

#include <sys/types.h>

enum open_place {
    OPEN_NOWHERE,
    OPEN_SOMEWHERE,
    OPEN_UNKNOWN, // payoff may not look
};

// It is quick if the file is at `likely_fd`.
enum open_place open_files_find(pid_t pid, int likely_fd, dev_t device, ino_t inode);
