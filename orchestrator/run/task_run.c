/* Answers questions about a TaskRun and its siblings. */
#include "orchestrator/run/platform_run.h"

TaskRun *task_run_sibling(const TaskRun *task_run, int position)
{
    return task_run->run->task_runs->pdata[task_run->first_sibling + position];
}

int task_run_cause(const TaskRun *task_run)
{
    int attempt = task_run->decision.attempt;
    return task_run->decision.reason == REASON_PREPARATION ? task_run->build_attempt
           : attempt < 0                                   ? -1
                         : g_array_index(task_run->run->attempts, int, attempt);
}

uint64_t task_run_failed_models(const TaskRun *task_run)
{
    if (task_run->decision.attempt < 0)
        return task_run->models;
    int device = policy_attempt(task_run->run->policy, task_run->decision.attempt)->devices[0];
    return (uint64_t)1 << ((const DeviceState *)task_run->run->devices->pdata[device])->model;
}

const TaskRun *task_run_worst_sibling(const TaskRun *task_run, bool must_be_settled)
{
    const TaskRun *worst = task_run;
    /* From the last, which is the likeliest to have no verdict yet. */
    for (int i = task_run->siblings; i-- > 0;) {
        const TaskRun *sibling = task_run_sibling(task_run, i);
        const Decision *decision = &sibling->decision;
        if (decision->verdict == VERDICT_NONE || (must_be_settled && !decision->settled))
            return NULL;
        worst = decision->verdict >= worst->decision.verdict ? sibling : worst;
    }
    return worst;
}

static bool has_passed(const TaskRun *task_run)
{
    return task_run->decision.verdict == VERDICT_PASS ||
           task_run->decision.verdict == VERDICT_FLAKY;
}

void task_run_find_races(const TaskRun *task_run)
{
    uint64_t passing = 0;
    for (int i = 0; task_run->run->session->settings->repeat > 1 && i < task_run->siblings; i++)
        passing |= has_passed(task_run_sibling(task_run, i))
                       ? task_run_failed_models(task_run_sibling(task_run, i))
                       : 0;
    for (int i = 0; passing && i < task_run->siblings; i++) {
        Decision *decision = &task_run_sibling(task_run, i)->decision;
        if (decision->verdict == VERDICT_FAIL && decision->reason == REASON_ATTEMPT &&
            passing & task_run_failed_models(task_run_sibling(task_run, i)))
            decision->reason = REASON_RACE;
    }
}

char *task_run_describe_repeats(const TaskRun *task_run)
{
    int failed = 0;
    for (int i = 0; i < task_run->siblings; i++) {
        Verdict verdict = task_run_sibling(task_run, i)->decision.verdict;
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
