#include "runner/python_test/dry_run.h"

#include "golden/npy.h"
#include "runner/kernel_test/dump.h"

enum { MOST_OUTPUTS = 1000 };

/* The bytes of a tensor as the candidate describes it, or more than any host has if that makes no
 * sense. An empty axis counts as 1, so that no part of the product overflows later. */
static double measure_claim(const json_t *tensor)
{
    const json_t *shape = json_object_get(tensor, "shape");
    const char *spelling = json_get_text(tensor, "dtype");
    DType dtype;
    if (!json_get_text(tensor, "name") || !spelling || !dtype_from_spelling(spelling, &dtype) ||
        json_array_size(shape) > TENSOR_MAX_RANK)
        return (double)G_MAXINT64;
    double bytes = (double)dtype_info(dtype)->size;
    for (size_t axis = 0; axis < json_array_size(shape); axis++) {
        json_int_t size = json_integer_value(json_array_get(shape, axis));
        bytes *= (double)(size < 0 ? G_MAXINT64 : MAX(size, 1));
    }
    return bytes;
}

static bool fits(const PythonJob *job, const json_t *described)
{
    double bytes = 0;
    for (size_t rank = 0; rank < json_array_size(described); rank++) {
        const json_t *facts = json_array_get(described, rank);
        const json_t *tensors = json_object_get(facts, "tensors");
        if (!json_is_array(tensors) || json_array_size(tensors) > MOST_OUTPUTS)
            return false;
        for (size_t i = 0; i < json_array_size(tensors); i++)
            bytes += measure_claim(json_array_get(tensors, i));
    }
    return bytes <= (double)job->room_bytes;
}

static bool save_rank(const char *directory, const Bundle *outputs, Result *result)
{
    g_mkdir_with_parents(directory, 0777);
    for (guint i = 0; i < outputs->c.tensors->len; i++) {
        const Tensor *tensor = case_tensor(&outputs->c, i);
        g_autofree char *name = dump_file_name(tensor, "got");
        g_autofree char *path = g_build_filename(directory, name, NULL);
        g_autoptr(GError) error = NULL;
        if (!npy_save(path, tensor, bundle_elements(outputs, i), &error))
            return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot save the outputs: %s",
                              error->message);
    }
    return true;
}

bool dry_run_save(Team *candidate, const json_t *described)
{
    const PythonJob *job = candidate->job;
    Result *result = candidate->result;
    if (!fits(job, described))
        return result_set(result, OUTCOME_FAULT,
                          "%s: a dry run saves up to %d outputs of %" G_GINT64_FORMAT
                          " MiB in all; return less",
                          job->candidate_name, MOST_OUTPUTS, job->room_bytes >> 20);
    g_autoptr(GPtrArray) outputs = team_fetch(candidate, "fetch_outputs", described);
    files_remove_tree(job->dump);
    for (guint rank = 0; outputs && rank < outputs->len; rank++) {
        g_autofree char *directory = g_strdup_printf("%s/rank%u", job->dump, rank);
        if (!save_rank(directory, outputs->pdata[rank], result))
            return false;
    }
    if (outputs)
        result->metrics = json_pack("{so ss}", "outputs", json_text(job->dump), "warning",
                                    "This was a dry run, in which no output was compared.");
    return outputs;
}
