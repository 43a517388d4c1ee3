/* NVRTC and hipRTC have no C library. The headers in this directory give what kernels commonly take
 * from it, which keeps them off the slower path through nvcc or hipcc. A source that needs more
 * fails here and is compiled there. */
#pragma once

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
#ifdef __HIPCC_RTC__ /* as its own header has them, up to ROCm 6 */
typedef long long int64_t;
typedef unsigned long long uint64_t;
#else
typedef long int64_t;
typedef unsigned long uint64_t;
#endif
typedef long intptr_t;
typedef unsigned long uintptr_t;

#define INT32_MIN (-2147483647 - 1)
#define INT32_MAX 2147483647
#define UINT32_MAX 4294967295U
