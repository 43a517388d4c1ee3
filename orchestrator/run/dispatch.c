/* Carries out what the policy decides, and tells it what came of each action. */
#include "base/clock.h"
#include "orchestrator/device/setup.h"
#include "orchestrator/history/hazards.h"
#include "orchestrator/run/platform_run.h"

/* An attempt that is under way. */
typedef struct {
    PlatformRun *run;
    int attempt; /* the policy's */
    bool is_drilled;
} Running;

static DeviceState *device_state_at(const PlatformRun *run, int index)
{
    return run->devices->pdata[index];
}

/* Leases the devices, or gives the action back to the policy. */
static bool claim(PlatformRun *run, const Action *action, const int *devices, int count)
{
    Lease **leases = g_newa(Lease *, count);
    bool *was_held = g_newa(bool, count);
    for (int i = 0; i < count; i++) {
        leases[i] = &device_state_at(run, devices[i])->handle->lease;
        was_held[i] = leases[i]->is_held;
    }
    /* The check that follows a failure belongs to the same turn. */
    bool follows_failure = action->kind == ACTION_CHECK && action->attempt >= 0;
    if (follows_failure && was_held[0])
        return true;
    int refused = lease_take_all(leases, count, clock_now_ms());
    if (refused >= 0) {
        DeviceHandle *handle = device_state_at(run, devices[refused])->handle;
        handle_vacate(handle);
        policy_defer(run->policy, action, devices[refused], clock_now_ms());
        journal_note(run->session->journal, "%s device %d is shared with another run, in turns.",
                     run->platform->name, handle->device->id);
        return false;
    }
    for (int i = 0; i < count; i++) {
        /* A check after a failure must not lose what that failure left. */
        if (leases[i]->follows_others && run->inventory->monitor && !follows_failure)
            monitor_forget(run->inventory->monitor,
                           device_state_at(run, devices[i])->handle->device->id);
        leases[i]->follows_others = false;
        /* The run that had a device before us may have found it bad. */
        if (!was_held[i] && !device_state_consult_list(device_state_at(run, devices[i]))) {
            policy_defer(run->policy, action, devices[i], clock_now_ms());
            return false;
        }
    }
    return true;
}

static void stop_awaiting_runner(PlatformRun *run, TaskRun *task_run)
{
    run->awaiting_runner -= task_run->awaits_runner;
    task_run->awaits_runner = false;
}

/* This device's share of the kernel tasks that have not begun, less those that other devices have
 * started runners for. A probe that is `under_way` leaves its runner to one of them. */
static void start_early_runners(const PlatformRun *run, DeviceHandle *handle, int under_way)
{
    /* A failure that ends a worker takes two fresh processes, so after one they are kept ready. */
    if (run->session->settings->reuses_runners && !handle->has_lost_worker)
        return;
    const Feed *feed = run->session->feed;
    int coming = run->awaiting_runner +
                 (feed && feed->is_open && kind_needs(feed->samples->pdata[0]).takes_early_runner);
    int jobs = coming - under_way, devices = 0;
    for (guint i = 0; run->platform->early_runners && i < run->devices->len; i++) {
        const DeviceState *state = device_state_at(run, (int)i);
        devices += !state->retirement;
        jobs -= state->handle == handle ? 0 : handle_count_early(state->handle);
    }
    if (devices)
        handle_expect(handle, CLAMP(jobs, 0, (coming + devices - 1) / devices));
}

/* Fills `slower` if the attempt has passed, but is too slow for the --baseline. */
static void compare_times(const PlatformRun *run, const Attempt *attempt, const Result *result,
                          Result *slower)
{
    const SelectedTask *selected =
        ((const TaskRun *)run->task_runs->pdata[attempt->task])->selected;
    const char *model = device_state_at(run, attempt->devices[0])->handle->device->model;
    const json_t *times = run->session->earlier_times;
    if (times && selected->checks.is_timed && result->outcome == OUTCOME_PASS &&
        !baseline_judge(times, selected, model, result, slower))
        journal_note(run->session->journal,
                     "%s is not compared in full: the baseline run lacks a time for it on %s.",
                     selected->task->name, model);
}

static void on_attempt_done(AttemptReport *report, void *data)
{
    g_autofree Running *running = data;
    PlatformRun *run = running->run;
    const Attempt *attempt = policy_attempt(run->policy, running->attempt);
    AttemptEnd end = report->end;
    g_auto(Result) slower = {0}, interrupted = {0};
    compare_times(run, attempt, end.result, &slower);
    end.result = slower.outcome ? &slower : end.result;
    const char *stop_reason = run->session->loop->stop_reason;
    if (stop_reason) {
        result_set(&interrupted, OUTCOME_INTERRUPTED, "%s", stop_reason);
        end.result = &interrupted;
    }
    journal_end(run->session->journal, g_array_index(run->attempts, int, running->attempt), &end);
    if (stop_reason)
        return;
    AttemptFacts facts = report->facts;
    facts.outcome = end.result->outcome;
    facts.was_drilled = running->is_drilled;
    TaskRun *task_run = run->task_runs->pdata[attempt->task];
    if (report->excuse && !task_run->excuse)
        task_run->excuse = g_strdup(report->excuse);
    if (facts.outcome == OUTCOME_PASS && task_run->lacked_memory)
        hazards_journal(&run->session->cache, task_run->selected, HAZARD_COLLIDES, NULL);
    task_run->lacked_memory = facts.outcome == OUTCOME_BUSY && facts.in_used_process;
    policy_attempted(run->policy, running->attempt, &facts, clock_now_ms());
    /* The memory that it lacked may be held by our own early runners. */
    for (int i = 0; attempt_was_turned_away(&facts) && i < attempt->width; i++)
        device_state_at(run, attempt->devices[i])->handle->allows_early = false;
}

static const Task *find_follower(const AttemptRequest *request, int distance)
{
    const PlatformRun *run = request->context;
    return ((const TaskRun *)run->task_runs->pdata[request->attempt->task + distance])
        ->selected->task;
}

static void start_attempt(PlatformRun *run, const Action *action)
{
    const Session *session = run->session;
    const Settings *settings = session->settings;
    const Attempt *attempt = policy_attempt(run->policy, action->attempt);
    TaskRun *task_run = run->task_runs->pdata[action->task];
    const Task *task = task_run->selected->task;
    bool needs_whole_device = ((task->kind->has_side_effects || task_run->selected->sanitizer) &&
                               !task->kind->has_workers) ||
                              checks_needs_quiet(&task_run->selected->checks);
    DeviceHandle **handles = g_newa(DeviceHandle *, attempt->width);
    g_autoptr(GString) ids = g_string_new(NULL);
    bool is_drilled = false;
    Drill *drills = g_newa(Drill, attempt->width);
    for (int i = 0; i < attempt->width; i++) {
        DeviceHandle *handle = handles[i] = device_state_at(run, attempt->devices[i])->handle;
        g_string_append_printf(ids, "%s%d", i ? "," : "", handle->device->id);
        drills[i] = device_next_drill(handle, settings, false);
        is_drilled |= drills[i] != DRILL_NONE;
        if (needs_whole_device)
            handle_vacate(handle);
    }
    g_autofree char *log = journal_name_log(session->journal, task_run->selected->id, "attempt");
    g_autofree char *path = journal_log_path(session->journal, log);
    int number = journal_start(session->journal, task_run->selected->id, ids->str,
                               attempt->purpose != PURPOSE_OWN, log);
    g_array_append_val(run->attempts, number);
    AttemptRequest request = {.selected = task_run->selected,
                              .preparation = task_run->preparation,
                              .settings = settings,
                              .attempt = attempt,
                              .is_first = policy_count_attempts(run->policy, action->task) == 1,
                              .repeat = task_run->repeat,
                              .handles = handles,
                              .drills = drills,
                              .may_reuse = settings->reuses_runners && task_run->awaits_runner &&
                                           attempt->width == 1,
                              .log = path,
                              .late = {platform_run_fail_late, task_run},
                              .follower = find_follower,
                              .context = run,
                              .builder = &run->session->builder,
                              .fault_line = &task_run_sibling(task_run, 0)->fault_line,
                              .fault_lines_left = &run->fault_lines_left};
    Running running = {run, action->attempt, is_drilled};
    attempt_start(&request, on_attempt_done, g_memdup2(&running, sizeof running));
    stop_awaiting_runner(run, task_run);
    if (!needs_whole_device && !task->kind->has_workers)
        start_early_runners(run, handles[0], 0);
}

static void carry_out(PlatformRun *run, const Action *action, GPtrArray *released)
{
    switch (action->kind) {
    case ACTION_PREPARE:
        if (run->session->triage->may_prepare(run->task_runs->pdata[action->task]))
            platform_run_prepare(run, run->task_runs->pdata[action->task]);
        else
            policy_prepared(run->policy, action->task, OUTCOME_INTERRUPTED);
        break;
    case ACTION_RELEASE:
        if (((TaskRun *)run->task_runs->pdata[action->task])->preparation)
            g_ptr_array_add(
                released,
                g_steal_pointer(&((TaskRun *)run->task_runs->pdata[action->task])->preparation));
        break;
    case ACTION_CHECK:
        if (claim(run, action, &action->device, 1)) {
            if (action->needs_new_process)
                handle_vacate(device_state_at(run, action->device)->handle);
            device_state_check(device_state_at(run, action->device), action->attempt);
            start_early_runners(run, device_state_at(run, action->device)->handle, 1);
        }
        break;
    case ACTION_ATTEMPT: {
        const Attempt *attempt = policy_attempt(run->policy, action->attempt);
        if (run->session->settings->only_once && action->attempt > 0)
            loop_stop(run->session->loop, "its device was at fault");
        else if (claim(run, action, attempt->devices, attempt->width))
            start_attempt(run, action);
        break;
    }
    case ACTION_EXCUSE:
        platform_run_excuse(run, action);
        break;
    case ACTION_COLLISION:
        platform_run_excuse_collision(run, action);
        break;
    case ACTION_QUARANTINE:
    case ACTION_SET_ASIDE:
        device_state_retire(device_state_at(run, action->device), action);
        break;
    case ACTION_VERDICT:
        stop_awaiting_runner(run, run->task_runs->pdata[action->task]);
        platform_run_announce(run, run->task_runs->pdata[action->task], action->decision);
        break;
    case ACTION_WAIT:
    case ACTION_DONE:
        break;
    }
}

int64_t platform_run_dispatch(PlatformRun *run)
{
    /* Freeing a tensor file takes time, so it waits until the devices have their next work. */
    g_autoptr(GPtrArray) released =
        g_ptr_array_new_with_free_func((GDestroyNotify)preparation_free);
    Action action;
    do {
        if (run->session->loop->stop_reason && !run->is_stopped) {
            run->is_stopped = true;
            policy_stop(run->policy);
        }
        action = policy_next(run->policy, clock_now_ms());
        carry_out(run, &action, released);
    } while (action.kind == ACTION_WAIT ? changed_advance(run) : action.kind != ACTION_DONE);
    run->is_done = action.kind == ACTION_DONE;
    int64_t wake_ms = run->is_done ? INT64_MAX : run->examined.length ? 0 : action.wake_ms;
    for (guint i = 0; i < run->devices->len; i++) {
        DeviceHandle *handle = device_state_at(run, (int)i)->handle;
        handle_expect_tests(handle, policy_backlog(run->policy));
        int64_t tidy_ms = handle_tidy(handle, clock_now_ms());
        wake_ms = MIN(wake_ms, tidy_ms);
    }
    return wake_ms;
}
