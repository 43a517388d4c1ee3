/* What every kind of attempt shares: it is timed, and its devices stay leased until it ends. */
#include "orchestrator/run/attempt.h"

typedef struct {
    Station **stations;
    int count;
    int64_t started_us;
    AttemptDone done;
    void *data;
} Running;

static void on_done(const AttemptReport *report, void *data)
{
    g_autofree Running *running = data;
    g_autofree Station **stations = running->stations;
    AttemptReport timed = *report;
    timed.end.microseconds = g_get_monotonic_time() - running->started_us;
    for (int i = 0; i < running->count; i++)
        station_leave(stations[i]);
    running->done(&timed, running->data);
}

void attempt_start(const AttemptRequest *request, AttemptDone done, void *data)
{
    int count = request->entry->task->devices;
    Running running = {g_memdup2(request->stations, sizeof(Station *) * (size_t)count), count,
                       g_get_monotonic_time(), done, data};
    /* A command cannot act out a drill, so runners take its place. */
    bool is_command = request->entry->task->command;
    for (int i = 0; i < count; i++) {
        station_enter(request->stations[i]);
        request->stations[i]->task_name = request->entry->task->name;
        is_command &= request->drills[i] == DRILL_NONE || request->drills[i] == DRILL_SLOW;
    }
    (is_command ? attempt_start_command
                : attempt_start_runners)(request, on_done, g_memdup2(&running, sizeof running));
}
