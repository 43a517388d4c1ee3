#include "runner/python_test/outputs.h"

#include "base/secrets.h"
#include "runner/kernel_test/dump.h"
#include "runner/mismatch.h"

#include <math.h>

enum { MOST_LISTED_BYTES = 300 };

/* A column whose terms cancel has rounding errors that are large beside its own values, but not
 * beside the rest of its output. */
static const double NEGLIGIBLE_SHARE = 1e-5;

/* One wanted output. It must not be copied, since the tolerance points to the tensor. */
typedef struct {
    Tensor tensor;
    Tolerance tolerance;
} Wanted;

static void wanted_clear(Wanted *wanted)
{
    tolerance_clear(&wanted->tolerance);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Wanted, wanted_clear)

/* Returns false for an output with no elements. */
static bool wanted_init(Wanted *wanted, const PythonJob *job, const Trial *trial, guint rank,
                        guint index)
{
    const Bundle *inputs = trial->inputs->pdata[rank], *outputs = trial->wanted->pdata[rank];
    Tensor *tensor = &wanted->tensor;
    *tensor = *case_tensor(&outputs->c, index);
    const DTypeInfo *info = dtype_info(tensor->dtype);
    bool has_atol = info->is_float && job->atol >= 0, has_rtol = info->is_float && job->rtol >= 0;
    tensor->role = ROLE_OUT;
    tensor->init.kind = INIT_POISON;
    tensor->precision = job->precision;
    tensor->atol = has_atol ? job->atol : info->atol;
    tensor->rtol = has_rtol ? job->rtol : info->rtol;
    tensor->rule = has_atol || !info->is_float ? TOLERANCE_STATED
                   : has_rtol                  ? TOLERANCE_STATED_RTOL
                                               : TOLERANCE_DEFAULT;
    wanted->tolerance =
        (Tolerance){tensor, bundle_elements(outputs, index), NULL, &inputs->c, inputs->mapping};
    return tensor_count(tensor);
}

static guint count_outputs(const Trial *trial, guint rank)
{
    return ((const Bundle *)trial->wanted->pdata[rank])->c.tensors->len;
}

static const json_t *wanted_facts(const Trial *trial, guint rank)
{
    return ((const Bundle *)trial->wanted->pdata[rank])->facts;
}

json_t *outputs_describe(const Trial *trial)
{
    json_t *described = json_array();
    for (guint rank = 0; rank < trial->wanted->len; rank++)
        json_array_append(described, (json_t *)wanted_facts(trial, rank));
    return described;
}

/* Such as "output[0]: float32[4, 8], output[1]: int64[4]". */
static char *list_outputs(const json_t *facts)
{
    GString *list = g_string_new(NULL);
    const json_t *tensors = json_object_get(facts, "tensors");
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        const char *name = json_get_text(json_array_get(tensors, i), "name");
        const char *type = json_get_text(json_array_get(tensors, i), "type");
        g_string_append_printf(list, "%s%s: %s", i ? ", " : "", name ? name : "", type ? type : "");
    }
    return g_string_free(list->len ? list : g_string_append(list, "no tensor"), FALSE);
}

static bool name_rank(const PythonJob *job, guint rank, Result *result)
{
    return job->ranks > 1 &&
           result_set(result, result->outcome, "%s (rank %u)", result->message, rank);
}

static bool check_form(const PythonJob *job, const json_t *wanted, const json_t *got,
                       Result *result)
{
    g_autofree char *wanted_list = list_outputs(wanted), *got_list = list_outputs(got);
    if (!g_str_equal(wanted_list, got_list)) {
        g_autofree char *shown = secrets_head(got_list, MOST_LISTED_BYTES);
        return result_set(result, OUTCOME_MISMATCH, "%s: it returns %s, and the reference %s",
                          job->candidate_name, shown, wanted_list);
    }
    size_t i;
    const json_t *tensor;
    json_array_foreach (json_object_get(wanted, "tensors"), i, tensor) {
        const json_t *own = json_array_get(json_object_get(got, "tensors"), i);
        if (json_get_text(own, "alias") && !json_get_text(tensor, "alias"))
            return result_set(result, OUTCOME_FAULT,
                              "%s: %s shares its memory with an input, and the reference's does "
                              "not; return a new tensor",
                              job->candidate_name, json_get_text(tensor, "name"));
    }
    return true;
}

bool outputs_check_form(const PythonJob *job, const Trial *trial, const json_t *described,
                        Result *result)
{
    for (guint rank = 0; rank < trial->wanted->len; rank++)
        if (!check_form(job, wanted_facts(trial, rank), json_array_get(described, rank), result))
            return name_rank(job, rank, result);
    return true;
}

static void report(const PythonJob *job, Wanted *wanted, const char *got, Difference difference,
                   Result *result)
{
    /* Python's outputs are not poisoned, so no element is known to be unwritten. */
    Tensor shown = wanted->tensor;
    shown.init.kind = INIT_NORMAL;
    TensorFileEntry entry = {.want = (char *)wanted->tolerance.want};
    g_autofree char *first = mismatch_describe_element(&shown, entry, got, difference.first);
    g_autofree char *worst = mismatch_describe_element(&shown, entry, got, difference.worst);
    bool is_one = difference.first == difference.worst;
    result_set(result, OUTCOME_MISMATCH,
               "%s: %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " elements of %s differ; %s %s%s%s",
               job->candidate_name, difference.count, tensor_count(&shown), shown.name,
               is_one ? "first and worst" : "first", first, is_one ? "" : "; worst ",
               is_one ? "" : worst);
    mismatch_explain_tolerance(&wanted->tolerance, difference, result);
    result->map = mismatch_map(&wanted->tolerance, got, job->threads);
}

static bool check_inputs(const PythonJob *job, const json_t *wanted, const json_t *got,
                         Result *result)
{
    g_auto(GStrv) allowed = json_dup_strv(wanted, "changed");
    const json_t *changed = json_object_get(got, "changed");
    for (size_t i = 0; i < json_array_size(changed); i++) {
        const char *name = json_string_value(json_array_get(changed, i));
        if (name && !g_strv_contains((const char *const *)allowed, name))
            return result_set(result, OUTCOME_MISMATCH,
                              "%s: it changes %.100s, and the reference does not; work on a copy",
                              job->candidate_name, name);
    }
    return true;
}

static void dump(const PythonJob *job, const Wanted *wanted, const char *got, const Bundle *inputs,
                 Result *result)
{
    if (!job->dump)
        return;
    g_autoptr(GArray) tensors = g_array_new(FALSE, FALSE, sizeof(DumpedTensor));
    const DumpedTensor outputs[] = {{&wanted->tensor, "got", got},
                                    {&wanted->tensor, "want", wanted->tolerance.want}};
    g_array_append_vals(tensors, outputs, G_N_ELEMENTS(outputs));
    /* The last tensor is the pickle of the other arguments. */
    for (guint i = 0; i + 1 < inputs->c.tensors->len; i++) {
        DumpedTensor input = {case_tensor(&inputs->c, i), "input", bundle_elements(inputs, i)};
        g_array_append_val(tensors, input);
    }
    dump_tensors(job->dump, tensors, result);
}

bool outputs_check_values(const PythonJob *job, const Trial *trial, const GPtrArray *got,
                          Result *result)
{
    for (guint rank = 0; rank < got->len; rank++) {
        const Bundle *own = got->pdata[rank];
        for (guint i = 0; i < count_outputs(trial, rank); i++) {
            g_auto(Wanted) wanted = {0};
            if (!wanted_init(&wanted, job, trial, rank, i))
                continue;
            const char *elements = bundle_elements(own, i);
            Difference difference = compare_values(&wanted.tolerance, elements, job->threads);
            if (difference.count) {
                report(job, &wanted, elements, difference, result);
                dump(job, &wanted, elements, trial->inputs->pdata[rank], result);
                return name_rank(job, rank, result);
            }
        }
    }
    return true;
}

bool outputs_check_inputs(const PythonJob *job, const Trial *trial, const GPtrArray *got,
                          Result *result)
{
    for (guint rank = 0; rank < got->len; rank++)
        if (!check_inputs(job, wanted_facts(trial, rank), ((const Bundle *)got->pdata[rank])->facts,
                          result))
            return name_rank(job, rank, result);
    return true;
}

static double find_largest(const Wanted *wanted)
{
    enum { STEP = 1024 };
    const Tensor *tensor = &wanted->tensor;
    double values[STEP], largest = 0;
    for (int64_t at = 0, count = tensor_count(tensor); at < count; at += STEP) {
        int64_t part = MIN(STEP, count - at);
        dtype_to_doubles(tensor->dtype,
                         wanted->tolerance.want + at * dtype_info(tensor->dtype)->size, values,
                         part);
        for (int64_t i = 0; i < part; i++)
            largest = isfinite(values[i]) ? MAX(largest, fabs(values[i])) : largest;
    }
    return largest;
}

/* Leaves out an output whose errors are all within `share` of its largest value. */
static double find_worst_error(const PythonJob *job, const Trial *trial, const GPtrArray *got,
                               double share)
{
    double worst = 0;
    for (guint rank = 0; rank < got->len; rank++) {
        for (guint i = 0; i < count_outputs(trial, rank); i++) {
            g_auto(Wanted) wanted = {0};
            if (!wanted_init(&wanted, job, trial, rank, i))
                continue;
            Difference difference = compare_values(
                &wanted.tolerance, bundle_elements(got->pdata[rank], i), job->threads);
            if (!difference.count)
                continue;
            if (!dtype_info(wanted.tensor.dtype)->is_float)
                return INFINITY;
            if (share == 0 || difference.worst_error > share * find_largest(&wanted))
                worst = MAX(worst, difference.worst_error);
        }
    }
    return worst;
}

double outputs_find_worst_error(const PythonJob *job, const Trial *trial, const GPtrArray *got)
{
    return find_worst_error(job, trial, got, 0);
}

bool outputs_are_close(const PythonJob *job, const Trial *trial, const GPtrArray *got)
{
    PythonJob coarser = *job;
    coarser.precision = DTYPE_F16;
    return find_worst_error(&coarser, trial, got, NEGLIGIBLE_SHARE) == 0;
}

bool outputs_would_pass(const PythonJob *job, const Trial *trial, const GPtrArray *others)
{
    for (guint rank = 0; rank < others->len; rank++) {
        g_autofree char *wanted = list_outputs(wanted_facts(trial, rank));
        g_autofree char *other = list_outputs(((const Bundle *)others->pdata[rank])->facts);
        if (!g_str_equal(wanted, other))
            return false;
    }
    return outputs_find_worst_error(job, trial, others) == 0;
}

bool outputs_review(const PythonJob *job, const Trial *trial, Result *result)
{
    bool has_elements = false, zeros_pass = true, any_nonzero = false;
    for (guint rank = 0; rank < trial->wanted->len; rank++) {
        for (guint i = 0; i < count_outputs(trial, rank); i++) {
            g_auto(Wanted) wanted = {0};
            if (!wanted_init(&wanted, job, trial, rank, i))
                continue;
            Weakness weakness = compare_find_weakness(&wanted.tolerance, job->threads);
            has_elements = true;
            any_nonzero |= weakness.any_nonzero;
            zeros_pass &= weakness.zeros_pass || !weakness.any_nonzero;
            if (weakness.first_nan < 0)
                continue;
            g_autofree char *name = tensor_element_name(&wanted.tensor, weakness.first_nan);
            return result_set(result, OUTCOME_TASK_ERROR,
                              "%s: %s is NaN, which nothing matches; choose other inputs",
                              job->reference_name, name);
        }
    }
    if (!has_elements)
        return result_set(result, OUTCOME_TASK_ERROR,
                          "%s: it returns nothing to compare; return the tensors that it computes",
                          job->reference_name);
    return !zeros_pass || !any_nonzero ||
           result_set(result, OUTCOME_TASK_ERROR,
                      "%s: its output is so small that zeros would pass; lower --atol",
                      job->reference_name);
}

static const char *find_equal_input(const PythonJob *job, Wanted *wanted, const Bundle *inputs)
{
    for (guint i = 0; i < inputs->c.tensors->len; i++) {
        const Tensor *input = case_tensor(&inputs->c, i);
        if (input->dtype == wanted->tensor.dtype &&
            tensor_count(input) == tensor_count(&wanted->tensor) &&
            !compare_values(&wanted->tolerance, bundle_elements(inputs, i), job->threads).count)
            return input->name;
    }
    return NULL;
}

char *outputs_find_copies(const PythonJob *job, const Trial *trial)
{
    const char *name = NULL;
    for (guint rank = 0; rank < trial->wanted->len; rank++) {
        for (guint i = 0; i < count_outputs(trial, rank); i++) {
            g_auto(Wanted) wanted = {0};
            if (wanted_init(&wanted, job, trial, rank, i) &&
                !(name = find_equal_input(job, &wanted, trial->inputs->pdata[rank])))
                return NULL;
        }
    }
    return g_strdup_printf(
        "%s: a copy of %s would pass, so these inputs test little; vary them more",
        job->reference_name, name);
}
