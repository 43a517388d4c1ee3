#pragma once

#include "platforms/toolchain.h"

/* The toolchain with which a compile worker builds a C golden into a shared object. */
extern const Toolchain c_toolchain;
