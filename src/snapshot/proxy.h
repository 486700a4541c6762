// Makes the proxy: a clone that shares a live process's memory, and does all else in its place.
// This is the only code that has a program's thread make a call.
//
// The proxy must be no child of the program's, so a go-between makes it and is killed. That
// leaves it to payoff if that is an ancestor, and else to the process that adopts all orphans.
#pragma once

#include "snapshot/freeze.h"
#include "snapshot/take.h"

// Asks each process between `pid` and payoff whether it adopts orphans, and would so get the
// proxy. Sets `is_clear` to false if one cannot be asked just now.
MUST_CHECK struct error *proxy_check_ancestors(pid_t pid, const struct take_client *client,
                                               bool *is_clear);

// The proxy has the descriptors that isolate_clone_flags() gives it. It is left unready, with no
// error, if no frozen thread can be used just now.
MUST_CHECK struct error *proxy_create(const struct freeze *freeze, const struct gadgets *gadgets,
                                      const struct take_client *client, struct injector *proxy);
