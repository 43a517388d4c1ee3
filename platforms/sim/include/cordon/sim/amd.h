/* What HIP has and CUDA has not: operations on whichever lanes of a wave are active, and the common
 * builtins of AMD's compiler. */
#pragma once

/* For __hip_atomic_*, which clang has in CUDA too. */
#define __HIP_MEMORY_SCOPE_SINGLETHREAD 1
#define __HIP_MEMORY_SCOPE_WAVEFRONT 2
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5

/* clang-format off */
#define CORDON_WAVE_SHUFFLE(kind)                                                                  \
    template <class Value> CORDON_DEVICE auto __shfl##kind(Value value, unsigned operand, int width = warpSize) \
    { return __shfl##kind##_sync(__activemask(), value, operand, width); }
CORDON_WAVE_SHUFFLE() CORDON_WAVE_SHUFFLE(_up) CORDON_WAVE_SHUFFLE(_down) CORDON_WAVE_SHUFFLE(_xor)
CORDON_DEVICE cordon_mask __ballot(int vote) { return __ballot_sync(__activemask(), vote); }
CORDON_DEVICE cordon_mask __ballot64(int vote) { return __ballot(vote); }
CORDON_DEVICE int __any(int vote) { return !!__ballot(vote); }
CORDON_DEVICE int __all(int vote) { return !__ballot(!vote); }
template <class Value> CORDON_DEVICE cordon_mask __match_any(Value value) { return __match_any_sync(__activemask(), value); }
CORDON_DEVICE unsigned __lane_id() { return cordon_lane(); }
CORDON_DEVICE cordon_mask __lanemask_eq() { return 1ULL << cordon_lane(); }
CORDON_DEVICE cordon_mask __lanemask_lt() { return __lanemask_eq() - 1; }
CORDON_DEVICE cordon_mask __lanemask_gt() { return -2ULL << cordon_lane(); }

#define CORDON_AMD(Result, name, parameters, ...) CORDON_DEVICE Result __builtin_amdgcn_##name parameters { return __VA_ARGS__; }
#define CORDON_AMD_AXIS(axis)                                                                      \
    CORDON_AMD(unsigned, workitem_id_##axis, (), threadIdx.axis) CORDON_AMD(unsigned, workgroup_id_##axis, (), blockIdx.axis) \
    CORDON_AMD(unsigned short, workgroup_size_##axis, (), blockDim.axis)
CORDON_AMD_AXIS(x) CORDON_AMD_AXIS(y) CORDON_AMD_AXIS(z)
CORDON_AMD(unsigned, wavefrontsize, (), warpSize)

CORDON_AMD(void, s_barrier, (), __syncthreads())
CORDON_AMD(void, wave_barrier, (), __syncwarp(__activemask()))
CORDON_AMD(void, fence, (int, const char *), __threadfence())
/* Hints for the scheduler, and waits for what is always done here. */
CORDON_AMD(void, s_waitcnt, (int)) CORDON_AMD(void, s_sleep, (int)) CORDON_AMD(void, s_setprio, (short))
CORDON_AMD(void, sched_barrier, (int)) CORDON_AMD(void, sched_group_barrier, (int, int, int)) CORDON_AMD(void, iglp_opt, (int))

CORDON_AMD(cordon_mask, read_exec, (), __activemask())
CORDON_AMD(cordon_mask, ballot_w64, (bool vote), __ballot(vote))
CORDON_AMD(int, readlane, (int value, int lane), __shfl(value, lane))
CORDON_AMD(int, readfirstlane, (int value), __shfl(value, __builtin_ctzll(__activemask())))
CORDON_AMD(unsigned, mbcnt_lo, (unsigned mask, unsigned base), base + __popcll(mask & __lanemask_lt()))
CORDON_AMD(unsigned, mbcnt_hi, (unsigned mask, unsigned base), base + __popcll(mask & __lanemask_lt() >> 32))

/* The value of another lane; `otherwise` if that is inactive, or is -1 for none. */
CORDON_DEVICE int cordon_from_lane(int value, int lane, int otherwise)
{
    bool is_there = lane >= 0 && __activemask() >> lane & 1;
    value = __shfl(value, is_there ? lane : cordon_lane());
    return is_there ? value : otherwise;
}
CORDON_AMD(int, ds_bpermute, (int address, int value), cordon_from_lane(value, address >> 2 & 63, 0))

CORDON_DEVICE int __builtin_amdgcn_ds_swizzle(int value, int pattern)
{
    int lane = cordon_lane();
    if (pattern >= 0xc000)
        CORDON_UNSUPPORTED("this mode of __builtin_amdgcn_ds_swizzle");
    int in_quad = (lane & ~3) | (pattern >> lane % 4 * 2 & 3);
    int by_masks = (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
    return cordon_from_lane(value, pattern & 0x8000 ? in_quad : by_masks, 0);
}

/* The lane that a DPP control of gfx9 reads, in rows of 16; or -1. */
CORDON_DEVICE int cordon_dpp_source(int control, int lane)
{
    int row = lane & ~15, at = lane & 15, step = control & 15;
    if (control < 0x100)
        return (lane & ~3) | (control >> lane % 4 * 2 & 3);
    switch (control < 0x130 || control >= 0x150 ? control & ~15 : control) {
    case 0x100: return at + step < 16 ? lane + step : -1;
    case 0x110: return at >= step ? lane - step : -1;
    case 0x120: return row | ((at - step) & 15);
    case 0x130: return lane < 63 ? lane + 1 : -1;
    case 0x134: return (lane + 1) & 63;
    case 0x138: return lane - 1;
    case 0x13c: return (lane - 1) & 63;
    case 0x140: return lane ^ 15;
    case 0x141: return lane ^ 7;
    case 0x142: return row - 1;
    case 0x143: return lane >= 32 ? 31 : -1;
    case 0x150: return row | step;
    }
    CORDON_UNSUPPORTED("this DPP control");
    return -1;
}

CORDON_DEVICE int __builtin_amdgcn_update_dpp(int old, int value, int control, int rows, int banks, bool zeroes)
{
    int lane = cordon_lane();
    value = cordon_from_lane(value, cordon_dpp_source(control, lane), zeroes ? 0 : old);
    return rows >> lane / 16 & banks >> lane / 4 % 4 & 1 ? value : old;
}
CORDON_AMD(int, mov_dpp, (int value, int control, int rows, int banks, bool zeroes),
           __builtin_amdgcn_update_dpp(value, value, control, rows, banks, zeroes))

CORDON_AMD(float, rcpf, (float x), 1 / x) CORDON_AMD(float, rsqf, (float x), rsqrtf(x))
CORDON_AMD(float, sqrtf, (float x), sqrtf(x)) CORDON_AMD(float, exp2f, (float x), exp2f(x))
CORDON_AMD(float, logf, (float x), log2f(x))
CORDON_AMD(float, fmed3f, (float a, float b, float c), fmaxf(fminf(a, b), fminf(fmaxf(a, b), c)))
CORDON_AMD(unsigned, alignbit, (unsigned high, unsigned low, unsigned shift), __funnelshift_r(low, high, shift))
CORDON_AMD(unsigned, ubfe, (unsigned bits, unsigned start, unsigned length), bits >> start % 32 & ((1U << length % 32) - 1))
CORDON_AMD(int, sdot4, (int a, int b, int sum, bool clamps),
           clamps ? max(min((long long)cordon_dot(a, b, 0) + sum, (long long)INT_MAX), (long long)INT_MIN) : cordon_dot(a, b, sum))
CORDON_AMD(unsigned, udot4, (unsigned a, unsigned b, unsigned sum, bool clamps),
           clamps ? __builtin_elementwise_add_sat(cordon_dot(a, b, 0U), sum) : cordon_dot(a, b, sum))
typedef _Float16 cordon_two_halves __attribute__((ext_vector_type(2)));
CORDON_AMD(float, fdot2, (cordon_two_halves a, cordon_two_halves b, float sum, bool), (double)a.x * b.x + (double)a.y * b.y + sum)

/* Selectors 8 to 11 spread the sign of an odd byte, 12 is zero, and the rest are all ones. */
CORDON_DEVICE unsigned __builtin_amdgcn_perm(unsigned high, unsigned low, unsigned selectors)
{
    unsigned result = 0;
    for (int at = 0; at < 32; at += 8) {
        unsigned choice = selectors >> at & 0xff, sign = cordon_join(low, high) >> choice % 4 * 16 >> 15 & 1;
        result |= (choice < 8 ? cordon_join(low, high) >> choice * 8 & 0xff : choice < 12 ? sign * 0xff : choice == 12 ? 0 : 0xff) << at;
    }
    return result;
}
/* clang-format on */
