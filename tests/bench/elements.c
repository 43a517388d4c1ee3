/* Gives rows_elements.py the comparison and the generator, on arrays that NumPy also gets. */
#include "golden/compare.h"
#include "golden/generate.h"

#pragma GCC visibility push(default)
int64_t elements_compare(const char *dtype, int64_t count, int threads, const void *got,
                         const void *want);
void elements_generate(const char *dtype, int64_t count, int threads, void *data, int64_t highest);
#pragma GCC visibility pop

static Tensor describe(const char *dtype, int64_t count)
{
    Tensor tensor = {.name = "x", .rank = 1, .shape = {count}};
    dtype_from_name(dtype, &tensor.dtype);
    tensor.rule = dtype_info(tensor.dtype)->is_float ? TOLERANCE_DEFAULT : TOLERANCE_STATED;
    return tensor;
}

int64_t elements_compare(const char *dtype, int64_t count, int threads, const void *got,
                         const void *want)
{
    Tensor tensor = describe(dtype, count);
    return compare_values(&(Tolerance){&tensor, want}, got, threads).count;
}

/* Floats are normal, and integers uniform from 0 to `highest`. */
void elements_generate(const char *dtype, int64_t count, int threads, void *data, int64_t highest)
{
    Tensor tensor = describe(dtype, count);
    tensor.init = (Init){.kind = dtype_info(tensor.dtype)->is_float ? INIT_NORMAL : INIT_UNIFORM,
                         .high.integer = highest};
    generate_tensor(&tensor, 1, threads, data);
}
