/* Puts what the `check` kernel has found into words. */
#pragma once

#include "base/outcome.h"
#include "platforms/cuda/poison/kernels.h"

/* Makes the result a fault if any slot is taken. It reorders the table. */
void damage_describe(Damage table[DAMAGE_SLOTS], Result *result);
