/* Runs a golden that is written in C. The runner's golden job uses this to call the user's
 * compute_golden or generate_inputs, and it implements the functions of <cordon/golden.h> that
 * those call back. */
#pragma once

#include "base/outcome.h"
#include "golden/call.h"

#include <cordon/golden.h>

bool c_golden_call(void (*function)(cordon_case *), const GoldenCall *call, Result *result);

/* The result is a mismatch if the function calls cordon_fail. */
typedef void (*CGoldenCheck)(cordon_case *got, cordon_case *want, cordon_case *initial);
bool c_golden_check(CGoldenCheck check, const GoldenCall *call, Result *result);
