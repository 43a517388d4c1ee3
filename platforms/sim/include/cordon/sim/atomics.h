/* Atomics, and loads and stores with cache hints. */
#pragma once

/* clang-format off */
/* Each has a form for the scope of a block. */
#define CORDON_ATOMIC(name, Type, constraint, operation)                                           \
    CORDON_DEVICE Type name(Type *address, Type value)                                             \
    { return CORDON_ORDERED_PTX(Type, constraint, "atom." operation " %0, [%1], %2", "l"(address), constraint(value)); } \
    CORDON_DEVICE Type name##_block(Type *address, Type value)                                     \
    { return CORDON_ORDERED_PTX(Type, constraint, "atom.cta." operation " %0, [%1], %2", "l"(address), constraint(value)); }
#define CORDON_COMPARE_IN(name, scope, Type, constraint, bits)                                     \
    CORDON_DEVICE Type name(Type *address, Type expected, Type value)                              \
    { return CORDON_ORDERED_PTX(Type, constraint, "atom" scope ".cas.b" bits " %0, [%1], %2, %3", "l"(address), constraint(expected), constraint(value)); }
#define CORDON_COMPARE(...) CORDON_COMPARE_IN(atomicCAS, "", __VA_ARGS__) CORDON_COMPARE_IN(atomicCAS_block, ".cta", __VA_ARGS__)
#define CORDON_SUBTRACT(Type)                                                                      \
    CORDON_DEVICE Type atomicSub(Type *address, Type value) { return atomicAdd(address, -value); } \
    CORDON_DEVICE Type atomicSub_block(Type *address, Type value) { return atomicAdd_block(address, -value); }
#define CORDON_ORDER_AND_BITS(Type, constraint, sign, bits)                                        \
    CORDON_ATOMIC(atomicMin, Type, constraint, "min." sign bits) CORDON_ATOMIC(atomicMax, Type, constraint, "max." sign bits) \
    CORDON_ATOMIC(atomicAnd, Type, constraint, "and.b" bits) CORDON_ATOMIC(atomicOr, Type, constraint, "or.b" bits) \
    CORDON_ATOMIC(atomicXor, Type, constraint, "xor.b" bits)
#define CORDON_INTEGER_ATOMICS(Type, constraint, sign, bits)                                       \
    CORDON_ATOMIC(atomicAdd, Type, constraint, "add." sign bits) CORDON_ATOMIC(atomicExch, Type, constraint, "exch.b" bits) \
    CORDON_COMPARE(Type, constraint, bits) CORDON_ORDER_AND_BITS(Type, constraint, sign, bits)

CORDON_INTEGER_ATOMICS(int, "r", "s", "32")
CORDON_INTEGER_ATOMICS(unsigned, "r", "u", "32")
CORDON_INTEGER_ATOMICS(unsigned long long, "l", "u", "64")
CORDON_ORDER_AND_BITS(long long, "l", "s", "64")
CORDON_COMPARE(unsigned short, "h", "16")
CORDON_ATOMIC(atomicExch, float, "f", "exch.b32")
CORDON_ATOMIC(atomicAdd, float, "f", "add.f32")
CORDON_ATOMIC(atomicAdd, double, "d", "add.f64")
CORDON_ATOMIC(atomicInc, unsigned, "r", "inc.u32")
CORDON_ATOMIC(atomicDec, unsigned, "r", "dec.u32")
CORDON_SUBTRACT(int) CORDON_SUBTRACT(unsigned)

#if CORDON_SIM_CUDA
CORDON_DEVICE float2 atomicAdd(float2 *address, float2 value)
{ return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y)}; }
CORDON_DEVICE float4 atomicAdd(float4 *address, float4 value)
{
    return {atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y),
            atomicAdd(&address->z, value.z), atomicAdd(&address->w, value.w)};
}
CORDON_DEVICE float2 atomicAdd_block(float2 *address, float2 value) { return atomicAdd(address, value); }
CORDON_DEVICE float4 atomicAdd_block(float4 *address, float4 value) { return atomicAdd(address, value); }
#else
#define CORDON_REAL_EXTREME(name, Real, sign)                                                      \
    CORDON_DEVICE Real name(Real *address, Real value)                                             \
    {                                                                                              \
        Real old = atomicCAS(address, value, value);                                               \
        for (Real seen; value sign old && (seen = old, old = atomicCAS(address, seen, value)) != seen;) {} \
        return old;                                                                                \
    }
#define CORDON_REAL_ATOMICS(Real, constraint, bits)                                                \
    CORDON_COMPARE(Real, constraint, bits) CORDON_SUBTRACT(Real)                                   \
    CORDON_REAL_EXTREME(atomicMin, Real, <) CORDON_REAL_EXTREME(atomicMax, Real, >)                \
    CORDON_ATOMIC(unsafeAtomicAdd, Real, constraint, "add.f" bits) CORDON_ATOMIC(safeAtomicAdd, Real, constraint, "add.f" bits)
CORDON_INTEGER_ATOMICS(unsigned long, "l", "u", "64")
CORDON_SUBTRACT(unsigned long long)
CORDON_REAL_ATOMICS(float, "f", "32") CORDON_REAL_ATOMICS(double, "d", "64")
CORDON_ATOMIC(atomicExch, double, "d", "exch.b64")
#endif

/* The system has only the one device. */
#define CORDON_SCOPES(name)                                                                        \
    template <class Type, class... Values> CORDON_DEVICE Type name##_system(Type *address, Values... values) \
    { return name(address, values...); }
CORDON_SCOPES(atomicAdd) CORDON_SCOPES(atomicSub) CORDON_SCOPES(atomicExch) CORDON_SCOPES(atomicCAS)
CORDON_SCOPES(atomicMin) CORDON_SCOPES(atomicMax) CORDON_SCOPES(atomicInc) CORDON_SCOPES(atomicDec)
CORDON_SCOPES(atomicAnd) CORDON_SCOPES(atomicOr) CORDON_SCOPES(atomicXor)

#define CORDON_LOAD(name) template <class Type> CORDON_DEVICE Type name(const Type *address) { return *address; }
#define CORDON_STORE(name)                                                                         \
    template <class Type> CORDON_DEVICE void name(Type *address, typename cordon_if<true, Type>::type value) \
    { *address = value; }
CORDON_LOAD(__ldg) CORDON_LOAD(__ldca) CORDON_LOAD(__ldcs) CORDON_LOAD(__ldlu)
CORDON_STORE(__stwb) CORDON_STORE(__stcg) CORDON_STORE(__stcs) CORDON_STORE(__stwt)

/* These bypass a cache, so a loop may wait on them for another block. */
template <class Type> CORDON_DEVICE Type __ldcg(const Type *address)
{
    unsigned long long words[2] = {};
    if (sizeof(Type) == 16)
        asm volatile("ld.cg.v2.u64 {%0, %1}, [%2];" : "=l"(words[0]), "=l"(words[1]) : "l"(address) : "memory");
    else
        asm volatile("ld.cg.u%2 %0, [%1];" : "=l"(words[0]) : "l"(address), "n"(8 * sizeof(Type)) : "memory");
    return cordon_bits<Type>(words);
}
template <class Type> CORDON_DEVICE Type __ldcv(const Type *address) { return __ldcg(address); }
/* clang-format on */
