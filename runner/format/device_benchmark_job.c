#include "runner/format/device_benchmark_job.h"

#include "base/text.h"

#include <inttypes.h>

const char *const PRECISION_NAMES[] = {"fp32", "tf32", "fp16", "bf16", "fp8", NULL};

json_t *matmul_to_json(const Matmul *matmul)
{
    return json_pack("{ss sI sI sI}", "dtype", PRECISION_NAMES[matmul->precision], "m",
                     (json_int_t)matmul->m, "n", (json_int_t)matmul->n, "k", (json_int_t)matmul->k);
}

Matmul matmul_from_json(const json_t *object)
{
    return (Matmul){(Precision)text_index(PRECISION_NAMES, json_get_text(object, "dtype")),
                    json_get_int(object, "m"), json_get_int(object, "n"),
                    json_get_int(object, "k")};
}

char *matmul_shape_name(const Matmul *matmul)
{
    return g_strdup_printf("%" PRId64 "x%" PRId64 "x%" PRId64, matmul->m, matmul->n, matmul->k);
}
