/* The element types of tensors, and conversion between them and double. Generation and comparison
 * work in doubles, so this is the only code that knows each dtype's encoding. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    DTYPE_F64,
    DTYPE_F32,
    DTYPE_F16,
    DTYPE_BF16,
    DTYPE_F8E4M3,
    DTYPE_F8E5M2,
    DTYPE_I8,
    DTYPE_I16,
    DTYPE_I32,
    DTYPE_I64,
    DTYPE_U8,
    DTYPE_U16,
    DTYPE_U32,
    DTYPE_U64,
    DTYPE_BOOL,
} DType;

enum { DTYPE_COUNT = DTYPE_BOOL + 1 };

typedef struct {
    const char *name;
    const char *long_name; /* as NumPy and PyTorch spell it */
    size_t size;
    bool is_float;
    int64_t min, max;  /* integers only; u64 stops at INT64_MAX, as expressions do */
    double rtol, atol; /* the fixed tolerances, for when tolerance.h does not scale them */
    /* What guard zones hold. In floats it is a signalling NaN, which any arithmetic changes. */
    uint64_t guard_bits;
} DTypeInfo;

const DTypeInfo *dtype_info(DType dtype);
bool dtype_from_name(const char *name, DType *dtype);

/* The same, but also takes the name as C, CUDA, NumPy and PyTorch spell it. */
bool dtype_from_spelling(const char *text, DType *dtype);

void dtype_to_doubles(DType dtype, const void *from, double *to, int64_t count);

/* Rounds to nearest, ties to even. Integers and fp8 saturate; NaN becomes 0 in an integer. */
void dtype_from_doubles(DType dtype, const double *from, void *to, int64_t count);

/* Formats one element, with enough digits to tell it from the adjacent values of its dtype. */
char *dtype_format(DType dtype, const void *element);
