/* nvcuda::wmma, on top of mma instructions. A fragment is a grid of the tiles that one of those
 * takes, so an accumulator's elements lie where they do on a device. */
#pragma once

#include <cuda_bf16.h>

#define __CUDA_MMA_H__

extern "C" __device__ void cordon_sim_check_matrix(const void *matrix, unsigned unit,
                                                   unsigned stride);

/* clang-format off */
namespace nvcuda {
namespace wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };
namespace precision { struct tf32; }
namespace experimental {
namespace precision { struct u4; struct s4; struct b1; }
enum bmmaBitOp { bmmaBitOpXOR = 1, bmmaBitOpAND };
enum bmmaAccumulateOp { bmmaAccumulateOpPOPC = 1 };
}

CORDON_DEVICE float __float_to_tf32(float value)
{ return __uint_as_float(CORDON_PTX(unsigned, "r", "cvt.rna.tf32.f32 %0, %1", "f"(value))); }

/* What a fragment stores, and how many of its elements each stored value packs. */
template <class Type, class Stored = Type, int Packed = 1> struct cordon_storage { typedef Stored type; enum { packed = Packed }; };
template <> struct cordon_storage<precision::tf32> : cordon_storage<float> {};
template <> struct cordon_storage<experimental::precision::u4> : cordon_storage<int, unsigned, 8> {};
template <> struct cordon_storage<experimental::precision::s4> : cordon_storage<int, int, 8> {};
template <> struct cordon_storage<experimental::precision::b1> : cordon_storage<int, unsigned, 32> {};

/* An instruction has up to 16 rows and 8 columns, so 8 by 32 is done as its transpose. */
template <class Use, int M, int N, int K, class Type, class Layout = void> struct fragment {
    typedef typename cordon_storage<Type>::type storage_element_type, element_type;
    enum {
        cordon_is_sum = cordon_same<Use, accumulator>, cordon_packed = cordon_storage<Type>::packed,
        cordon_is_turned = M < N, cordon_is_left = cordon_same<Use, matrix_a> != cordon_is_turned,
        cordon_rows = M < N ? N : M, cordon_halves = cordon_rows > 8 ? 2 : 1,
        cordon_in_register = sizeof(element_type) < 4 ? 4 / sizeof(element_type) : 1,
        num_storage_elements = (cordon_is_sum ? M * N : (cordon_same<Use, matrix_a> ? M : N) * K) / 32 / cordon_packed,
        num_elements = num_storage_elements * cordon_packed,
    };
    alignas(4) alignas(element_type) element_type x[num_storage_elements];

    /* CUDA asks for 32 bytes, but its own samples step by a tile's row where that is shorter. */
    static CORDON_DEVICE void cordon_check(const void *matrix, unsigned stride, bool is_by_rows)
    {
        unsigned row = is_by_rows ? (cordon_same<Use, matrix_a> ? K : N) : (cordon_same<Use, matrix_b> ? K : M);
        unsigned row_bytes = row * sizeof(element_type) / cordon_packed;
        cordon_sim_check_matrix(matrix, row_bytes < 32 ? row_bytes : 32, stride * sizeof(element_type) / cordon_packed);
    }

    /* The offset of x[index] in a matrix. For an input, `along` is k and `across` its row or column. */
    static CORDON_DEVICE size_t cordon_offset(int index, unsigned stride, bool is_by_rows)
    {
        int group = cordon_lane() / 4, place = cordon_lane() % 4, along, across;
        if (cordon_is_sum) {
            int tile = index / (2 * cordon_halves), tiles_down = cordon_rows / (8 * cordon_halves);
            across = (tile % tiles_down * cordon_halves + index / 2 % cordon_halves) * 8 + group;
            along = tile / tiles_down * 8 + place * 2 + index % 2;
            return is_by_rows != cordon_is_turned ? (size_t)across * stride + along : (size_t)along * stride + across;
        }
        int word = index / cordon_in_register, halves = cordon_is_left ? cordon_halves : 1;
        int steps = K / cordon_packed / cordon_in_register / 4;
        across = (word / (halves * steps) * halves + word % halves) * 8 + group;
        along = (word / halves % steps * 4 + place) * cordon_in_register + index % cordon_in_register;
        return is_by_rows == cordon_same<Use, matrix_a> ? (size_t)across * (stride / cordon_packed) + along : (size_t)along * stride + across;
    }
};

#define CORDON_FRAGMENT template <class Use, int M, int N, int K, class Type, class Layout, class Value> CORDON_DEVICE void
#define CORDON_EACH_ELEMENT _Pragma("unroll") for (int at = 0; at < part.num_storage_elements; at++)

CORDON_FRAGMENT fill_fragment(fragment<Use, M, N, K, Type, Layout> &part, const Value &value)
{ CORDON_EACH_ELEMENT part.x[at] = value; }

CORDON_FRAGMENT load_matrix_sync(fragment<Use, M, N, K, Type, Layout> &part, const Value *matrix, unsigned stride,
                                 layout_t layout = cordon_same<Layout, row_major> ? mem_row_major : mem_col_major)
{
    part.cordon_check(matrix, stride, layout == mem_row_major);
    __syncwarp();
    CORDON_EACH_ELEMENT part.x[at] = ((const typename cordon_storage<Type>::type *)matrix)[part.cordon_offset(at, stride, layout == mem_row_major)];
    __syncwarp();
}

CORDON_FRAGMENT store_matrix_sync(Value *matrix, const fragment<Use, M, N, K, Type, Layout> &part, unsigned stride, layout_t layout)
{
    part.cordon_check(matrix, stride, layout == mem_row_major);
    __syncwarp();
    CORDON_EACH_ELEMENT matrix[part.cordon_offset(at, stride, layout == mem_row_major)] = part.x[at];
    __syncwarp();
}

/* One instruction, on registers of the accumulator `d`, which it updates, and of `a` and `b`. */
template <class Input, class Sum, int Variant = 0> struct cordon_mma;
#define CORDON_MMA(Input, Sum, Variant, Word, text, ...)                                           \
    template <> struct cordon_mma<Input, Sum, Variant> {                                           \
        typedef Word word;                                                                         \
        static CORDON_DEVICE void run(Word *d, const Word *a, const Word *b) { asm volatile("mma.sync.aligned." text ";" : __VA_ARGS__); } \
    };
#define CORDON_D2 "+r"(d[0]), "+r"(d[1])
#define CORDON_D4 CORDON_D2, "+r"(d[2]), "+r"(d[3])
#define CORDON_A4_B2 "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1])
#define CORDON_MMA_FLOAT(Input, shape, type)                                                       \
    CORDON_MMA(Input, float, 0, unsigned, shape ".row.col.f32" type type ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}", \
               CORDON_D4 : CORDON_A4_B2)
#define CORDON_MMA_BYTES(Input, Variant, types)                                                    \
    CORDON_MMA(Input, int, Variant, unsigned, "m16n8k16.row.col" types ".s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3}", \
               CORDON_D4 : "r"(a[0]), "r"(a[1]), "r"(b[0]))
#define CORDON_MMA_SMALL(Input, Variant, shape, types)                                             \
    CORDON_MMA(experimental::precision::Input, int, Variant, unsigned, shape ".row.col" types " {%0, %1}, {%2}, {%3}, {%0, %1}", \
               CORDON_D2 : "r"(a[0]), "r"(b[0]))
CORDON_MMA_FLOAT(__half, "m16n8k16", ".f16") CORDON_MMA_FLOAT(__nv_bfloat16, "m16n8k16", ".bf16")
CORDON_MMA_FLOAT(precision::tf32, "m16n8k8", ".tf32")
CORDON_MMA(__half, __half, 0, unsigned, "m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1}", CORDON_D2 : CORDON_A4_B2)
CORDON_MMA(double, double, 0, double, "m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1}", "+d"(d[0]), "+d"(d[1]) : "d"(a[0]), "d"(b[0]))
CORDON_MMA_BYTES(signed char, 0, ".s32.s8.s8") CORDON_MMA_BYTES(signed char, 1, ".satfinite.s32.s8.s8")
CORDON_MMA_BYTES(unsigned char, 0, ".s32.u8.u8") CORDON_MMA_BYTES(unsigned char, 1, ".satfinite.s32.u8.u8")
CORDON_MMA_SMALL(s4, 0, "m8n8k32", ".s32.s4.s4.s32") CORDON_MMA_SMALL(s4, 1, "m8n8k32", ".satfinite.s32.s4.s4.s32")
CORDON_MMA_SMALL(u4, 0, "m8n8k32", ".s32.u4.u4.s32") CORDON_MMA_SMALL(u4, 1, "m8n8k32", ".satfinite.s32.u4.u4.s32")
CORDON_MMA_SMALL(b1, 0, "m8n8k128", ".s32.b1.b1.s32.xor.popc") CORDON_MMA_SMALL(b1, 1, "m8n8k128", ".s32.b1.b1.s32.and.popc")

template <class Instruction, class Sum, class Left, class Right> CORDON_DEVICE void cordon_multiply(Sum &sum, const Left &left, const Right &right)
{
    typedef typename Instruction::word Word;
    Word d[sizeof sum / sizeof(Word)], a[sizeof left / sizeof(Word)], b[sizeof right / sizeof(Word)];
    __builtin_memcpy(d, &sum, sizeof d), __builtin_memcpy(a, &left, sizeof a), __builtin_memcpy(b, &right, sizeof b);
    constexpr int down = Sum::cordon_rows / (8 * Sum::cordon_halves), tiles = Sum::num_elements / (2 * Sum::cordon_halves);
    _Pragma("unroll") for (int tile = 0; tile < tiles; tile++)
        Instruction::run(d + tile * (sizeof d / sizeof *d / tiles), a + tile % down * (sizeof a / sizeof *a / down),
                         b + tile / down * (sizeof b / sizeof *b / (tiles / down)));
    __builtin_memcpy((void *)&sum, d, sizeof d);
}

/* `variant` saturates integers, and for bits takes `and` in place of `xor`. */
template <int M, int N, int K, class Sum, class Addend, class Input, class LayoutA, class LayoutB>
CORDON_DEVICE void mma_sync(fragment<accumulator, M, N, K, Sum> &result, const fragment<matrix_a, M, N, K, Input, LayoutA> &a,
                            const fragment<matrix_b, M, N, K, Input, LayoutB> &b, const fragment<accumulator, M, N, K, Addend> &part,
                            bool variant = false)
{
    typedef cordon_mma<Input, Sum, cordon_same<Sum, int>> Other;
    fragment<accumulator, M, N, K, Sum> sum;
    CORDON_EACH_ELEMENT sum.x[at] = part.x[at];
    if constexpr (M < N)
        variant ? cordon_multiply<Other>(sum, b, a) : cordon_multiply<cordon_mma<Input, Sum>>(sum, b, a);
    else
        variant ? cordon_multiply<Other>(sum, a, b) : cordon_multiply<cordon_mma<Input, Sum>>(sum, a, b);
    result = sum;
}

template <class Sum, class Left, class Right>
CORDON_DEVICE void bmma_sync(Sum &result, const Left &a, const Right &b, const Sum &addend,
                             experimental::bmmaBitOp operation = experimental::bmmaBitOpXOR,
                             experimental::bmmaAccumulateOp = experimental::bmmaAccumulateOpPOPC)
{ mma_sync(result, a, b, addend, operation == experimental::bmmaBitOpAND); }

} // namespace wmma
} // namespace nvcuda
/* clang-format on */
