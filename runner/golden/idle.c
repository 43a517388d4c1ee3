#include "runner/golden/idle.h"

#include "golden/assess.h"
#include "golden/tensor_file.h"
#include "golden/vector.h"

#include <math.h>

static bool is_unchanged(const Tolerance *output)
{
    size_t bytes = tensor_bytes(output->tensor);
    return !bytes || (output->initial && memcmp(output->initial, output->want, bytes) == 0);
}

/* Compares in parts of growing size, because the first few elements nearly always show a
 * difference. */
static bool initial_values_pass(Tolerance *output, int threads)
{
    if (assess_is_needed(output->tensor))
        return assess_passes(output, output->initial, threads);
    int64_t count = tensor_count(output->tensor);
    size_t size = dtype_info(output->tensor->dtype)->size;
    for (int64_t first = 0, part = VECTOR_CHUNK; first < count; first += part, part *= 2)
        if (compare_part(output, output->initial + first * size, first, MIN(part, count - first),
                         threads)
                .count)
            return false;
    return true;
}

bool idle_check_output(const Job *job, Tolerance *tolerance, Result *result)
{
    const Tensor *tensor = tolerance->tensor;
    return !tolerance->initial || tensor->allow_unchanged || is_unchanged(tolerance) ||
           !initial_values_pass(tolerance, job->threads) ||
           result_set(result, OUTCOME_TASK_ERROR,
                      "%s: the check of '%s' cannot fail: the golden changes it by less than the "
                      "tolerance, so a kernel that does nothing would pass; choose inputs that "
                      "change it more, or state a lower %s",
                      tensor->where, tensor->name,
                      tensor->has_nmse           ? "`nmse`"
                      : tensor->max_mismatch > 0 ? "`max_mismatch`"
                                                 : "`rtol` and `atol`");
}

bool idle_check_function(const Job *job, const Case *c, void *tensor_file, Result *result)
{
    bool needs_work = false;
    for (guint i = 0; i < c->tensors->len; i++) {
        Tolerance output = tolerance_of(c, tensor_file, i);
        if (output.want && *tensor_file_entry(c, tensor_file, i).check != CHECK_IGNORES)
            return true;
        needs_work |= output.want && !output.tensor->allow_unchanged && !is_unchanged(&output);
    }
    return !needs_work ||
           result_set(result, OUTCOME_TASK_ERROR,
                      "%s: `check` cannot fail: it accepts the outputs as they are before any "
                      "kernel has run; make it reject those, and mind that a float output starts "
                      "as NaN, for which `error > limit` is false",
                      job->golden_source);
}

bool idle_is_wanted(const Case *c, void *tensor_file)
{
    if (!case_compares_anything(c))
        return false;
    for (guint i = 0; i < c->tensors->len; i++) {
        Tolerance output = tolerance_of(c, tensor_file, i);
        /* Doing nothing is often the right answer to an empty input. */
        if (output.tensor->is_emptied)
            return false;
        if (output.want && (output.tensor->allow_unchanged || !is_unchanged(&output)))
            return false;
    }
    return true;
}

bool idle_refuse(const Case *c, Result *result)
{
    guint i = 0;
    while (!tensor_is_compared(case_tensor(c, i)) || !tensor_count(case_tensor(c, i)))
        i++;
    return result_set(result, OUTCOME_TASK_ERROR,
                      "%s: the check of '%s' cannot fail: the golden leaves every output as it "
                      "was, so a kernel that does nothing would pass; choose inputs that change "
                      "it, or if that is the test, give it `allow_unchanged: true`",
                      case_tensor(c, i)->where, case_tensor(c, i)->name);
}

/* A tensor as [outer, length, inner], where `length` is that of one axis. */
typedef struct {
    int64_t outer, length, inner;
} Axis;

static bool slice_is_unchanged(const Tolerance *output, Axis axis, int64_t index)
{
    size_t bytes = (size_t)axis.inner * dtype_info(output->tensor->dtype)->size;
    for (int64_t i = 0; i < axis.outer; i++) {
        size_t offset = (size_t)(i * axis.length + index) * bytes;
        if (memcmp(output->initial + offset, output->want + offset, bytes) != 0)
            return false;
    }
    return true;
}

/* An element may be rewritten with the value that it had, as half are by a ReLU in place. So a run
 * of them counts only if it is too long for chance, or if every other element did change. */
static bool is_beyond_chance(const Tolerance *output, int64_t untouched, int threads)
{
    static const double CHANCE = 1e-9;
    enum { LEAST_OTHERS = 32 };
    int64_t others = tensor_count(output->tensor) - untouched;
    int64_t changed = compare_bits(output->tensor, output->want, output->initial, threads).count;
    double kept_share = (double)(others - changed + 1) / (double)(others + 2);
    return (changed == others && others >= LEAST_OTHERS) ||
           pow(kept_share, (double)untouched) < CHANCE;
}

static bool check_axes(const Job *job, const Tolerance *output, Result *result)
{
    const Tensor *tensor = output->tensor;
    Axis axis = {1, 1, tensor_count(tensor)};
    for (int number = 0; number < tensor->rank; number++) {
        int64_t length = tensor->shape[number], begin = 0, end = length;
        axis = (Axis){axis.outer * axis.length, length, axis.inner / length};
        while (slice_is_unchanged(output, axis, end - 1))
            end--;
        /* An untouched border that is as wide at the start as at the end is normal for a
         * stencil. */
        while (begin < length - end && slice_is_unchanged(output, axis, begin))
            begin++;
        int64_t untouched = (length - end) * axis.outer * axis.inner;
        if (begin < length - end && is_beyond_chance(output, untouched, job->threads))
            return result_set(
                result, OUTCOME_TASK_ERROR,
                "%s: the reference leaves %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                " elements of '%s' untouched, from index %" G_GINT64_FORMAT
                " of axis %d on; it shares the task's launch, so check that `grid` covers them, "
                "or if they are meant to stay, give the tensor `allow_unchanged: true`",
                tensor->where, untouched, tensor_count(tensor), tensor->name, end, number);
    }
    return true;
}

bool idle_check_reference(const Job *job, const Case *c, void *tensor_file, Result *result)
{
    /* A rank sees only its own outputs, and the work may all be another's. */
    if (job->ranks <= 1 && idle_is_wanted(c, tensor_file))
        return idle_refuse(c, result);
    for (guint i = 0; i < c->tensors->len; i++) {
        Tolerance output = tolerance_of(c, tensor_file, i);
        if (output.want && output.initial && !output.tensor->allow_unchanged &&
            !is_unchanged(&output) && !check_axes(job, &output, result))
            return false;
    }
    return true;
}
