/* CORDON_KERNEL for the simulator: an entry point that unpacks the arguments of one thread. */
#pragma once

#include <cordon/entry.h>
#include <cordon/signature.h>

#define CORDON_KERNEL(index, ...)                                                                  \
    extern "C" {                                                                                   \
    __attribute__((visibility("default"))) void cordon_kernel_##index(void **cordon_arguments)     \
    {                                                                                              \
        cordon_call(&__VA_ARGS__, cordon_arguments);                                               \
    }                                                                                              \
    __attribute__((used)) auto cordon_signature_##index = CORDON_SIGNATURE(index, __VA_ARGS__);    \
    }
