/* Runs a case under several schedules, for `--stress` and for outputs that must be `deterministic`.
 * A simulator takes its schedule from a seed. A GPU chooses its own, so there these are plain
 * reruns. */
#include "golden/layout.h"
#include "golden/pages.h"
#include "runner/golden/varied.h"
#include "runner/kernel_test/kernel_test.h"
#include "runner/kernel_test/transfer.h"

enum { SCHEDULES = 4 };

static bool has_deterministic_output(const Case *c)
{
    bool has = false;
    for (guint i = 0; i < c->tensors->len; i++)
        has |= case_tensor(c, i)->is_deterministic;
    return has;
}

static char *read_elements(const Stage *stage, guint index)
{
    const Tensor *tensor = case_tensor(stage->c, index);
    g_autofree char *bytes = pages_new_unset(stage->buffers[index].bytes);
    if (!transfer_download(stage, bytes, &stage->buffers[index]))
        return NULL;
    return layout_is_plain(tensor) ? g_steal_pointer(&bytes)
                                   : layout_from_device(tensor, index, bytes, &(Difference){0});
}

static bool report_change(const Stage *stage, const Tensor *tensor, const char *first,
                          const char *now, Difference difference)
{
    size_t offset = (size_t)difference.first * dtype_info(tensor->dtype)->size;
    g_autofree char *name = tensor_element_name(tensor, difference.first);
    g_autofree char *was = dtype_format(tensor->dtype, first + offset);
    g_autofree char *is = dtype_format(tensor->dtype, now + offset);
    result_add_detail(stage->result, "both runs are within the tolerance; look for floating-point "
                                     "atomics, or for a race");
    return result_set(stage->result, OUTCOME_MISMATCH,
                      "%s: '%s' is not deterministic: %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                      " elements differ between two runs on the same inputs; first %s: %s, then %s",
                      tensor->where, tensor->name, difference.count, tensor_count(tensor), name,
                      was, is);
}

/* `first` has each deterministic output of the first run, or gets it now. */
static bool compare_with_first(const Stage *stage, char **first)
{
    for (guint i = 0; i < stage->c->tensors->len; i++) {
        const Tensor *tensor = case_tensor(stage->c, i);
        if (!tensor->is_deterministic || !tensor_count(tensor))
            continue;
        g_autofree char *now = read_elements(stage, i);
        if (!now)
            return false;
        Difference difference = {0};
        if (first[i])
            difference = compare_bits(tensor, now, first[i], stage->owner->job->threads);
        else
            first[i] = g_steal_pointer(&now);
        if (difference.count)
            return report_change(stage, tensor, first[i], now, difference);
    }
    return true;
}

bool kernel_test_try_schedules(KernelTest *test, Result *result)
{
    const Job *job = test->own.job;
    const Case *c = &implementation_plan(&test->own, test->plan)->data;
    bool is_stressed = job->checks.is_stressed;
    if (job->kind != JOB_ATTEMPT || test->set || !(is_stressed || has_deterministic_output(c)))
        return kernel_test_try(test, &test->own, result);
    kernel_test_turn_to(test, &test->own);
    g_autoptr(GPtrArray) first = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(first, (int)c->tensors->len);
    bool ok = true;
    for (int schedule = 0; ok && schedule < SCHEDULES; schedule++) {
        g_autofree char *circumstance =
            schedule ? g_strdup_printf("%s, with another schedule, in run %d of %d",
                                       is_stressed ? "under --stress" : "for `deterministic`",
                                       schedule + 1, SCHEDULES)
                     : NULL;
        varied_announce(test->channel, circumstance);
        g_auto(Stage) stage = {0};
        ok = stage_open(&stage, &test->own, NULL, test->plan, (StageOptions){.schedule = schedule},
                        result) &&
             stage_load(&stage, 0) && stage_run(&stage, &test->own, NULL) && stage_check(&stage);
        ok = kernel_test_end_circumstance(test, circumstance, ok, result) &&
             compare_with_first(&stage, (char **)first->pdata);
    }
    return ok;
}
