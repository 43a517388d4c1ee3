/* Finds out whether other tests cause a test's failure, by running some of them before it in fresh
 * workers. A test that passes alone is bisected over what its worker had run. A test that fails
 * alone is run after the earlier tests of its batch, which another worker may have taken. */
#include "orchestrator/kinds/suite/suite.h"

/* No more tests are run before it than took this long. A bisection takes about twice as much. */
enum { BUDGET_US = 60 * 1000 * 1000 };

typedef struct {
    SuitePlace place;
    bool passes_alone;
    GPtrArray *suspects; /* Tasks, in the order in which to run them */
    guint from, to;      /* the suspects that are left */
    guint next, end;     /* those of the current experiment that are still to run */
    bool is_shown;       /* the test has failed after exactly `from` to `to` */
    SuiteWorker *worker;
    Examined done;
    void *data;
} Search;

static void conclude(Search *search, bool is_found)
{
    search->done(is_found ? search->suspects->pdata[search->from] : NULL, search->data);
    g_ptr_array_unref(search->suspects);
    g_free(search);
}

static void on_job_done(JobEnd *end, void *data);

static void run_next(Search *search)
{
    const SuitePlace *place = &search->place;
    const Task *task =
        search->next < search->end ? search->suspects->pdata[search->next] : place->task;
    SuiteJob job = {task, settings_timeout_ms(place->settings, task),
                    .is_last = task == place->task};
    search->worker->suite->ops->run(search->worker, &job, on_job_done, search);
}

/* Runs the suspects from `from` up to `end`, and then the test. */
static void experiment(Search *search, guint end)
{
    const SuitePlace *place = &search->place;
    search->next = search->from;
    search->end = end;
    g_autoptr(GPtrArray) plan = g_ptr_array_new();
    for (guint i = search->from; i < end; i++)
        g_ptr_array_add(plan, search->suspects->pdata[i]);
    g_ptr_array_add(plan, (void *)place->task);
    search->worker = suite_test_of(place->task)->suite->ops->start(place, "suite experiment", plan);
    run_next(search);
}

/* The whole range is tried first. Then each first half is; if that is harmless, the second half is
 * taken on trust, so a single test that is left may need one more experiment to show it. */
static void narrow(Search *search, bool has_failed)
{
    bool was_whole = search->end == search->to;
    if (was_whole && !has_failed) {
        conclude(search, false);
        return;
    }
    *(has_failed ? &search->to : &search->from) = search->end;
    search->is_shown = has_failed;
    if (search->to - search->from > 1)
        experiment(search, (search->from + search->to) / 2);
    else if (!search->is_shown)
        experiment(search, search->to);
    else
        conclude(search, true);
}

static void on_job_done(JobEnd *end, void *data)
{
    Search *search = data;
    Worker *worker = &search->worker->worker;
    bool was_test = search->next++ == search->end;
    if (!was_test && worker->key) {
        run_next(search);
        return;
    }
    worker->key = NULL;
    worker_give_back(worker);
    Outcome outcome = end->result.outcome;
    if (!was_test || !(outcome == OUTCOME_PASS || outcome_is_ambiguous(outcome)))
        conclude(search, false);
    else if (search->passes_alone)
        narrow(search, outcome != OUTCOME_PASS);
    else
        conclude(search, outcome == OUTCOME_PASS);
}

/* The tests before it in its batch, or none if its worker had run all of them. */
static GPtrArray *list_missed(const Task *task)
{
    const SuiteTest *test = suite_test_of(task);
    g_autoptr(GHashTable) ran = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < test->failed_after->len; i++)
        g_hash_table_add(ran, suite_test_of(test->failed_after->pdata[i]));
    GPtrArray *earlier = g_ptr_array_new();
    bool has_missed = false;
    const SuiteOps *ops = test->suite->ops;
    for (guint i = ops->find_first_needed ? ops->find_first_needed(task) : 0; i < test->position;
         i++) {
        const Task *other = test->suite->tests->pdata[i];
        if (other->batch != task->batch || other->skip_reason || suite_test_of(other)->failed_after)
            continue;
        g_ptr_array_add(earlier, (void *)other);
        has_missed |= !g_hash_table_contains(ran, suite_test_of(other));
    }
    g_ptr_array_set_size(earlier, has_missed ? (int)earlier->len : 0);
    return earlier;
}

bool suite_examine(const SuitePlace *place, bool passes_alone, Examined done, void *data)
{
    const Task *task = place->task;
    if (!passes_alone && suite_test_of(task)->suite->ops->is_plainly_isolated)
        return false;
    g_autoptr(GPtrArray) suspects =
        passes_alone ? g_ptr_array_ref(suite_test_of(task)->failed_after) : list_missed(task);
    guint from = suspects->len;
    for (int64_t total_us = 0;
         from && (total_us += suite_test_of(suspects->pdata[from - 1])->took_us) <= BUDGET_US;)
        from--;
    if (from == suspects->len)
        return false;
    Search *search = g_new(Search, 1);
    *search = (Search){*place,       passes_alone, g_ptr_array_ref(suspects), from, suspects->len,
                       .done = done, .data = data};
    experiment(search, search->to);
    return true;
}
