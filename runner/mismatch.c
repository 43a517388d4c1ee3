#include "runner/mismatch.h"

#include "runner/format/plan.h"

#include <string.h>

static bool still_poisoned(const Tensor *tensor, TensorFileEntry entry, const char *got,
                           size_t offset)
{
    static const uint64_t float_poison = UINT64_MAX;
    const void *poison = entry.initial ? (void *)(entry.initial + offset) : &float_poison;
    return tensor->init.kind == INIT_POISON &&
           memcmp(got + offset, poison, dtype_info(tensor->dtype)->size) == 0;
}

char *mismatch_describe_element(const Tensor *tensor, TensorFileEntry entry, const char *got,
                                int64_t index)
{
    size_t offset = (size_t)index * dtype_info(tensor->dtype)->size;
    g_autofree char *name = tensor_element_name(tensor, index);
    g_autofree char *value = dtype_format(tensor->dtype, got + offset);
    g_autofree char *wanted =
        dtype_format(tensor->dtype, (entry.want ? entry.want : entry.initial) + offset);
    return g_strdup_printf("%s: got %s%s, wanted %s", name, value,
                           still_poisoned(tensor, entry, got, offset) ? " (never written)" : "",
                           wanted);
}

json_t *mismatch_map(Tolerance *tolerance, const char *got, int threads)
{
    const Tensor *tensor = tolerance->tensor;
    DifferenceMap map = compare_map(tolerance, got, threads);
    json_t *rows = json_array();
    for (int row = 0; row < map.rows; row++)
        json_array_append_new(rows, json_stringn(map.cells + row * map.columns, map.columns));
    return json_pack("{so so s[II] s[II] so}", "tensor", json_text(tensor->name), "shape",
                     plan_shape_to_json(tensor), "matrix", (json_int_t)map.height,
                     (json_int_t)map.width, "cell", (json_int_t)map.cell_height,
                     (json_int_t)map.cell_width, "rows", rows);
}

void mismatch_explain_tolerance(Tolerance *tolerance, Difference difference, Result *result)
{
    if (difference.is_drift) {
        result_add_detail(result,
                          "tolerance: by default an fp8 element may be one step off, but not over "
                          "a third of a run of them, as here");
        return;
    }
    g_autofree char *reason = NULL;
    g_autofree char *name = tensor_element_name(tolerance->tensor, difference.worst);
    double bound = tolerance_explain(tolerance, difference.worst, &reason);
    if (tolerance->tensor->rule == TOLERANCE_STATED)
        result_add_detail(result, "tolerance: %s", reason);
    else
        result_add_detail(result, "tolerance: %.3g at %s, by %s", bound, name, reason);
}
