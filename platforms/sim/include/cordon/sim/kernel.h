/* CORDON_KERNEL for the simulator: an entry point that prepares the launch of a kernel. */
#pragma once

#include <cordon/entry.h>
#include <cordon/signature.h>

template <class CordonKernel, CordonKernel *CordonAddress> struct cordon_entry;

template <class... CordonTypes, void (*CordonAddress)(CordonTypes...)>
struct cordon_entry<void(CordonTypes...), CordonAddress> {
    static void cordon_bind(CordonTypes... cordon_values)
    {
        cordon_prepare(
            nullptr, [=]() __attribute__((always_inline)) { CordonAddress(cordon_values...); });
    }
};

/* Only for its type, which drops a `noexcept`. */
template <class... CordonTypes>
auto cordon_kernel_type(void (*)(CordonTypes...)) -> void (*)(CordonTypes...);
template <class CordonKernel> struct cordon_pointee;
template <class CordonKernel> struct cordon_pointee<CordonKernel *> {
    typedef CordonKernel cordon_type;
};

#define CORDON_KERNEL(index, ...)                                                                  \
    extern "C" {                                                                                   \
    __attribute__((visibility("default"))) void cordon_kernel_##index(void **cordon_arguments)     \
    {                                                                                              \
        typedef cordon_pointee<decltype(cordon_kernel_type(&__VA_ARGS__))>::cordon_type CordonIs;  \
        cordon_call(&cordon_entry<CordonIs, &__VA_ARGS__>::cordon_bind, cordon_arguments);         \
    }                                                                                              \
    __attribute__((used)) auto cordon_signature_##index = CORDON_SIGNATURE(index, __VA_ARGS__);    \
    }
