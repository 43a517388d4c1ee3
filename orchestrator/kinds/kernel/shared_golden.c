/* Candidates that are checked on the same inputs share one tensor file, so their golden runs once.
 */
#include "orchestrator/kinds/kernel/kernel.h"

#include <errno.h>
#include <fcntl.h>

/* The value of the Once. */
typedef struct {
    Fd file;
    char *failed_case;
} SharedGolden;

/* One candidate that waits for it. */
typedef struct {
    Fd *file;
    GoldenDone done;
    void *data;
} Share;

static void shared_golden_free(void *data)
{
    SharedGolden *shared = data;
    files_close(&shared->file);
    g_free(shared->failed_case);
    g_free(shared);
}

bool golden_is_shared(const Batches *batches)
{
    const SelectedTask *selected = batches->selected;
    /* A reference kernel writes to the file, and a dependency's commit can change the golden. */
    return batches->count == 1 && selected->baseline && !selected->checks.unseen &&
           kernels_of(selected->task)->golden_kind != GOLDEN_KERNEL && !selected->task->uses_where;
}

static void hand_out(const Once *once, void *data)
{
    g_autofree Share *share = data;
    const SharedGolden *shared = once->value;
    g_auto(Result) result = {0};
    result_copy(&result, &once->result);
    if (result.outcome == OUTCOME_PASS &&
        (*share->file = fcntl(shared->file, F_DUPFD_CLOEXEC, 0)) < 0)
        result_set(&result, OUTCOME_ENVIRONMENT_ERROR, "no descriptor for the tensors: %s",
                   g_strerror(errno));
    share->done(&result, shared->failed_case, share->data);
}

/* After a failure the next candidate tries again, since the host may have been at fault. */
static void on_filled(const Result *result, const char *case_name, void *data)
{
    SharedGolden *shared = ((Once *)data)->value;
    shared->failed_case = g_strdup(case_name);
    once_finish(data, result, result->outcome == OUTCOME_PASS);
}

void golden_prepare_shared(Builder *builder, const SelectedTask *selected, const char *log,
                           Fd *file, GoldenDone done, void *data)
{
    Once *once = once_find(builder->once, selected->baseline);
    if (!once_wait(once, hand_out, g_memdup2(&(Share){file, done, data}, sizeof(Share))))
        return;
    g_clear_pointer(&once->value, shared_golden_free);
    SharedGolden *shared = once->value = g_memdup2(&(SharedGolden){-1}, sizeof *shared);
    once->free_value = shared_golden_free;
    g_autoptr(GPtrArray) plans = kernel_select_plans(selected->baseline);
    golden_prepare(builder, selected->baseline, plans, log, &shared->file, on_filled, once);
}
