/* CORDON_KERNEL for the simulator: an entry point that unpacks the arguments of one thread. */
#pragma once

#include <cordon/signature.h>

template <size_t... CordonAt> struct cordon_indices {
};
template <size_t CordonLeft, size_t... CordonAt>
struct cordon_count_to : cordon_count_to<CordonLeft - 1, CordonLeft - 1, CordonAt...> {
};
template <size_t... CordonAt> struct cordon_count_to<0, CordonAt...> {
    typedef cordon_indices<CordonAt...> cordon_type;
};

template <class... CordonTypes, size_t... CordonAt>
inline void cordon_call(void (*cordon_kernel)(CordonTypes...), void **cordon_arguments,
                        cordon_indices<CordonAt...>)
{
    cordon_kernel(*static_cast<CordonTypes *>(cordon_arguments[CordonAt])...);
}

template <class... CordonTypes>
inline void cordon_call(void (*cordon_kernel)(CordonTypes...), void **cordon_arguments)
{
    cordon_call(cordon_kernel, cordon_arguments,
                typename cordon_count_to<sizeof...(CordonTypes)>::cordon_type());
}

#define CORDON_KERNEL(index, ...)                                                                  \
    extern "C" {                                                                                   \
    __attribute__((visibility("default"))) void cordon_kernel_##index(void **cordon_arguments)     \
    {                                                                                              \
        cordon_call(&__VA_ARGS__, cordon_arguments);                                               \
    }                                                                                              \
    __attribute__((used)) auto cordon_signature_##index = CORDON_SIGNATURE(index, __VA_ARGS__);    \
    }
