/* Candidates that meet the same inputs share one tensor file, so their golden runs once. */
#include "orchestrator/build/builder.h"

#include <errno.h>
#include <fcntl.h>

typedef struct {
    const Request *request;
    GoldenDone done;
    void *data;
} Waiter;

typedef struct {
    Request own; /* no candidate's, so that it does not depend on how any of them compiles */
    Preparation preparation;
    bool is_filled;
    GQueue waiters; /* Waiter; while there are any, the golden is running */
} SharedTensorFile;

void shared_tensor_file_free(void *data)
{
    SharedTensorFile *shared = data;
    files_close(&shared->preparation.tensor_file);
    g_free(shared->own.log);
    g_queue_clear_full(&shared->waiters, g_free);
    g_free(shared);
}

bool entry_shares_tensor_file(const SelectedTask *selected)
{
    const Task *task = selected->task;
    /* A reference kernel writes to the tensor file, and a dependency's commit can change the
     * golden. */
    return selected->baseline && !selected->checks.unseen &&
           task->kernels->golden_kind != GOLDEN_KERNEL && !task->uses[0];
}

static void hand_out(const SharedTensorFile *shared, const Waiter *waiter)
{
    g_auto(Result) result = {.outcome = OUTCOME_PASS};
    Fd tensor_file = fcntl(shared->preparation.tensor_file, F_DUPFD_CLOEXEC, 0);
    if ((waiter->request->preparation->tensor_file = tensor_file) < 0)
        result_set(&result, OUTCOME_ENVIRONMENT_ERROR, "no descriptor for the tensors: %s",
                   g_strerror(errno));
    waiter->done(&result, NULL, waiter->data);
}

/* After a failure the next candidate tries again, since the host may have been at fault. */
static void on_filled(const Result *result, const char *case_name, void *data)
{
    SharedTensorFile *shared = data;
    shared->is_filled = result->outcome == OUTCOME_PASS;
    if (!shared->is_filled)
        files_close(&shared->preparation.tensor_file);
    while (shared->waiters.length) {
        g_autofree Waiter *waiter = g_queue_pop_head(&shared->waiters);
        if (shared->is_filled)
            hand_out(shared, waiter);
        else
            waiter->done(result, case_name, waiter->data);
    }
}

void prepare_shared_golden(const Request *request, GoldenDone done, void *data)
{
    Builder *builder = request->builder;
    const SelectedTask *baseline = request->selected->baseline;
    SharedTensorFile *shared = g_hash_table_lookup(builder->shared_tensor_files, baseline);
    if (!shared) {
        shared = g_new(SharedTensorFile, 1);
        *shared =
            (SharedTensorFile){{builder, baseline, g_strdup(request->log), &shared->preparation},
                               {.result.outcome = OUTCOME_PASS, .tensor_file = -1}};
        g_hash_table_insert(builder->shared_tensor_files, (void *)baseline, shared);
    }
    Waiter waiter = {request, done, data};
    if (shared->is_filled) {
        hand_out(shared, &waiter);
        return;
    }
    g_queue_push_tail(&shared->waiters, g_memdup2(&waiter, sizeof waiter));
    if (shared->waiters.length == 1)
        prepare_golden(&shared->own, on_filled, shared);
}
