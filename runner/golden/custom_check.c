#include "runner/golden/custom_check.h"

#include "golden/generate.h"
#include "golden/pages.h"
#include "golden/tensor_file.h"

#include <errno.h>

bool custom_check_call(Golden *golden, CaseFile file, char *const *got, Result *result)
{
    const Job *job = golden->job;
    if (!golden_ops(job)->check)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "%s: the Python that runs `check` has gone; check the runner's memory",
                          job->golden_source);
    /* The function may write to its tensors, so it gets a private mapping. */
    size_t bytes = tensor_file_bytes(file.c);
    char *own = pages_map(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                          job->tensor_file, file.offset);
    if (own == MAP_FAILED)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot map the tensors: %s",
                          g_strerror(errno));
    guint count = file.c->tensors->len;
    g_autofree GoldenTensor *rows = g_new(GoldenTensor, CALL_CHECK_ROWS * count);
    g_autoptr(GPtrArray) zeros = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < count; i++) {
        const Tensor *tensor = case_tensor(file.c, i);
        TensorFileEntry entry = tensor_file_entry(file.c, own, i);
        GoldenTensor initial = {.offset = -1};
        if (tensor->init.kind == INIT_POISON)
            g_ptr_array_add(zeros, initial.data = pages_new(tensor_bytes(tensor)));
        else
            initial = (GoldenTensor){entry.initial, file.offset + (entry.initial - own)};
        rows[CALL_INITIAL * count + i] = initial;
        rows[CALL_GOT * count + i] =
            entry.want ? (GoldenTensor){got[i], -1, .is_filled = true} : initial;
        rows[CALL_WANT * count + i] =
            entry.want ? (GoldenTensor){entry.want, file.offset + (entry.want - own)} : initial;
    }
    GoldenCall call = {file.c, job->golden_source, job->seed, job->threads, rows};
    bool ok = golden_ops(job)->check(golden, &call, result);
    munmap(own, bytes);
    return ok;
}

/* Calls the check with the outputs from `first` to `end` as an idle kernel would leave them, and
 * the others right. Returns false if the check could not be called. */
static bool try_idle(Golden *golden, CaseFile file, guint first, guint end, bool *rejects,
                     Result *result)
{
    g_autoptr(GPtrArray) poisons = g_ptr_array_new_with_free_func(g_free);
    g_autofree char **got = g_new0(char *, file.c->tensors->len);
    for (guint i = 0; i < file.c->tensors->len; i++) {
        TensorFileEntry entry = tensor_file_entry(file.c, file.mapping, i);
        size_t bytes = tensor_bytes(case_tensor(file.c, i));
        got[i] = i >= first && i < end ? entry.initial : entry.want;
        if (got[i] || !entry.want)
            continue;
        got[i] = memset(pages_new_unset(bytes), POISON_FLOAT_BYTE, bytes);
        g_ptr_array_add(poisons, got[i]);
    }
    g_auto(Result) answer = {0};
    *rejects = !custom_check_call(golden, file, got, &answer);
    if (*rejects && (first == end || answer.outcome != OUTCOME_MISMATCH))
        result_copy(result, &answer);
    return !*rejects || answer.outcome == OUTCOME_MISMATCH;
}

bool custom_check_try(Golden *golden, CaseFile file, Result *result)
{
    guint count = file.c->tensors->len, outputs = 0;
    for (guint i = 0; i < count; i++)
        outputs += tensor_is_compared(case_tensor(file.c, i));
    bool rejects = false, rejects_idle = false;
    if (case_compares_anything(file.c)) {
        if (!try_idle(golden, file, 0, 0, &rejects, result))
            return false;
        if (rejects)
            return result_set(result, OUTCOME_TASK_ERROR,
                              "%s; these are the golden's own outputs, so no kernel can pass; "
                              "correct `check` or `compute_golden`",
                              result->message);
        if (!try_idle(golden, file, 0, count, &rejects_idle, result))
            return false;
    }
    for (guint i = 0; i < count; i++) {
        char *check = tensor_file_entry(file.c, file.mapping, i).check;
        rejects = rejects_idle;
        if (check && rejects && outputs > 1 && !try_idle(golden, file, i, i + 1, &rejects, result))
            return false;
        if (check)
            *check = rejects ? CHECK_COVERS : CHECK_IGNORES;
    }
    return true;
}
