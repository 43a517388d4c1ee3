/* Calls the functions of a C golden, and serves <cordon/golden.h> to them. */
#pragma once

#include "base/outcome.h"
#include "golden/call.h"

#include <cordon/golden.h>

bool c_golden_call(void (*function)(cordon_case *), const GoldenCall *call, Result *result);
