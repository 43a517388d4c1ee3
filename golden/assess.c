#include "golden/assess.h"

#include "golden/generate.h"
#include "golden/vector.h"

#include <math.h>

static bool is_float_poison(const char *element, size_t size)
{
    return memcmp(element, &(uint64_t){UINT64_MAX}, size) == 0;
}

void assess_avoid_poison(const Tensor *tensor, char *elements)
{
    size_t size = dtype_info(tensor->dtype)->size, bytes = tensor_bytes(tensor);
    for (size_t at = 0; dtype_info(tensor->dtype)->is_float && at < bytes; at += size)
        if (is_float_poison(elements + at, size))
            elements[at + size - 1] = INT8_MAX;
}

/* Replaces each wanted NaN by a zero, which no tolerance takes into account. The kernel's element
 * becomes a zero too if it was a NaN other than poison, and otherwise a NaN, which matches nothing.
 */
static void mask_nans(Assessment *assessment)
{
    Tolerance *tolerance = &assessment->tolerance;
    DType dtype = tolerance->tensor->dtype;
    size_t size = dtype_info(dtype)->size, bytes = tensor_bytes(tolerance->tensor);
    int64_t total = tensor_count(tolerance->tensor);
    char **copies = assessment->copies;
    assessment->got = copies[0] = g_memdup2(assessment->got, bytes);
    tolerance->want = copies[1] = g_memdup2(tolerance->want, bytes);
    tolerance->initial = copies[2] = g_memdup2(tolerance->initial, bytes);
    g_assert(copies[0] && copies[1]);
    for (int64_t first = 0; first < total; first += VECTOR_CHUNK) {
        int64_t count = MIN(VECTOR_CHUNK, total - first);
        double values[3][VECTOR_CHUNK];
        for (int i = 0; i < 3 && copies[i]; i++)
            dtype_to_doubles(dtype, copies[i] + first * size, values[i], count);
        for (int64_t i = 0; i < count; i++) {
            size_t at = (size_t)(first + i) * size;
            if (copies[2] && (isnan(values[1][i]) || isnan(values[2][i])))
                memset(copies[2] + at, 0, size);
            if (!isnan(values[1][i]))
                continue;
            bool matches = isnan(values[0][i]) && !is_float_poison(copies[0] + at, size);
            memset(copies[0] + at, matches ? 0 : POISON_FLOAT_BYTE, size);
            memset(copies[1] + at, 0, size);
        }
    }
}

/* The sum of the squared errors over the sum of the squared wanted values. Infinities that match
 * count in neither. `worst` gets the element with the greatest error. */
static double measure_nmse(const Assessment *assessment, Difference *worst)
{
    const Tensor *tensor = assessment->tolerance.tensor;
    size_t size = dtype_info(tensor->dtype)->size;
    double errors = 0, wanted = 0;
    for (int64_t first = 0, total = tensor_count(tensor); first < total; first += VECTOR_CHUNK) {
        int64_t count = MIN(VECTOR_CHUNK, total - first);
        double got[VECTOR_CHUNK], want[VECTOR_CHUNK];
        dtype_to_doubles(tensor->dtype, assessment->got + first * size, got, count);
        dtype_to_doubles(tensor->dtype, assessment->tolerance.want + first * size, want, count);
        for (int64_t i = 0; i < count; i++) {
            double error = got[i] == want[i] ? 0 : fabs(got[i] - want[i]);
            error = isnan(error) ? INFINITY : error;
            errors += error * error;
            wanted += isfinite(want[i]) ? want[i] * want[i] : 0;
            if (error > worst->worst_error)
                *worst = (Difference){1, first + i, first + i, error};
        }
    }
    return errors > 0 ? errors / wanted : 0;
}

/* A single byte is too likely to have the value of its poison by chance. */
static Difference find_unwritten(const Tensor *tensor, const char *got, const char *poison)
{
    const DTypeInfo *info = dtype_info(tensor->dtype);
    Difference found = {0};
    if (tensor->init.kind != INIT_POISON || !(info->is_float || (poison && info->size > 1)))
        return found;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        const char *element = got + i * info->size;
        if ((info->is_float ? is_float_poison(element, info->size)
                            : memcmp(element, poison + i * info->size, info->size) == 0) &&
            !found.count++)
            found.first = found.worst = i;
    }
    return found;
}

Assessment assess(const Tolerance *output, const char *got, const char *poison, int threads)
{
    const Tensor *tensor = output->tensor;
    Assessment made = {
        .tolerance = {tensor, output->want, output->initial, output->c, output->tensor_file},
        .got = got};
    bool is_output = output->want;
    if (is_output && tensor->equal_nan)
        mask_nans(&made);
    if (is_output && tensor->has_nmse) {
        made.nmse = measure_nmse(&made, &made.difference);
        made.flaw = made.nmse <= tensor->nmse ? FLAW_NONE : FLAW_NMSE;
        if (made.flaw || tensor->skips_elements)
            return made;
    }
    made.difference = compare_values(&made.tolerance, made.got, threads);
    double share = (double)made.difference.count / (double)tensor_count(tensor);
    if (share > (is_output ? tensor->max_mismatch : 0))
        made.flaw = FLAW_ELEMENTS;
    else if (made.difference.count && (made.difference = find_unwritten(tensor, got, poison)).count)
        made.flaw = FLAW_UNWRITTEN;
    return made;
}

void assessment_clear(Assessment *assessment)
{
    tolerance_clear(&assessment->tolerance);
    for (size_t i = 0; i < G_N_ELEMENTS(assessment->copies); i++)
        g_free(assessment->copies[i]);
}

bool assess_passes(const Tolerance *output, const char *got, int threads)
{
    g_auto(Assessment) assessment = assess(output, got, NULL, threads);
    return assessment.flaw == FLAW_NONE;
}
