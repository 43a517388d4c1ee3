/* `new` and `delete`, which the linker wraps so that a kernel's objects lie in device memory. */
#pragma once

/* clang-format off */
#define CORDON_WRAPPER(Result, name, parameters, in_kernel, arguments)                             \
    extern "C" Result __real_##name parameters;                                                    \
    extern "C" __attribute__((weak)) Result __wrap_##name parameters                               \
    { return cordon_sim_is_in_kernel() ? in_kernel : __real_##name arguments; }
CORDON_WRAPPER(void *, _Znwm, (size_t bytes), malloc(bytes), (bytes))
CORDON_WRAPPER(void *, _Znam, (size_t bytes), malloc(bytes), (bytes))
CORDON_WRAPPER(void, _ZdlPv, (void *address), free(address), (address))
CORDON_WRAPPER(void, _ZdaPv, (void *address), free(address), (address))
CORDON_WRAPPER(void, _ZdlPvm, (void *address, size_t bytes), free(address), (address, bytes))
CORDON_WRAPPER(void, _ZdaPvm, (void *address, size_t bytes), free(address), (address, bytes))
/* clang-format on */
