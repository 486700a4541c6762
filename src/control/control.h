// How `payoff ctl` steers a recorder.
//
// The recorder listens on two abstract Unix sockets, named after its process: one to pause and one
// to resume. To connect is to ask, so no client can keep the recorder waiting, and a process that
// is no recorder is never touched. The answer is one byte, sent once the request has taken effect.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"

enum control_request {
    CONTROL_PAUSE,
    CONTROL_RESUME,
    CONTROL_REQUEST_COUNT,
};

enum control_answer {
    CONTROL_DONE = 1,
    CONTROL_FORBIDDEN,
    CONTROL_TOO_LATE, // the duration is used up
};

// The recorder's side. Gives a socket that is readable when someone makes `request`.
MUST_CHECK struct error *control_listen(enum control_request request, int *listener);

// Where this process listens for `request`. Gives the address's size.
socklen_t control_own_address(enum control_request request, struct sockaddr_un *name);

// The next client that may steer: the recorder's own user, or root. Others are turned away.
// Gives -1 if none is waiting.
int control_accept(int listener);

// Also closes the client.
void control_answer(int client, enum control_answer answer);

// The client's side. Returns once the request has taken effect.
MUST_CHECK struct error *control_ask(pid_t recorder, enum control_request request);
