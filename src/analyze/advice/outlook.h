// What can be said of a run as a whole.
#pragma once

#include "analyze/advice/facts.h"

// Adds a note if none of the code is the user's, or the profile is flat, or an interpreter's.
void outlook_add_notes(const struct facts *facts);
