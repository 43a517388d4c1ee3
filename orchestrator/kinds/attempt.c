#include "orchestrator/kinds/fault_line.h"
#include "orchestrator/kinds/kernel/kernel.h"

typedef struct {
    DeviceHandle **handles;
    int count;
    int64_t started_us;
    AttemptDone done;
    void *data;
} Running;

static void on_done(AttemptReport *report, void *data)
{
    g_autofree Running *running = data;
    g_autofree DeviceHandle **handles = running->handles;
    report->facts.outcome = report->end.result->outcome;
    report->end.microseconds = g_get_monotonic_time() - running->started_us;
    for (int i = 0; i < running->count; i++)
        handle_leave(handles[i]);
    running->done(report, running->data);
}

void attempt_start(const AttemptRequest *request, AttemptDone done, void *data)
{
    int count = request->attempt->width;
    Running running = {g_memdup2(request->handles, sizeof(DeviceHandle *) * (size_t)count), count,
                       g_get_monotonic_time(), done, data};
    /* Only cordon's own runner can act out a drill, so it takes the place of any other program. */
    void (*start)(const AttemptRequest *, AttemptDone, void *) = fault_line_start;
    for (int i = 0; i < count; i++) {
        handle_enter(request->handles[i]);
        request->handles[i]->task_name = request->selected->task->name;
        if (request->drills[i] != DRILL_NONE && request->drills[i] != DRILL_SLOW)
            start = KERNEL_KIND.start;
    }
    start(request, on_done, g_memdup2(&running, sizeof running));
}
