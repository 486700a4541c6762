// What can be said of a run as a whole, where no finding has much to offer.
#pragma once

#include "analyze/advice/rule.h"

// Adds notes: that the profile is flat or an interpreter's, and what its loops together could gain.
void outlook_add_notes(struct evidence *evidence, const struct advice *advice);
