/* Barriers, and what the lanes of a warp do together. */
#pragma once

/* A barrier is known by its place in the source, for optimisers merge and copy calls. */
#define __syncthreads() cordon_barrier(__COUNTER__)
#define __syncthreads_count(vote) cordon_barrier_count(__COUNTER__, vote)
#define __syncthreads_and(vote) cordon_barrier_and(__COUNTER__, vote)
#define __syncthreads_or(vote) cordon_barrier_or(__COUNTER__, vote)

/* clang-format off */
CORDON_INLINE void cordon_barrier(int site) { cordon_sim_barrier(site, 0); }
CORDON_INLINE int cordon_barrier_count(int site, int vote) { return cordon_sim_barrier(site, vote), (int)cordon_sim_votes(); }
CORDON_INLINE int cordon_barrier_and(int site, int vote) { return cordon_sim_barrier(site, vote), !(cordon_sim_votes() >> 32); }
CORDON_INLINE int cordon_barrier_or(int site, int vote) { return !!cordon_barrier_count(site, vote); }
CORDON_INLINE void __threadfence() { cordon_sim_fence(); }
CORDON_INLINE void __threadfence_block() { cordon_sim_fence(); }
CORDON_INLINE void __threadfence_system() { cordon_sim_fence(); }
CORDON_INLINE long long clock64() { return cordon_sim_clock(); }
CORDON_INLINE unsigned cordon_lane() { return cordon_thread_rank() % warpSize; }
/* clang-format on */

#if CORDON_SIM_CUDA
typedef unsigned cordon_mask;
/* clang-format off */
CORDON_INLINE void __nanosleep(unsigned) { cordon_sim_sleep(); }
CORDON_INLINE void __trap() { cordon_sim_trap(); }
/* clang-format on */
#else
typedef unsigned long long cordon_mask;
#endif

CORDON_INLINE CordonSimBits cordon_meet(CordonSimMeeting meeting, cordon_mask mask, int site,
                                        CordonSimBits value, unsigned source_lane)
{
    cordon_sim_meet(meeting, mask, site, value, source_lane);
    return cordon_sim_received();
}

/* Narrow integers travel as int, as the vendors' overloads have it. */
template <class Value> struct cordon_carried {
    typedef Value type;
};
#define CORDON_CARRIED_AS_INT(Type)                                                                \
    template <> struct cordon_carried<Type> {                                                      \
        typedef int type;                                                                          \
    }
CORDON_CARRIED_AS_INT(bool);
CORDON_CARRIED_AS_INT(char);
CORDON_CARRIED_AS_INT(signed char);
CORDON_CARRIED_AS_INT(unsigned char);
CORDON_CARRIED_AS_INT(short);
CORDON_CARRIED_AS_INT(unsigned short);

template <class Value>
CORDON_INLINE Value cordon_shuffle(cordon_mask mask, int site, Value value, unsigned source)
{
    CordonSimBits words[(sizeof value + 7) / 8] = {};
    __builtin_memcpy(words, (void *)&value, sizeof value);
    for (CordonSimBits &word : words)
        word = cordon_meet(CORDON_SIM_SHUFFLE, mask, site, word, source);
    __builtin_memcpy((void *)&value, words, sizeof value);
    return value;
}

/* The lane that each kind of shuffle reads, within a segment of `width` lanes. */
CORDON_INLINE unsigned cordon_source(unsigned lane, unsigned index, unsigned width)
{
    return (lane & -width) | (index & (width - 1));
}

CORDON_INLINE unsigned cordon_source_up(unsigned lane, unsigned delta, unsigned width)
{
    return (lane & (width - 1)) >= delta ? lane - delta : lane;
}

CORDON_INLINE unsigned cordon_source_down(unsigned lane, unsigned delta, unsigned width)
{
    return (lane & (width - 1)) + delta < width ? lane + delta : lane;
}

CORDON_INLINE unsigned cordon_source_xor(unsigned lane, unsigned bits, unsigned width)
{
    return (lane ^ bits) <= (lane | (width - 1)) ? lane ^ bits : lane;
}

/* NVIDIA's hardware reads only five bits of the operand. */
#define CORDON_SHUFFLE_WITH(kind, mask, site)                                                      \
    cordon_shuffle<typename cordon_carried<Value>::type>(                                          \
        mask, site, value,                                                                         \
        cordon_source##kind(cordon_lane(), CORDON_SIM_CUDA ? operand & 31 : operand, width))
#define CORDON_SHUFFLE(kind)                                                                       \
    template <class Value>                                                                         \
    CORDON_INLINE auto __shfl##kind##_sync(cordon_mask mask, Value value, unsigned operand,        \
                                           int width = warpSize)                                   \
    {                                                                                              \
        return CORDON_SHUFFLE_WITH(kind, mask, 0);                                                 \
    }
CORDON_SHUFFLE()
CORDON_SHUFFLE(_up)
CORDON_SHUFFLE(_down)
CORDON_SHUFFLE(_xor)

CORDON_INLINE cordon_mask cordon_ballot(cordon_mask mask, int site, bool vote)
{
    return cordon_meet(CORDON_SIM_BALLOT, mask, site, vote, 0);
}

template <class Value>
CORDON_INLINE cordon_mask cordon_match(cordon_mask mask, int site, Value value)
{
    return cordon_meet(CORDON_SIM_MATCH, mask, site, cordon_bits<CordonSimBits>(value), 0);
}

template <class Value>
CORDON_INLINE cordon_mask __match_all_sync(cordon_mask mask, Value value, int *are_equal)
{
    cordon_mask alike = cordon_match(mask, 0, value);
    *are_equal = alike == cordon_ballot(mask, 0, true);
    return *are_equal ? mask : 0;
}

/* clang-format off */
#define CORDON_SITE int site = __builtin_LINE()
CORDON_INLINE void __syncwarp(cordon_mask mask = -1) { cordon_meet(CORDON_SIM_SYNC, mask, 0, 0, 0); }
CORDON_INLINE cordon_mask __activemask(CORDON_SITE) { return cordon_ballot(0, site, true); }
CORDON_INLINE cordon_mask __ballot_sync(cordon_mask mask, int vote) { return cordon_ballot(mask, 0, vote); }
CORDON_INLINE int __any_sync(cordon_mask mask, int vote) { return !!cordon_ballot(mask, 0, vote); }
CORDON_INLINE int __all_sync(cordon_mask mask, int vote) { return !cordon_ballot(mask, 0, !vote); }
CORDON_INLINE int __uni_sync(cordon_mask mask, int vote) { return __all_sync(mask, vote) | !__any_sync(mask, vote); }
template <class Value>
CORDON_INLINE cordon_mask __match_any_sync(cordon_mask mask, Value value) { return cordon_match(mask, 0, value); }

#define CORDON_REDUCE(name, meeting, Type)                                                         \
    CORDON_INLINE Type __reduce_##name##_sync(cordon_mask mask, Type value)                        \
    { return (Type)cordon_meet(CORDON_SIM_##meeting, mask, 0, (long long)value, 0); }
CORDON_REDUCE(add, ADD, int) CORDON_REDUCE(add, ADD, unsigned)
CORDON_REDUCE(min, MIN, int) CORDON_REDUCE(min, MIN, unsigned)
CORDON_REDUCE(max, MAX, int) CORDON_REDUCE(max, MAX, unsigned)
CORDON_REDUCE(and, AND, unsigned) CORDON_REDUCE(or, OR, unsigned) CORDON_REDUCE(xor, XOR, unsigned)

/* HIP's forms without a mask, which CUDA no longer has. */
#if !CORDON_SIM_CUDA
#define CORDON_WAVE_SHUFFLE(kind)                                                                  \
    template <class Value>                                                                         \
    CORDON_INLINE auto __shfl##kind(Value value, unsigned operand, int width = warpSize, CORDON_SITE) \
    { return CORDON_SHUFFLE_WITH(kind, 0, site); }
CORDON_WAVE_SHUFFLE() CORDON_WAVE_SHUFFLE(_up) CORDON_WAVE_SHUFFLE(_down) CORDON_WAVE_SHUFFLE(_xor)
CORDON_INLINE cordon_mask __ballot(int vote, CORDON_SITE) { return cordon_ballot(0, site, vote); }
CORDON_INLINE int __any(int vote, CORDON_SITE) { return !!cordon_ballot(0, site, vote); }
CORDON_INLINE int __all(int vote, CORDON_SITE) { return !cordon_ballot(0, site, !vote); }
template <class Value>
CORDON_INLINE cordon_mask __match_any(Value value, CORDON_SITE) { return cordon_match(0, site, value); }
CORDON_INLINE unsigned __lane_id() { return cordon_lane(); }
CORDON_INLINE cordon_mask __lanemask_lt() { return (1ULL << cordon_lane()) - 1; }
CORDON_INLINE void __builtin_amdgcn_wave_barrier(CORDON_SITE) { cordon_ballot(0, site, true); }
#endif
/* clang-format on */
