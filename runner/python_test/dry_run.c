#include "runner/python_test/dry_run.h"

#include "golden/npy.h"
#include "runner/kernel_test/dump.h"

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
    g_autoptr(GPtrArray) outputs = team_fetch_unknown(candidate, described);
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
