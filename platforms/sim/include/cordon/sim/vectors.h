/* float4 and its kin, with the vendors' alignments. */
#pragma once

/* clang-format off */
#if CORDON_SIM_CUDA
#define CORDON_CONSTRUCTORS(Vector, Type, ...)
#else
/* Only HIP's have constructors: from one value for all, and the one that is given. */
#define CORDON_CONSTRUCTORS(Vector, Type, all, ...)                                                \
    Vector() = default;                                                                            \
    CORDON_BOTH constexpr explicit Vector(Type a) : Vector all {}                                \
    CORDON_BOTH constexpr Vector __VA_ARGS__ {}
#endif

#define CORDON_VECTORS_BUT_3(name, Type)                                                           \
    struct name##1 { Type x; };                                                                    \
    struct alignas(2 * sizeof(Type)) name##2 {                                                     \
        Type x, y;                                                                                 \
        CORDON_CONSTRUCTORS(name##2, Type, (a, a),                                                 \
                            (Type a, Type b) : x(a), y(b))                                         \
    };                                                                                             \
    struct alignas(sizeof(Type) < 4 ? 4 * sizeof(Type) : 16) name##4 {                             \
        Type x, y, z, w;                                                                           \
        CORDON_CONSTRUCTORS(name##4, Type, (a, a, a, a),                                           \
                            (Type a, Type b, Type c, Type d) : x(a), y(b), z(c), w(d))             \
    };                                                                                             \
    CORDON_BOTH constexpr name##1 make_##name##1(Type x) { return {x}; }                                \
    CORDON_BOTH constexpr name##2 make_##name##2(Type x, Type y) { return {x, y}; }                     \
    CORDON_BOTH constexpr name##3 make_##name##3(Type x, Type y, Type z) { return {x, y, z}; }          \
    CORDON_BOTH constexpr name##4 make_##name##4(Type x, Type y, Type z, Type w)                        \
    { return {x, y, z, w}; }                                                                       \
    CORDON_HIP_VECTORS(name, Type)
#define CORDON_VECTORS(name, Type)                                                                 \
    struct name##3 {                                                                               \
        Type x, y, z;                                                                              \
        CORDON_CONSTRUCTORS(name##3, Type, (a, a, a),                                              \
                            (Type a, Type b, Type c) : x(a), y(b), z(c))                           \
    };                                                                                             \
    CORDON_VECTORS_BUT_3(name, Type)
/* clang-format on */

#if CORDON_SIM_CUDA
#define CORDON_HIP_VECTORS(name, Type)
#else
/* Only HIP's vectors have arithmetic. */
template <class Vector> struct cordon_vector {
};
#define CORDON_HIP_VECTOR(Vector, Type)                                                            \
    template <> struct cordon_vector<Vector> {                                                     \
        typedef Type element;                                                                      \
    };
#define CORDON_HIP_VECTORS(name, Type)                                                             \
    CORDON_HIP_VECTOR(name##1, Type)                                                               \
    CORDON_HIP_VECTOR(name##2, Type)                                                               \
    CORDON_HIP_VECTOR(name##3, Type) CORDON_HIP_VECTOR(name##4, Type)

template <class Vector, class Element> CORDON_BOTH Vector cordon_splat(Element value)
{
    Element all[sizeof(Vector) / sizeof value];
    for (Element &each : all)
        each = value;
    return cordon_bits<Vector>(all);
}

#define CORDON_FOR_VECTOR                                                                          \
    template <class Vector, class = typename cordon_vector<Vector>::element> CORDON_BOTH
#define CORDON_SCALAR typename cordon_vector<Vector>::element
/* clang-format off */
#define CORDON_VECTOR_OPERATOR(sign)                                                               \
    CORDON_FOR_VECTOR Vector operator sign(Vector a, Vector b)                                     \
    {                                                                                              \
        CORDON_SCALAR all[sizeof a / sizeof a.x];                                                  \
        for (unsigned at = 0; at < sizeof a / sizeof a.x; at++)                                    \
            all[at] = ((CORDON_SCALAR *)&a)[at] sign ((CORDON_SCALAR *)&b)[at];                    \
        return cordon_bits<Vector>(all);                                                           \
    }                                                                                              \
    CORDON_FOR_VECTOR Vector operator sign(Vector a, CORDON_SCALAR b)                              \
    { return a sign cordon_splat<Vector>(b); }                                                     \
    CORDON_FOR_VECTOR Vector operator sign(CORDON_SCALAR a, Vector b)                              \
    { return cordon_splat<Vector>(a) sign b; }                                                     \
    CORDON_FOR_VECTOR Vector &operator sign##=(Vector &a, Vector b) { return a = a sign b; }       \
    CORDON_FOR_VECTOR Vector &operator sign##=(Vector &a, CORDON_SCALAR b) { return a = a sign b; }
CORDON_VECTOR_OPERATOR(+) CORDON_VECTOR_OPERATOR(-) CORDON_VECTOR_OPERATOR(*)
CORDON_VECTOR_OPERATOR(/) CORDON_VECTOR_OPERATOR(&) CORDON_VECTOR_OPERATOR(|)
CORDON_VECTOR_OPERATOR(^) CORDON_VECTOR_OPERATOR(%) CORDON_VECTOR_OPERATOR(<<)
CORDON_VECTOR_OPERATOR(>>)
CORDON_FOR_VECTOR bool operator==(Vector a, Vector b)
{
    bool are_equal = true;
    for (unsigned at = 0; at < sizeof a / sizeof a.x; at++)
        are_equal &= ((CORDON_SCALAR *)&a)[at] == ((CORDON_SCALAR *)&b)[at];
    return are_equal;
}
CORDON_FOR_VECTOR bool operator!=(Vector a, Vector b) { return !(a == b); }
CORDON_FOR_VECTOR Vector operator~(Vector a) { return a ^ -1; }
CORDON_FOR_VECTOR Vector operator-(Vector a) { return a * -1; }
/* clang-format on */
#endif

CORDON_VECTORS(char, signed char)
CORDON_VECTORS(uchar, unsigned char)
CORDON_VECTORS(short, short)
CORDON_VECTORS(ushort, unsigned short)
CORDON_VECTORS(int, int)
CORDON_VECTORS_BUT_3(uint, unsigned)
CORDON_VECTORS(long, long)
CORDON_VECTORS(ulong, unsigned long)
CORDON_VECTORS(longlong, long long)
CORDON_VECTORS(ulonglong, unsigned long long)
CORDON_VECTORS(float, float)
CORDON_VECTORS(double, double)

#if CORDON_SIM_CUDA
/* clang-format off */
#define CORDON_ALIGNED_VECTOR(name, Type, bytes)                                                   \
    struct alignas(bytes) name##4_##bytes##a { Type x, y, z, w; };                                 \
    CORDON_BOTH constexpr name##4_##bytes##a make_##name##4_##bytes##a(Type x, Type y, Type z, Type w) { return {x, y, z, w}; }
#define CORDON_ALIGNED_VECTORS(name, Type) CORDON_ALIGNED_VECTOR(name, Type, 16) CORDON_ALIGNED_VECTOR(name, Type, 32)
CORDON_ALIGNED_VECTORS(long, long) CORDON_ALIGNED_VECTORS(ulong, unsigned long) CORDON_ALIGNED_VECTORS(double, double)
CORDON_ALIGNED_VECTORS(longlong, long long) CORDON_ALIGNED_VECTORS(ulonglong, unsigned long long)
/* clang-format on */
#endif

            struct dim3 {
    unsigned x, y, z;
    CORDON_BOTH constexpr dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
        : x(width), y(height), z(depth)
    {
    }
    CORDON_BOTH constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z)
    {
    }
    CORDON_BOTH constexpr operator uint3() const
    {
        return {x, y, z};
    }
};
