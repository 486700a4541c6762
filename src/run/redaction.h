// Keeps secrets out of the command lines that a run file holds. Callers free what these give.
#pragma once

#include <stdbool.h>

#define REDACTION_MASK "***"

// `command` with whatever looks like a secret replaced by the mask. Its words may be quoted as for
// a shell, and may be commands themselves. docs/ci.md lists the signs.
char *redact_secrets(const char *command);

// What a run keeps of a process's command, whose words are joined by spaces. If that is `own`, the
// command that the user gave, it is masked. Any other is cut to its program and its script.
char *redact_process(const char *command, const char *name, const char *own);
