/* CORDON_KERNEL for a task's `call`: an entry point that calls the host function, and returns the
 * error that the function returned or left behind, or 0. The toolchain names the runtime's error
 * type and its call for the last error, in CORDON_ERROR_TYPE and CORDON_LAST_ERROR. */
#pragma once

/* From C++20 on, an aggregate would take the integer for its first field. */
#define CORDON_TAKES_INTEGER(Class) (__is_constructible(Class, long long) && !__is_aggregate(Class))

#include <cordon/entry.h>
#include <cordon/signature.h>

/* Where `args` has an integer and the function takes a class, as for a divisor with precomputed
 * constants, the class's constructor is run in place before the call. The prologue has a
 * CORDON_MAKER for each number in `args`. Its value has that `position` in an array after the last
 * argument. */
struct cordon_place {
    const volatile void *cordon_address;
};

inline void *operator new(decltype(sizeof 0), cordon_place cordon_at)
{
    return const_cast<void *>(cordon_at.cordon_address);
}

inline void operator delete(void *, cordon_place)
{
}

template <class CordonType, bool = __is_class(CordonType)>
struct cordon_takes_integer : cordon_is_class<false> {
};
template <class CordonType>
struct cordon_takes_integer<CordonType, true> : cordon_is_class<CORDON_TAKES_INTEGER(CordonType)> {
};

template <class CordonType>
inline void cordon_construct(const CordonType *cordon_object, long long cordon_value,
                             cordon_is_class<true>)
{
    ::new (cordon_place{cordon_object}) CordonType(cordon_value);
}

inline void cordon_construct(const volatile void *, long long, cordon_is_class<false>)
{
}

template <class CordonType>
inline void cordon_construct(const CordonType *cordon_object, long long cordon_value)
{
    cordon_construct(cordon_object, cordon_value, cordon_takes_integer<CordonType>());
}

/* A pointer to the type of one of a function's parameters. */
template <int CordonAt, class... CordonTypes> struct cordon_nth {
    typedef const void *cordon_pointer;
};
template <int CordonAt, class CordonFirst, class... CordonTypes>
struct cordon_nth<CordonAt, CordonFirst, CordonTypes...>
    : cordon_nth<CordonAt - 1, CordonTypes...> {
};
template <class CordonFirst, class... CordonTypes>
struct cordon_nth<0, CordonFirst, CordonTypes...> {
    typedef const typename cordon_referred<CordonFirst>::cordon_type *cordon_pointer;
};

/* This does nothing, as does a maker whose fields do not exist. */
template <int CordonNumber> struct cordon_maker {
    enum { cordon_at = 0, cordon_position = 0 };
    static void cordon_make(const volatile void *, long long)
    {
    }
};

#define CORDON_MAKER(number, position, parameter, fields)                                          \
    template <> struct cordon_maker<number> : cordon_maker<-1> {                                   \
        enum { cordon_at = parameter, cordon_position = position };                                \
        using cordon_maker<-1>::cordon_make;                                                       \
        template <class CordonType>                                                                \
        static auto cordon_make(const CordonType *cordon_argument, long long cordon_value)         \
            -> decltype(cordon_construct(&(*cordon_argument)fields, 0))                            \
        {                                                                                          \
            cordon_construct(&(*cordon_argument)fields, cordon_value);                             \
        }                                                                                          \
    };

template <class CordonReturn, class... CordonTypes, int... CordonNumbers>
inline int cordon_make_all(CordonReturn (*)(CordonTypes...), void **cordon_arguments,
                           cordon_names<CordonNumbers...>)
{
    const int cordon_each[] = {
        0, (cordon_maker<CordonNumbers>::cordon_make(
                static_cast<typename cordon_nth<cordon_maker<CordonNumbers>::cordon_at,
                                                CordonTypes...>::cordon_pointer>(
                    cordon_arguments[cordon_maker<CordonNumbers>::cordon_at]),
                static_cast<long long *>(cordon_arguments[sizeof...(
                    CordonTypes)])[cordon_maker<CordonNumbers>::cordon_position]),
            0)...};
    return *cordon_each;
}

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
        cordon_make_all(__VA_ARGS__, cordon_arguments, cordon_prologue<index>::cordon_makers());   \
        return cordon_call_host(__VA_ARGS__, cordon_arguments);                                    \
    }                                                                                              \
    __attribute__((used)) auto cordon_signature_##index = CORDON_SIGNATURE(index, __VA_ARGS__);    \
    }
