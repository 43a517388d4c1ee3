#pragma once

#include "platforms/toolchain.h"

/* Compiles a C golden to a shared object. */
extern const Toolchain c_toolchain;
