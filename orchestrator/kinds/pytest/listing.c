/* Lists a pytest suite. Suites open the GPU as they are imported, and what they collect can depend
 * on it. So the listing is itself a task, which gets all the run's devices, leased and checked. It
 * also learns which packages the fork server can import ahead of the workers. */
#include "orchestrator/kinds/pytest/pytest.h"

#include <glib/gstdio.h>

typedef struct {
    Task job; /* a shallow copy of the suite's task, with `test` as its data */
    PytestTest test;
    SuitePlace place;
    char *log;
    SuiteWorker *worker;
    bool is_second_try;
    AttemptDone done;
    void *data;
} Running;

/* With a list of imports from an earlier run, one server does for the listing and for the tests.
 * Otherwise the listing gets a bare one, while the tests' server imports what the listing does. */
void pytest_begin_listing(const Task *task)
{
    PytestSuite *suite = pytest_suite_of(task);
    if (suite->new_imports)
        g_unlink(suite->new_imports);
    g_free(suite->new_imports);
    suite->new_imports = g_build_filename(g_get_tmp_dir(), "cordon-imports-XXXXXX", NULL);
    Fd file = g_mkstemp(suite->new_imports);
    files_close(&file);
    suite->is_learning = !g_file_test(suite->kept_imports, G_FILE_TEST_EXISTS);
    suite->preloads = suite->is_learning ? suite->new_imports : suite->kept_imports;
    pytest_start_server(task, suite->is_learning);
    if (suite->is_learning) {
        suite->preloads = "";
        pytest_start_server(task, false);
    }
}

static void try_listing(Running *running);

static void on_listed(JobEnd *end, void *data)
{
    Running *running = data;
    PytestSuite *suite = pytest_suite_of(&running->job);
    bool has_listed = end->result.outcome == OUTCOME_PASS;
    worker_give_back(&running->worker->worker);
    if (has_listed && json_get_bool(suite->listing, "is_stale") && !running->is_second_try) {
        running->is_second_try = true;
        pytest_begin_listing(&running->job);
        try_listing(running);
        return;
    }
    if (has_listed && suite->is_learning && json_get_bool(suite->listing, "may_preload"))
        suite->preloads = suite->new_imports;
    running->done(&(AttemptReport){.end = {.result = &end->result, .logged = end->has_log},
                                   .facts = {.culprit = -1, .is_stuck = end->facts.is_stuck}},
                  running->data);
    g_free((void *)running->place.handles);
    g_free(running->log);
    g_free(running);
}

static void try_listing(Running *running)
{
    running->worker = PYTEST_OPS.start(&running->place, NULL, NULL);
    PYTEST_OPS.run(running->worker, &(SuiteJob){&running->job, .log = running->log}, on_listed,
                   running);
}

void pytest_list(const AttemptRequest *request, AttemptDone done, void *data)
{
    const Task *task = request->selected->task;
    PytestSuite *suite = pytest_suite_of(task);
    if (!suite->preloads || !request->is_first || request->selected->is_rerun)
        pytest_begin_listing(task);
    int width = request->attempt->width;
    Running *running = g_new(Running, 1);
    *running =
        (Running){*task,
                  {{&suite->suite}, JOB_LISTING},
                  {&running->job, request->settings,
                   g_memdup2(request->handles, sizeof(DeviceHandle *) * (size_t)width), width},
                  g_strdup(request->log),
                  .done = done,
                  .data = data};
    running->job.is_suite = false;
    running->job.data = &running->test;
    try_listing(running);
}
