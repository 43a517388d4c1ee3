/* Tells the policy which tasks follow which. */
#include "orchestrator/run/platform_run.h"

/* A task that is not in the run holds nobody up. */
static void follow(PlatformRun *run, const TaskRun *task_run, const GPtrArray *tasks,
                   GHashTable *task_runs, bool must_pass)
{
    for (guint i = 0; tasks && i < tasks->len; i++) {
        const TaskRun *first = g_hash_table_lookup(task_runs, tasks->pdata[i]);
        for (int k = 0; first && k < first->siblings; k++)
            policy_order(run->policy, first->first_sibling + k, task_run->index, must_pass);
    }
}

void platform_run_order_tasks(PlatformRun *run)
{
    g_autoptr(GHashTable) task_runs = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < run->task_runs->len; i++) {
        TaskRun *task_run = run->task_runs->pdata[i];
        if (task_run->selected->task->family)
            g_hash_table_insert(task_runs, (void *)task_run->selected->task, task_run);
    }
    for (guint i = 0; i < run->task_runs->len; i++) {
        const TaskRun *task_run = run->task_runs->pdata[i];
        const Task *task = task_run->selected->task;
        follow(run, task_run, task->after, task_runs, false);
        follow(run, task_run, task->needs, task_runs, true);
        for (guint k = 0; task->needs && k < task->needs->len; k++)
            if (((const Task *)task->needs->pdata[k])->error)
                policy_lack_setup(run->policy, task_run->index);
    }
}
