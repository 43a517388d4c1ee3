#include "orchestrator/run/repeat.h"

enum { MAX_REPEATS = 1000 * 1000, ORDERS_PER_REPEAT = 50, MAX_WINDOW_FACTOR = 100 };

int repeat_count(const Settings *settings, const Task *task)
{
    return task->serves ? 1 : settings->repeat;
}

/* Each repeat of a task waits for each repeat of those that it follows, which takes memory too. */
bool repeat_check(const Settings *settings, const GPtrArray *selected_tasks, GError **error)
{
    int64_t repeats = 0, orders = 0;
    for (guint i = 0; settings->repeat > 1 && i < selected_tasks->len; i++) {
        const Task *task = ((const SelectedTask *)selected_tasks->pdata[i])->task;
        int64_t count = repeat_count(settings, task);
        repeats += count;
        for (guint k = 0; task->after && k < task->after->len; k++)
            orders += count * repeat_count(settings, task->after->pdata[k]);
    }
    return MAX(repeats, orders / ORDERS_PER_REPEAT) <= MAX_REPEATS ||
           error_set(error,
                     "--repeat: %d repeats of these %u tasks are too many; lower it, or "
                     "select fewer with -k",
                     settings->repeat, selected_tasks->len);
}

/* The repeats of a command take turns, so they would fill the window, and leave all devices but one
 * idle. A command holds nothing while it waits there, but a kernel task does. */
int repeat_window_factor(const Settings *settings, const GArray *rows)
{
    for (guint i = 0; i < rows->len; i++)
        if (g_array_index(rows, Row, i).selected->task->kernels)
            return 1;
    return MIN(settings->repeat, MAX_WINDOW_FACTOR);
}

static TaskRun *sibling_at(const TaskRun *task_run, int position)
{
    return task_run->run->task_runs->pdata[task_run->first_sibling + position];
}

static bool has_passed(const TaskRun *task_run)
{
    return task_run->decision.verdict == VERDICT_PASS ||
           task_run->decision.verdict == VERDICT_FLAKY;
}

void repeat_find_races(const TaskRun *task_run)
{
    uint64_t passing = 0;
    for (int i = 0; task_run->run->session->settings->repeat > 1 && i < task_run->siblings; i++)
        passing |= has_passed(sibling_at(task_run, i))
                       ? platform_run_failed_models(sibling_at(task_run, i))
                       : 0;
    for (int i = 0; passing && i < task_run->siblings; i++) {
        Decision *decision = &sibling_at(task_run, i)->decision;
        if (decision->verdict == VERDICT_FAIL && decision->reason == REASON_ATTEMPT &&
            passing & platform_run_failed_models(sibling_at(task_run, i)))
            decision->reason = REASON_RACE;
    }
}

char *repeat_remark(const TaskRun *task_run)
{
    int failed = 0;
    for (int i = 0; i < task_run->siblings; i++) {
        Verdict verdict = sibling_at(task_run, i)->decision.verdict;
        failed += verdict == VERDICT_FAIL || verdict == VERDICT_FLAKY;
    }
    if (task_run->run->session->settings->repeat == 1 || !failed ||
        task_run->decision.reason == REASON_PREPARATION)
        return NULL;
    return g_strdup_printf("%d of %d repeats did not pass%s", failed, task_run->siblings,
                           task_run->decision.verdict == VERDICT_FLAKY ? " until a retry"
                           : task_run->decision.reason == REASON_RACE  ? ": suspect a race"
                                                                       : "");
}
