#include "runner/golden/tensors.h"

#include "golden/compare.h"
#include "golden/generate.h"
#include "golden/npy.h"
#include "golden/tensor_file.h"
#include "runner/golden/idle.h"

bool tensors_load(const Tensor *tensor, const char *path, int threads, void *data, Result *result)
{
    g_autoptr(GError) error = NULL;
    return npy_load(path, tensor, threads, data, &error) ||
           result_set(result, OUTCOME_TASK_ERROR, "%s: '%s' %s", tensor->where, path,
                      error->message);
}

bool tensors_initialise(const Job *job, const Case *c, void *tensor_file, Result *result)
{
    bool ok = true;
    for (guint i = 0; ok && i < c->tensors->len; i++) {
        const Tensor *tensor = case_tensor(c, i);
        char *initial = tensor_file_entry(c, tensor_file, i).initial;
        if (tensor->init.kind == INIT_FILE)
            ok = tensors_load(tensor, tensor->init.file, job->threads, initial, result);
        else if (tensor->init.kind != INIT_POISON)
            generate_tensor(tensor, job->seed, job->threads, initial);
    }
    return ok;
}

static bool check_output(const Job *job, const Tolerance *tolerance, Result *result)
{
    const Tensor *tensor = tolerance->tensor;
    Weakness weakness = compare_find_weakness(tolerance, job->threads);
    if (weakness.first_nan >= 0) {
        g_autofree char *element = tensor_element_name(tensor, weakness.first_nan);
        return result_set(result, OUTCOME_TASK_ERROR,
                          "%s: the golden gives NaN for %s, which no kernel can match; fix it, or "
                          "choose an `init` for which it is defined%s",
                          job->golden_source, element,
                          job->kind == JOB_REFERENCE && !tolerance->initial
                              ? "; if it never wrote that element, check the launch's `grid`"
                              : "");
    }
    if (weakness.all_infinite && tensor->rule == TOLERANCE_DEFAULT)
        return result_set(
            result, OUTCOME_TASK_ERROR,
            "%s: every wanted value of '%s' is infinite, so any kernel that overflows "
            "would pass; scale the inputs, or if that is the test, state `atol: 0`",
            tensor->where, tensor->name);
    LeastBound least = tolerance_least(tolerance);
    if (weakness.zeros_pass)
        return result_set(result, OUTCOME_TASK_ERROR,
                          "%s: the check of '%s' cannot fail: all zeros would be within atol %g "
                          "and rtol %g of the golden; state lower ones, or scale the inputs",
                          tensor->where, tensor->name, least.atol, least.rtol);
    return true;
}

bool tensors_finish(const Job *job, const Case *c, void *tensor_file, Result *result)
{
    for (guint i = 0; i < c->tensors->len; i++) {
        const Tensor *tensor = case_tensor(c, i);
        TensorFileEntry entry = tensor_file_entry(c, tensor_file, i);
        g_auto(Tolerance) tolerance = tolerance_of(c, tensor_file, i);
        if (entry.want &&
            !(check_output(job, &tolerance, result) && idle_check_output(job, &tolerance, result)))
            return false;
        if (entry.initial && tensor->init.kind == INIT_POISON)
            generate_integer_poison(tensor, entry.want, job->threads, entry.initial);
    }
    return true;
}
