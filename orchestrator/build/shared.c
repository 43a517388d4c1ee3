/* Candidates that meet the same inputs share one sheet, so their golden runs once. */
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
} SharedSheet;

void shared_sheet_free(void *data)
{
    SharedSheet *shared = data;
    files_close(&shared->preparation.sheet);
    g_free(shared->own.log);
    g_queue_clear_full(&shared->waiters, g_free);
    g_free(shared);
}

bool entry_shares_sheet(const Entry *entry)
{
    const Task *task = entry->task;
    /* A reference kernel writes to the sheet, and a dependency's commit can change the golden. */
    return entry->baseline && !entry->exam.unseen && task->kernels->golden_kind != GOLDEN_KERNEL &&
           !task->uses[0];
}

static void hand_out(const SharedSheet *shared, const Waiter *waiter)
{
    g_auto(Result) result = {.outcome = OUTCOME_PASS};
    Fd sheet = fcntl(shared->preparation.sheet, F_DUPFD_CLOEXEC, 0);
    if ((waiter->request->preparation->sheet = sheet) < 0)
        result_set(&result, OUTCOME_ENVIRONMENT_ERROR, "no descriptor for the tensors: %s",
                   g_strerror(errno));
    waiter->done(&result, NULL, waiter->data);
}

/* After a failure the next candidate tries again, since the host may have been at fault. */
static void on_filled(const Result *result, const char *case_name, void *data)
{
    SharedSheet *shared = data;
    shared->is_filled = result->outcome == OUTCOME_PASS;
    if (!shared->is_filled)
        files_close(&shared->preparation.sheet);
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
    const Entry *baseline = request->entry->baseline;
    SharedSheet *shared = g_hash_table_lookup(builder->shared_sheets, baseline);
    if (!shared) {
        shared = g_new(SharedSheet, 1);
        *shared = (SharedSheet){{builder, baseline, g_strdup(request->log), &shared->preparation},
                                {.result.outcome = OUTCOME_PASS, .sheet = -1}};
        g_hash_table_insert(builder->shared_sheets, (void *)baseline, shared);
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
