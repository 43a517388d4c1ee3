/* CORDON_KERNEL for the vendors' compilers. It gets the kernel's address. Taking that
 * instantiates a template, and puts the kernel's symbol where the toolchain reads it. */
#pragma once

#define CORDON_DEVICE_CODE __host__ __device__
#include <cordon/signature.h>

#define CORDON_KERNEL(index, ...)                                                                  \
    extern "C" {                                                                                   \
    __device__ auto cordon_kernel_##index = __VA_ARGS__;                                           \
    __device__ auto cordon_signature_##index = CORDON_SIGNATURE(index, __VA_ARGS__);               \
    }
