/* The parts of suites, tests and workers that all kinds share. */
#include "orchestrator/kinds/suite/suite.h"

static void clear_recheck(void *data)
{
    g_array_unref(((DueRecheck *)data)->passed);
}

Suite suite_make(const SuiteOps *ops)
{
    Suite suite = {ops, g_ptr_array_new(),
                   .rechecks = g_array_new(FALSE, FALSE, sizeof(DueRecheck))};
    g_array_set_clear_func(suite.rechecks, clear_recheck);
    return suite;
}

void suite_clear(Suite *suite)
{
    g_ptr_array_unref(suite->tests);
    g_array_unref(suite->rechecks);
}

void suite_test_clear(SuiteTest *test)
{
    g_clear_pointer(&test->failed_after, g_ptr_array_unref);
    g_free(test->failure);
}

void suite_worker_start(SuiteWorker *worker, const SuitePlace *place, const WorkerType *type,
                        const char *key, const Spawn *spawn)
{
    *worker = (SuiteWorker){
        .suite = suite_test_of(place->task)->suite,
        .handles = g_memdup2(place->handles, sizeof(DeviceHandle *) * (size_t)place->width),
        .width = place->width,
        .history = g_ptr_array_new()};
    /* Its first device's pool keeps that lease. */
    for (int i = 1; i < place->width; i++)
        handle_enter(place->handles[i]);
    worker_start(&worker->worker, &place->handles[0]->runners, type, key, spawn);
    worker_take(&worker->worker);
}

void suite_worker_leave(SuiteWorker *worker)
{
    for (int i = 1; i < worker->width; i++)
        handle_leave(worker->handles[i]);
}

void suite_worker_clear(SuiteWorker *worker)
{
    g_free(worker->handles);
    g_ptr_array_unref(worker->history);
    g_clear_pointer(&worker->passed, g_array_unref);
}
