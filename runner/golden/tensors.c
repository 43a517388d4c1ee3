#include "runner/golden/tensors.h"

#include "golden/assess.h"
#include "golden/generate.h"
#include "golden/npy.h"
#include "golden/pages.h"
#include "golden/tensor_file.h"
#include "runner/golden/idle.h"

bool tensors_load(const Tensor *tensor, const char *path, int threads, void *data, Result *result)
{
    g_autoptr(GError) error = NULL;
    return npy_load(path, tensor, threads, data, &error) ||
           result_set(result, OUTCOME_TASK_ERROR, "%s: '%s' %s", tensor->where, path,
                      error->message);
}

bool tensors_initialise(const Job *job, const Case *c, const Variation *variation,
                        void *tensor_file, Result *result)
{
    bool ok = true;
    for (guint i = 0; ok && i < c->tensors->len; i++) {
        const Tensor *tensor = case_tensor(c, i);
        char *initial = tensor_file_entry(c, tensor_file, i).initial;
        if (tensor->init.kind == INIT_FILE)
            ok = tensors_load(tensor, tensor->init.file, job->threads, initial, result);
        else if (tensor->init.kind != INIT_POISON)
            generate_tensor(tensor, job->seed, job->threads, initial);
        if (variation)
            vary_tensor(tensor, *variation, job->threads, initial);
    }
    return ok;
}

static bool check_output(const Job *job, const Tolerance *tolerance, Result *result)
{
    const Tensor *tensor = tolerance->tensor;
    Weakness weakness = compare_find_weakness(tolerance, job->threads);
    if (weakness.first_nan >= 0 && !tensor->equal_nan) {
        g_autofree char *element = tensor_element_name(tensor, weakness.first_nan);
        return result_set(result, OUTCOME_TASK_ERROR,
                          "%s: the golden gives NaN for %s, which no kernel can match; fix it, "
                          "choose an `init` for which it is defined, or state `equal_nan: true`%s",
                          job->golden_source, element,
                          job->kind == JOB_REFERENCE && !tolerance->initial
                              ? "; if it never wrote that element, check the launch's `grid`"
                              : "");
    }
    if (weakness.all_infinite && weakness.first_nan < 0 && tensor->rule == TOLERANCE_DEFAULT)
        return result_set(
            result, OUTCOME_TASK_ERROR,
            "%s: every wanted value of '%s' is infinite, so any kernel that overflows "
            "would pass; scale the inputs, or if that is the test, state `atol: 0`",
            tensor->where, tensor->name);
    LeastBound least = tolerance_least(tolerance);
    g_autofree char *zeros = assess_is_needed(tensor) ? pages_new(tensor_bytes(tensor)) : NULL;
    if (zeros && weakness.any_nonzero && assess_passes(tolerance, zeros, job->threads))
        return result_set(result, OUTCOME_TASK_ERROR,
                          "%s: the check of '%s' cannot fail: all zeros would pass it; lower its "
                          "`nmse`, `max_mismatch` or tolerance, or change the inputs",
                          tensor->where, tensor->name);
    if (weakness.zeros_pass && !zeros)
        return result_set(result, OUTCOME_TASK_ERROR,
                          "%s: the check of '%s' cannot fail: all zeros would be within atol %g "
                          "and rtol %g of the golden; state lower ones, or scale the inputs",
                          tensor->where, tensor->name, least.atol, least.rtol);
    return true;
}

static bool check_packed(const Tensor *tensor, const char *elements, Result *result)
{
    for (int64_t i = 0, count = tensor->is_packed && elements ? tensor_count(tensor) : 0; i < count;
         i++) {
        int64_t value = tensor->dtype == DTYPE_I8 ? (int8_t)elements[i] : (uint8_t)elements[i];
        if (value >= tensor_min(tensor) && value <= tensor_max(tensor))
            continue;
        g_autofree char *name = tensor_element_name(tensor, i);
        return result_set(result, OUTCOME_TASK_ERROR,
                          "%s: %s is given the value %d, which does not fit in 4 bits; give each "
                          "element unpacked, from %d to %d",
                          tensor->where, name, (int)value, (int)tensor_min(tensor),
                          (int)tensor_max(tensor));
    }
    return true;
}

bool tensors_settle(const Job *job, const Case *c, void *tensor_file, Result *result)
{
    bool any_equal_nan = false;
    for (guint i = 0; i < c->tensors->len; i++)
        any_equal_nan |= case_tensor(c, i)->equal_nan;
    for (guint i = 0; i < c->tensors->len; i++) {
        const Tensor *tensor = case_tensor(c, i);
        TensorFileEntry entry = tensor_file_entry(c, tensor_file, i);
        bool is_poisoned = tensor->init.kind == INIT_POISON;
        if (!check_packed(tensor, entry.want, result) ||
            !check_packed(tensor, is_poisoned ? NULL : entry.initial, result))
            return false;
        if (entry.initial && is_poisoned)
            generate_integer_poison(tensor, entry.want, job->threads, entry.initial);
        /* A kernel that passes such a NaN on would seem not to have written it. */
        else if (entry.initial && any_equal_nan)
            assess_avoid_poison(tensor, entry.initial);
    }
    return true;
}

bool tensors_review(const Job *job, const Case *c, void *tensor_file, Result *result)
{
    if (!idle_check_function(job, c, tensor_file, result))
        return false;
    for (guint i = 0; i < c->tensors->len; i++) {
        g_auto(Tolerance) tolerance = tolerance_of(c, tensor_file, i);
        if (tolerance.want && tensor_count(tolerance.tensor) &&
            *tensor_file_entry(c, tensor_file, i).check != CHECK_COVERS &&
            !(check_output(job, &tolerance, result) && idle_check_output(job, &tolerance, result)))
            return false;
    }
    return true;
}
