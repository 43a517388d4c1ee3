/* What every kind of attempt shares: it is timed, and its devices stay leased until it ends. */
#include "orchestrator/kinds/attempt.h"

typedef struct {
    DeviceHandle **handles;
    int count;
    int64_t started_us;
    AttemptDone done;
    void *data;
} Running;

static void on_done(const AttemptReport *report, void *data)
{
    g_autofree Running *running = data;
    g_autofree DeviceHandle **handles = running->handles;
    AttemptReport timed = *report;
    timed.end.microseconds = g_get_monotonic_time() - running->started_us;
    for (int i = 0; i < running->count; i++)
        handle_leave(handles[i]);
    running->done(&timed, running->data);
}

void attempt_start(const AttemptRequest *request, AttemptDone done, void *data)
{
    int count = request->selected->task->devices;
    Running running = {g_memdup2(request->handles, sizeof(DeviceHandle *) * (size_t)count), count,
                       g_get_monotonic_time(), done, data};
    /* A command cannot act out a drill, so runners take its place. */
    bool is_command = request->selected->task->command;
    for (int i = 0; i < count; i++) {
        handle_enter(request->handles[i]);
        request->handles[i]->task_name = request->selected->task->name;
        is_command &= request->drills[i] == DRILL_NONE || request->drills[i] == DRILL_SLOW;
    }
    (is_command ? attempt_start_command
                : attempt_start_runners)(request, on_done, g_memdup2(&running, sizeof running));
}
