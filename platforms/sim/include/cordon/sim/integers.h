/* Integer and bit intrinsics. */
#pragma once

/* clang-format off */
/* Mixed operands are converted as they are for arithmetic. These are not templates, so that they
 * win over std::min as the vendors' do. */
#define CORDON_MIN_MAX(Type, Left, Right)                                                          \
    CORDON_BOTH constexpr Type min(Left a, Right b) { return (Type)b < (Type)a ? b : a; }               \
    CORDON_BOTH constexpr Type max(Left a, Right b) { return (Type)a < (Type)b ? b : a; }
#define CORDON_MIN_MAX_SIGNS(Type)                                                                 \
    CORDON_MIN_MAX(Type, Type, Type) CORDON_MIN_MAX(unsigned Type, unsigned Type, unsigned Type)   \
    CORDON_MIN_MAX(unsigned Type, Type, unsigned Type) CORDON_MIN_MAX(unsigned Type, unsigned Type, Type)
CORDON_MIN_MAX_SIGNS(int) CORDON_MIN_MAX_SIGNS(long) CORDON_MIN_MAX_SIGNS(long long)

/* HIP lacks some of what follows, and projects that target both define it themselves. */
#if CORDON_SIM_CUDA
CORDON_BOTH unsigned umin(unsigned a, unsigned b) { return min(a, b); }
CORDON_BOTH unsigned umax(unsigned a, unsigned b) { return max(a, b); }
CORDON_BOTH long long llmin(long long a, long long b) { return min(a, b); }
CORDON_BOTH long long llmax(long long a, long long b) { return max(a, b); }
CORDON_BOTH unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
CORDON_BOTH unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }
#endif

CORDON_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
CORDON_DEVICE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
CORDON_DEVICE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
CORDON_DEVICE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
CORDON_DEVICE int __ffs(int x) { return __builtin_ffs(x); }
CORDON_DEVICE int __ffsll(long long x) { return __builtin_ffsll(x); }
CORDON_DEVICE int __mul24(int a, int b) { return (long long)((int)((unsigned)a << 8) >> 8) * ((int)((unsigned)b << 8) >> 8); }
CORDON_DEVICE unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
CORDON_DEVICE int __mulhi(int a, int b) { return (long long)a * b >> 32; }
CORDON_DEVICE unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
CORDON_DEVICE long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
CORDON_DEVICE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }
CORDON_DEVICE int __hadd(int a, int b) { return ((long long)a + b) >> 1; }
CORDON_DEVICE int __rhadd(int a, int b) { return ((long long)a + b + 1) >> 1; }
CORDON_DEVICE unsigned __uhadd(unsigned a, unsigned b) { return ((long long)a + b) >> 1; }
CORDON_DEVICE unsigned __urhadd(unsigned a, unsigned b) { return ((long long)a + b + 1) >> 1; }
CORDON_DEVICE unsigned __sad(int a, int b, unsigned c) { return (unsigned)max(a, b) - min(a, b) + c; }
CORDON_DEVICE unsigned __usad(unsigned a, unsigned b, unsigned c) { return max(a, b) - min(a, b) + c; }

CORDON_BOTH unsigned long long cordon_join(unsigned low, unsigned high) { return (unsigned long long)high << 32 | low; }
CORDON_BOTH unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) { return cordon_join(low, high) << (shift & 31) >> 32; }
CORDON_BOTH unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) { return cordon_join(low, high) << min(shift, 32) >> 32; }
CORDON_BOTH unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) { return cordon_join(low, high) >> (shift & 31); }
CORDON_BOTH unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) { return cordon_join(low, high) >> min(shift, 32); }

CORDON_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
CORDON_DEVICE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
CORDON_DEVICE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector)
{ return CORDON_PTX(unsigned, "r", "prmt.b32 %0, %1, %2, %3", "r"(low), "r"(high), "r"(selector & 0x7777)); }
CORDON_DEVICE unsigned __fns(unsigned mask, unsigned base, int offset)
{ return CORDON_PTX(unsigned, "r", "fns.b32 %0, %1, %2, %3", "r"(mask), "r"(base), "r"(offset)); }

#define CORDON_DOT(name, opcode, Type, type)                                                       \
    CORDON_DEVICE Type name(Type a, Type b, Type sum)                                              \
    { return CORDON_PTX(Type, "r", opcode type type " %0, %1, %2, %3", "r"(a), "r"(b), "r"(sum)); }
#define CORDON_DOTS(name, opcode) CORDON_DOT(name, opcode, int, ".s32") CORDON_DOT(name, opcode, unsigned, ".u32")
#if !CORDON_SIM_CUDA
CORDON_DOTS(cordon_dot, "dp4a")
#else
CORDON_DOTS(__dp4a, "dp4a") CORDON_DOTS(__dp2a_lo, "dp2a.lo") CORDON_DOTS(__dp2a_hi, "dp2a.hi")
CORDON_DEVICE int __dp4a(char4 a, char4 b, int sum) { return __dp4a(cordon_bits<int>(a), cordon_bits<int>(b), sum); }

/* The SIMD intrinsics: `result` of the bytes or halves `a` and `b`, which lie in [low, high]. */
#define CORDON_SIMD_OF(name, Lane, least, result)                                                  \
    CORDON_DEVICE unsigned name(unsigned left, unsigned right)                                            \
    {                                                                                              \
        const int bits = 8 * sizeof(Lane), low = least, high = low + (1 << bits) - 1;              \
        unsigned all = 0;                                                                          \
        _Pragma("unroll") for (int at = 0; at < 32; at += bits) {                                  \
            int a = (Lane)(left >> at), b = (Lane)(right >> at);                                   \
            all |= ((unsigned)(result) & (high - low)) << at;                                      \
        }                                                                                          \
        return all;                                                                                \
    }
#define CORDON_SIMD_U(name, result) CORDON_SIMD_OF(name##4, uint8_t, 0, result) CORDON_SIMD_OF(name##2, uint16_t, 0, result)
#define CORDON_SIMD_S(name, result) CORDON_SIMD_OF(name##4, int8_t, -128, result) CORDON_SIMD_OF(name##2, int16_t, -32768, result)
#define CORDON_SIMD(name, result) CORDON_SIMD_U(name##u, result) CORDON_SIMD_S(name##s, result)
CORDON_SIMD_U(__vadd, a + b) CORDON_SIMD_U(__vsub, a - b)
CORDON_SIMD_U(__vaddus, min(a + b, high)) CORDON_SIMD_S(__vaddss, max(low, min(a + b, high)))
CORDON_SIMD_U(__vsubus, max(a - b, low)) CORDON_SIMD_S(__vsubss, max(low, min(a - b, high)))
CORDON_SIMD_U(__vcmpeq, -(a == b)) CORDON_SIMD_U(__vcmpne, -(a != b))
CORDON_SIMD(__vcmpgt, -(a > b)) CORDON_SIMD(__vcmplt, -(a < b))
CORDON_SIMD(__vmin, min(a, b)) CORDON_SIMD(__vmax, max(a, b)) CORDON_SIMD(__vabsdiff, max(a, b) - min(a, b))
#endif
/* clang-format on */
