/* Integer and bit intrinsics. */
#pragma once

/* clang-format off */
/* Mixed operands are converted as they are for arithmetic. These are not templates, so that they
 * win over std::min as the vendors' do. */
#define CORDON_MIN_MAX(Type, Left, Right)                                                          \
    inline constexpr Type min(Left a, Right b) { return (Type)b < (Type)a ? b : a; }               \
    inline constexpr Type max(Left a, Right b) { return (Type)a < (Type)b ? b : a; }
#define CORDON_MIN_MAX_SIGNS(Type)                                                                 \
    CORDON_MIN_MAX(Type, Type, Type) CORDON_MIN_MAX(unsigned Type, unsigned Type, unsigned Type)   \
    CORDON_MIN_MAX(unsigned Type, Type, unsigned Type) CORDON_MIN_MAX(unsigned Type, unsigned Type, Type)
CORDON_MIN_MAX_SIGNS(int) CORDON_MIN_MAX_SIGNS(long) CORDON_MIN_MAX_SIGNS(long long)

/* HIP lacks some of what follows, and projects that target both define it themselves. */
#if CORDON_SIM_CUDA
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }
inline unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
inline unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }
#endif

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __mul24(int a, int b) { return (long long)((int)((unsigned)a << 8) >> 8) * ((int)((unsigned)b << 8) >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }
inline int __hadd(int a, int b) { return ((long long)a + b) >> 1; }
inline int __rhadd(int a, int b) { return ((long long)a + b + 1) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return ((long long)a + b) >> 1; }
inline unsigned __urhadd(unsigned a, unsigned b) { return ((long long)a + b + 1) >> 1; }
inline unsigned __sad(int a, int b, unsigned c) { return (unsigned)max(a, b) - min(a, b) + c; }
inline unsigned __usad(unsigned a, unsigned b, unsigned c) { return max(a, b) - min(a, b) + c; }

inline unsigned long long cordon_join(unsigned low, unsigned high) { return (unsigned long long)high << 32 | low; }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) { return cordon_join(low, high) << (shift & 31) >> 32; }
inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) { return cordon_join(low, high) << min(shift, 32) >> 32; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) { return cordon_join(low, high) >> (shift & 31); }
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) { return cordon_join(low, high) >> min(shift, 32); }
/* clang-format on */

inline unsigned long long __brevll(unsigned long long x)
{
    x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
    x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
    return __builtin_bswap64((x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f));
}

inline unsigned __brev(unsigned x)
{
    return __brevll(x) >> 32;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector)
{
    unsigned result = 0;
    for (int at = 0; at < 4; at++)
        result |= (cordon_join(low, high) >> (selector >> 4 * at & 7) * 8 & 0xff) << 8 * at;
    return result;
}

/* The position of the `offset`th set bit from `base`, upwards or downwards. */
inline unsigned __fns(unsigned mask, unsigned base, int offset)
{
    if (offset == 0)
        return mask >> base & 1 ? base : -1U;
    for (int step = offset > 0 ? 1 : -1; base < 32; base += step)
        if (mask >> base & 1 && (offset -= step) == 0)
            return base;
    return -1U;
}

/* clang-format off */
#if CORDON_SIM_CUDA
#define CORDON_DOT(Type, Byte)                                                                     \
    inline Type __dp4a(Type a, Type b, Type sum)                                                   \
    {                                                                                              \
        for (int at = 0; at < 32; at += 8)                                                         \
            sum = (unsigned)sum + (Byte)(a >> at) * (Byte)(b >> at);                               \
        return sum;                                                                                \
    }
CORDON_DOT(int, signed char) CORDON_DOT(unsigned, unsigned char)
inline int __dp4a(char4 a, char4 b, int sum) { return __dp4a(cordon_bits<int>(a), cordon_bits<int>(b), sum); }

/* The SIMD intrinsics: `result` of the bytes or halves `a` and `b`, which lie in [low, high]. */
#define CORDON_SIMD_OF(name, Lane, least, result)                                                  \
    inline unsigned name(unsigned left, unsigned right)                                            \
    {                                                                                              \
        const int bits = 8 * sizeof(Lane), low = least, high = low + (1 << bits) - 1;              \
        unsigned all = 0;                                                                          \
        for (int at = 0; at < 32; at += bits) {                                                    \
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
