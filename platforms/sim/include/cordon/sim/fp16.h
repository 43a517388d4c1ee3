/* Half precision. */
#pragma once

#include "narrow.h"

CORDON_NARROW_TYPES(__half, __half2, CORDON_SIM_F16)
CORDON_NARROW_CONVERSIONS(__half, __half2, half, halves)
CORDON_NARROW_FUNCTIONS(__half, __half2)

typedef __half half, __nv_half, nv_half;
typedef __half2 half2, __nv_half2, nv_half2;
