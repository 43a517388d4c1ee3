/* CORDON_KERNEL for a task's `call`: an entry point that calls the host function, and returns the
 * error that the function returned or left behind, or 0. The toolchain names the runtime's error
 * type and its call for the last error, in CORDON_ERROR_TYPE and CORDON_LAST_ERROR. */
#pragma once

#include <cordon/entry.h>
#include <cordon/signature.h>

template <class... CordonTypes>
inline int cordon_call_host(CORDON_ERROR_TYPE (*cordon_function)(CordonTypes...),
                            void **cordon_arguments)
{
    int cordon_returned = cordon_call(cordon_function, cordon_arguments);
    return cordon_returned ? cordon_returned : CORDON_LAST_ERROR();
}

/* Any other type of return value has no known meaning, and is ignored. */
template <class CordonFunction>
inline int cordon_call_host(CordonFunction *cordon_function, void **cordon_arguments)
{
    cordon_call(cordon_function, cordon_arguments);
    return CORDON_LAST_ERROR();
}

#define CORDON_KERNEL(index, ...)                                                                  \
    extern "C" {                                                                                   \
    __attribute__((visibility("default"))) int cordon_kernel_##index(void **cordon_arguments)      \
    {                                                                                              \
        return cordon_call_host(&__VA_ARGS__, cordon_arguments);                                   \
    }                                                                                              \
    __attribute__((used)) auto cordon_signature_##index = CORDON_SIGNATURE(index, __VA_ARGS__);    \
    }
