/* The parts of tests and of workers that all suites have. */
#include "orchestrator/kinds/suite/suite.h"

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
}
