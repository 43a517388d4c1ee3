/* Atomics, and loads and stores with cache hints. */
#pragma once

/* clang-format off */
#define CORDON_ATOMIC_NAMED(name, Type, atomic, update, ...)                                       \
    CORDON_INLINE Type name(Type *address, ##__VA_ARGS__, Type value)                              \
    {                                                                                              \
        Type old = cordon_bits<Type>(cordon_sim_atomic_load(address, sizeof old, atomic));         \
        cordon_sim_atomic_store(address, sizeof old, atomic, cordon_bits<CordonSimBits, Type>(update)); \
        return old;                                                                                \
    }

/* Each has a form for the scope of a block, and one for the system. */
#define CORDON_SCOPES(name)                                                                        \
    template <class Type, class... Values> CORDON_INLINE Type name##_block(Type *address, Values... values) \
    { return name(address, values...); }                                                           \
    template <class Type, class... Values> CORDON_INLINE Type name##_system(Type *address, Values... values) \
    { return name(address, values...); }

#define CORDON_UPDATE(name, Type, update) CORDON_ATOMIC_NAMED(name, Type, CORDON_SIM_UPDATE, update)
#define CORDON_EXCHANGE(Type) CORDON_ATOMIC_NAMED(atomicExch, Type, CORDON_SIM_EXCHANGE, value)
#define CORDON_COMPARE(Type)                                                                       \
    CORDON_ATOMIC_NAMED(atomicCAS, Type, CORDON_SIM_COMPARE, old == expected ? value : old, Type expected)
#define CORDON_EXTREMES(Type)                                                                      \
    CORDON_UPDATE(atomicMin, Type, value < old ? value : old)                                      \
    CORDON_UPDATE(atomicMax, Type, value > old ? value : old)
#define CORDON_BITWISE(Type)                                                                       \
    CORDON_UPDATE(atomicAnd, Type, old & value)                                                    \
    CORDON_UPDATE(atomicOr, Type, old | value)                                                     \
    CORDON_UPDATE(atomicXor, Type, old ^ value)
#define CORDON_INTEGER_ATOMICS(Type)                                                               \
    CORDON_UPDATE(atomicAdd, Type, (CordonSimBits)old + value)                                     \
    CORDON_EXCHANGE(Type) CORDON_COMPARE(Type) CORDON_EXTREMES(Type) CORDON_BITWISE(Type)

CORDON_INTEGER_ATOMICS(int)
CORDON_INTEGER_ATOMICS(unsigned)
CORDON_INTEGER_ATOMICS(unsigned long long)
CORDON_EXTREMES(long long)
CORDON_BITWISE(long long)
CORDON_COMPARE(unsigned short)
CORDON_EXCHANGE(float)
CORDON_UPDATE(atomicAdd, float, old + value)
CORDON_UPDATE(atomicAdd, double, old + value)
CORDON_UPDATE(atomicSub, int, (unsigned)old - value)
CORDON_UPDATE(atomicSub, unsigned, old - value)
CORDON_UPDATE(atomicInc, unsigned, old >= value ? 0 : old + 1)
CORDON_UPDATE(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)

#if CORDON_SIM_CUDA
CORDON_INLINE float2 atomicAdd(float2 *address, float2 value)
{ return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y)}; }
CORDON_INLINE float4 atomicAdd(float4 *address, float4 value)
{
    return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y),
            atomicAdd(&address->z, value.z), atomicAdd(&address->w, value.w)};
}
#else
CORDON_INTEGER_ATOMICS(unsigned long)
CORDON_EXTREMES(float) CORDON_EXTREMES(double)
CORDON_COMPARE(float) CORDON_COMPARE(double) CORDON_EXCHANGE(double)
CORDON_UPDATE(atomicSub, unsigned long long, old - value)
CORDON_UPDATE(atomicSub, float, old - value) CORDON_UPDATE(atomicSub, double, old - value)
CORDON_UPDATE(unsafeAtomicAdd, float, old + value) CORDON_UPDATE(unsafeAtomicAdd, double, old + value)
#endif

CORDON_SCOPES(atomicAdd) CORDON_SCOPES(atomicSub) CORDON_SCOPES(atomicExch) CORDON_SCOPES(atomicCAS)
CORDON_SCOPES(atomicMin) CORDON_SCOPES(atomicMax) CORDON_SCOPES(atomicInc) CORDON_SCOPES(atomicDec)
CORDON_SCOPES(atomicAnd) CORDON_SCOPES(atomicOr) CORDON_SCOPES(atomicXor)

#define CORDON_LOAD(name) template <class Type> CORDON_INLINE Type name(const Type *address) { return *address; }
#define CORDON_STORE(name)                                                                         \
    template <class Type> CORDON_INLINE void name(Type *address, typename cordon_if<true, Type>::type value) \
    { *address = value; }
CORDON_LOAD(__ldg) CORDON_LOAD(__ldca) CORDON_LOAD(__ldcs) CORDON_LOAD(__ldlu)
CORDON_STORE(__stwb) CORDON_STORE(__stcg) CORDON_STORE(__stcs) CORDON_STORE(__stwt)

/* These bypass a cache, so a loop may wait on them for another block. */
template <class Type> CORDON_INLINE Type __ldcg(const Type *address) { cordon_sim_sleep(); return *address; }
template <class Type> CORDON_INLINE Type __ldcv(const Type *address) { return __ldcg(address); }
/* clang-format on */
