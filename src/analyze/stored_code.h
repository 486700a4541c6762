#pragma once

#include "run/stored_code.h"
