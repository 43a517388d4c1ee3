#include "orchestrator/device/check.h"

enum { LONG_TIMEOUT_FACTOR = 3 };

typedef struct {
    DeviceHandle *handle;
    bool after_failure, is_drilled;
    CheckResult result;
    char *reason;
    CheckDone done;
    void *data;
} Check;

static CheckResult classify_probe(const RunnerEnd *end)
{
    Outcome outcome = end->result.outcome;
    if (end->ending->stuck || outcome == OUTCOME_TIMEOUT)
        return CHECK_DEAD;
    if (outcome == OUTCOME_DEVICE_ERROR)
        return end->opened ? CHECK_FAILED : CHECK_DEAD;
    if (outcome == OUTCOME_PASS)
        return CHECK_HEALTHY;
    /* A host that is short of memory or processes says nothing about the device, and may recover.
     */
    if (outcome == OUTCOME_BUSY || outcome == OUTCOME_INTERRUPTED || end->was_killed ||
        end->ending->error)
        return CHECK_BUSY;
    if (outcome == OUTCOME_ENVIRONMENT_ERROR)
        return CHECK_ENVIRONMENT;
    return end->opened ? CHECK_FAILED : CHECK_UNOPENED;
}

static void on_health(const HealthReport *health, void *data)
{
    g_autofree Check *check = data;
    g_autofree char *probe = check->reason;
    g_autofree char *both =
        probe && health->findings ? g_strconcat(health->findings, "; ", probe, NULL) : NULL;
    CheckReport report = {check->result,
                          both    ? both
                          : probe ? probe
                                  : health->findings,
                          health->notes, health->holders};
    if (health->evidence == EVIDENCE_HARDWARE)
        report.result = report.result == CHECK_UNOPENED || report.result == CHECK_DEAD
                            ? CHECK_DEAD
                            : CHECK_FAILED;
    else if (health->evidence == EVIDENCE_HOST)
        report.result = CHECK_ENVIRONMENT;
    else if (health->evidence == EVIDENCE_CONTAINED && report.result == CHECK_HEALTHY)
        report.result = CHECK_CONTAINED;
    /* A drill breaks its device and never the host, so no other device needs to confirm it. */
    if (check->is_drilled && report.result == CHECK_DEAD)
        report.result = CHECK_FAILED;
    handle_leave(check->handle);
    check->done(&report, check->data);
}

static void on_probe(Runner *runner, const RunnerEnd *end, void *data)
{
    Check *check = data;
    check->result = classify_probe(end);
    if (end->ending->stuck)
        check->reason = g_strdup("the probe could not be killed");
    else if (check->result == CHECK_FAILED || check->result == CHECK_DEAD)
        check->reason = g_strconcat("the probe failed: ", end->result.message, NULL);
    else if (check->result != CHECK_HEALTHY)
        check->reason = g_strdup(end->result.message);
    /* Count as a user of the device, so that the lease is held until the device monitor answers. */
    handle_enter(check->handle);
    handle_return_probe(check->handle, runner, end);
    DeviceMonitor *monitor = check->handle->inventory->monitor;
    if (monitor)
        monitor_ask(monitor, check->handle->device->id, check->after_failure, on_health, check);
    else
        on_health(&(HealthReport){0}, check);
}

void check_start(DeviceHandle *handle, const Settings *settings, const CheckRequest *request,
                 CheckDone done, void *data)
{
    Job job = {.kind = request->is_long ? JOB_LONG_PROBE : JOB_PROBE,
               .drill = device_next_drill(handle, settings, true),
               .may_stay = request->may_stay};
    Check *check = g_new(Check, 1);
    *check = (Check){handle, request->after_failure, job.drill != DRILL_NONE, .done = done,
                     .data = data};
    runner_assign(handle_take_runner(handle, &(RunnerNeeds){0}), &job,
                  settings_probe_timeout_ms(settings, handle->inventory->platform) *
                      (request->is_long ? LONG_TIMEOUT_FACTOR : 1),
                  NULL, on_probe, check);
}
