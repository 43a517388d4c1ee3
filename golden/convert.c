#include "golden/convert.h"

#include "golden/parallel.h"
#include "golden/vector.h"

#include <glib.h>

typedef struct {
    DType from_dtype, to_dtype;
    const char *from;
    char *to;
} Conversion;

DType convert_numpy_dtype(DType dtype)
{
    bool is_foreign = dtype == DTYPE_BF16 || dtype == DTYPE_F8E4M3 || dtype == DTYPE_F8E5M2;
    return is_foreign ? DTYPE_F32 : dtype;
}

static void convert_range(int64_t begin, int64_t end, void *data)
{
    const Conversion *job = data;
    size_t from_size = dtype_info(job->from_dtype)->size, to_size = dtype_info(job->to_dtype)->size;
    if (job->from_dtype == job->to_dtype) {
        memcpy(job->to + begin * to_size, job->from + begin * to_size,
               (size_t)(end - begin) * to_size);
        return;
    }
    for (int64_t first = begin; first < end; first += VECTOR_CHUNK) {
        double values[VECTOR_CHUNK];
        int64_t count = MIN(VECTOR_CHUNK, end - first);
        dtype_to_doubles(job->from_dtype, job->from + first * from_size, values, count);
        dtype_from_doubles(job->to_dtype, values, job->to + first * to_size, count);
    }
}

void convert_elements(DType from_dtype, const void *from, DType to_dtype, void *to, int64_t count,
                      int threads)
{
    parallel_for(count, threads, convert_range, &(Conversion){from_dtype, to_dtype, from, to});
}

void convert_copy(void *to, const void *from, size_t bytes, int threads)
{
    convert_elements(DTYPE_U8, from, DTYPE_U8, to, (int64_t)bytes, threads);
}
