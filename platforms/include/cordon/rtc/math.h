/* See stdint.h. The functions are built in. */
#pragma once

#define INFINITY __builtin_huge_valf()
#define NAN __builtin_nanf("")
#define M_PI 3.14159265358979323846
