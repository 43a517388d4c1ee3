/* Barriers, fences, and what the lanes of a warp do together. __syncthreads is clang's own. */
#pragma once

#if CORDON_SIM_CUDA
typedef unsigned cordon_mask;
#define CORDON_MASK "r"
#else
typedef unsigned long long cordon_mask;
#define CORDON_MASK "l"
#endif

/* clang-format off */
CORDON_DEVICE int __syncthreads_count(int vote) { return __nvvm_bar0_popc(vote); }
CORDON_DEVICE int __syncthreads_and(int vote) { return __nvvm_bar0_and(vote); }
CORDON_DEVICE int __syncthreads_or(int vote) { return __nvvm_bar0_or(vote); }
CORDON_DEVICE void __threadfence() { __nvvm_membar_gl(); }
CORDON_DEVICE void __threadfence_block() { __nvvm_membar_cta(); }
CORDON_DEVICE void __threadfence_system() { __nvvm_membar_sys(); }
CORDON_DEVICE long long clock64() { return CORDON_ORDERED_PTX(long long, "l", "mov.u64 %0, %%clock64", ); }
static CORDON_DEVICE clock_t clock() { return clock64(); }
CORDON_DEVICE void __syncwarp(cordon_mask mask = -1) { asm volatile("bar.warp.sync %0;" : : CORDON_MASK(mask) : "memory"); }
CORDON_DEVICE cordon_mask __activemask() { return CORDON_ORDERED_PTX(cordon_mask, CORDON_MASK, "activemask.b32 %0", ); }

#if CORDON_SIM_CUDA
CORDON_DEVICE void __nanosleep(unsigned time) { asm volatile("nanosleep.u32 %0;" : : "r"(time)); }
CORDON_DEVICE __attribute__((noreturn)) void __trap() { __builtin_trap(); }
CORDON_DEVICE void __brkpt() { __builtin_trap(); }
CORDON_DEVICE void __barrier_sync(unsigned barrier) { asm volatile("barrier.sync %0;" : : "r"(barrier) : "memory"); }
CORDON_DEVICE void __barrier_sync_count(unsigned barrier, unsigned threads)
{ asm volatile("barrier.sync %0, %1;" : : "r"(barrier), "r"(threads) : "memory"); }
/* A kernel starts only when the one before it has ended, which is all that these can ask for. */
CORDON_DEVICE void cudaGridDependencySynchronize() {}
CORDON_DEVICE void cudaTriggerProgrammaticLaunchCompletion() {}

#define CORDON_SPACE(Name, name, number)                                                           \
    CORDON_DEVICE size_t __cvta_generic_to_##name(const void *address) { return (size_t)(const __attribute__((address_space(number))) void *)address; } \
    CORDON_DEVICE void *__cvta_##name##_to_generic(size_t address) { return (void *)(__attribute__((address_space(number))) void *)address; } \
    CORDON_DEVICE unsigned __is##Name(const void *address) { return __nvvm_isspacep_##name(address); }
CORDON_SPACE(Global, global, 1) CORDON_SPACE(Shared, shared, 3) CORDON_SPACE(Local, local, 5)
CORDON_DEVICE unsigned __nvvm_get_smem_pointer(void *address) { return __cvta_generic_to_shared(address); }
#else
static CORDON_DEVICE __attribute__((noreturn)) void abort() { __builtin_trap(); }
#endif

/* Narrow integers travel as int, as the vendors' overloads have it. */
template <class Value> struct cordon_carried { typedef Value type; };
#define CORDON_CARRIED_AS_INT(Type) template <> struct cordon_carried<Type> { typedef int type; };
CORDON_CARRIED_AS_INT(bool) CORDON_CARRIED_AS_INT(char) CORDON_CARRIED_AS_INT(signed char)
CORDON_CARRIED_AS_INT(unsigned char) CORDON_CARRIED_AS_INT(short) CORDON_CARRIED_AS_INT(unsigned short)

/* `last` is the lane of a segment beyond which nothing is read. */
#define CORDON_SHUFFLE(kind, mode, last)                                                           \
    template <class Value>                                                                         \
    CORDON_DEVICE auto __shfl##kind##_sync(cordon_mask mask, Value given, unsigned operand, int width = warpSize) \
    {                                                                                              \
        typename cordon_carried<Value>::type value = given;                                        \
        unsigned words[(sizeof value + 3) / 4] = {};                                               \
        __builtin_memcpy(words, (void *)&value, sizeof value);                                     \
        _Pragma("unroll") for (unsigned at = 0; at < sizeof words / 4; at++)                       \
            words[at] = CORDON_ORDERED_PTX(unsigned, "r", "shfl.sync." mode ".b32 %0, %1, %2, %3, %4", "r"(words[at]), \
                                           "r"(operand), "r"((warpSize - width) << 8 | last), CORDON_MASK(mask)); \
        __builtin_memcpy((void *)&value, words, sizeof value);                                     \
        return value;                                                                              \
    }
CORDON_SHUFFLE(, "idx", warpSize - 1) CORDON_SHUFFLE(_up, "up", 0)
CORDON_SHUFFLE(_down, "down", warpSize - 1) CORDON_SHUFFLE(_xor, "bfly", warpSize - 1)

CORDON_DEVICE cordon_mask __ballot_sync(cordon_mask mask, int vote)
{
    return CORDON_ORDERED_PTX(cordon_mask, CORDON_MASK, "{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, %2; }",
                              "r"(vote), CORDON_MASK(mask));
}
CORDON_DEVICE int __any_sync(cordon_mask mask, int vote) { return !!__ballot_sync(mask, vote); }
CORDON_DEVICE int __all_sync(cordon_mask mask, int vote) { return !__ballot_sync(mask, !vote); }
CORDON_DEVICE int __uni_sync(cordon_mask mask, int vote) { return __all_sync(mask, vote) | !__any_sync(mask, vote); }

#define CORDON_MATCH(mode)                                                                         \
    CORDON_ORDERED_PTX(cordon_mask, CORDON_MASK, "match." mode ".sync.b64 %0, %1, %2",             \
                       "l"(cordon_bits<unsigned long long>(value)), CORDON_MASK(mask))
template <class Value> CORDON_DEVICE cordon_mask __match_any_sync(cordon_mask mask, Value value) { return CORDON_MATCH("any"); }
template <class Value> CORDON_DEVICE cordon_mask __match_all_sync(cordon_mask mask, Value value, int *are_equal)
{ return (*are_equal = CORDON_MATCH("all") != 0) ? mask : 0; }

#define CORDON_REDUCE(name, Type, type)                                                            \
    CORDON_DEVICE Type __reduce_##name##_sync(cordon_mask mask, Type value)                        \
    { return CORDON_ORDERED_PTX(Type, "r", "redux.sync." #name "." type " %0, %1, %2", "r"(value), CORDON_MASK(mask)); }
CORDON_REDUCE(add, int, "s32") CORDON_REDUCE(add, unsigned, "u32")
CORDON_REDUCE(min, int, "s32") CORDON_REDUCE(min, unsigned, "u32")
CORDON_REDUCE(max, int, "s32") CORDON_REDUCE(max, unsigned, "u32")
CORDON_REDUCE(and, unsigned, "b32") CORDON_REDUCE(or, unsigned, "b32") CORDON_REDUCE(xor, unsigned, "b32")
    /* clang-format on */
