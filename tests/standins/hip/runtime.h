/* libamdhip64 for tests. It is compiled against ROCm's headers, so its calls have the real
 * signatures and layouts. */
#pragma once

#include "tests/standins/device_benchmark.h"

#include <hip/hip_runtime_api.h>
#include <hip/hip_version.h>

/* ROCm 6 renames the call and its structure, and keeps the old ones in the library. */
#if HIP_VERSION_MAJOR >= 6
#include <hip/hip_deprecated.h>
#undef hipGetDeviceProperties
typedef hipDeviceProp_tR0000 Properties;
hipError_t hipGetDeviceProperties(Properties *properties, int device);
#else
typedef hipDeviceProp_t Properties;
#endif

/* The group of a visible device in devices.ini. */
const char *standin_hip_group(int ordinal);
