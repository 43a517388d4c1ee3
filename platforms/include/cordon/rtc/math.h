/* See stdint.h. The functions are built in. */
#pragma once

#ifdef __CUDACC_RTC__
/* NVRTC lacks GCC's built-in constants. */
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#else
#define INFINITY __builtin_huge_valf()
#define NAN __builtin_nanf("")
#endif
#define M_PI 3.14159265358979323846
