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
int repeat_window_factor(const Settings *settings, const GPtrArray *selected_tasks)
{
    for (guint i = 0; i < selected_tasks->len; i++)
        if (!((const SelectedTask *)selected_tasks->pdata[i])->task->kind->has_side_effects)
            return 1;
    return MIN(settings->repeat, MAX_WINDOW_FACTOR);
}
