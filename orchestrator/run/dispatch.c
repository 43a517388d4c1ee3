/* Carries out what the policy decides, and tells it what came of each action. */
#include "base/clock.h"
#include "orchestrator/run/attempt.h"
#include "orchestrator/run/inquest.h"
#include "orchestrator/run/memory.h"

typedef struct {
    Lane *lane;
    int attempt; /* the policy's */
    bool is_drilled;
} Ticket;

static Slot *slot_at(const Lane *lane, int index)
{
    return lane->slots->pdata[index];
}

/* Leases the devices, or gives the action back to the policy. */
static bool claim(Lane *lane, const Action *action, const int *devices, int count)
{
    Lease **leases = g_newa(Lease *, count);
    bool *was_held = g_newa(bool, count);
    for (int i = 0; i < count; i++) {
        leases[i] = &slot_at(lane, devices[i])->station->lease;
        was_held[i] = leases[i]->is_held;
    }
    /* The check that follows a failure belongs to the same turn. */
    if (action->kind == ACTION_CHECK && action->attempt >= 0 && was_held[0])
        return true;
    int refused = lease_take_all(leases, count, clock_now_ms());
    if (refused >= 0) {
        Station *station = slot_at(lane, devices[refused])->station;
        station_vacate(station);
        policy_defer(lane->policy, action, devices[refused], clock_now_ms());
        journal_note(lane->session->journal, "%s device %d is shared with another run, in turns.",
                     lane->platform->name, station->device->id);
        return false;
    }
    /* The run that had a device before us may have found it bad. */
    for (int i = 0; i < count; i++) {
        if (!was_held[i] && !slot_consult_list(slot_at(lane, devices[i]))) {
            policy_defer(lane->policy, action, devices[i], clock_now_ms());
            return false;
        }
    }
    return true;
}

static void stop_awaiting_runner(Lane *lane, Unit *unit)
{
    lane->awaiting_runner -= unit->awaits_runner;
    unit->awaits_runner = false;
}

/* This device's share of the kernel tasks that have not begun, less those that other devices have
 * started runners for. A probe that is `under_way` leaves its runner to one of them. */
static void start_early_runners(const Lane *lane, Station *station, int under_way)
{
    /* A failure that ends a worker takes two fresh processes, so after one they are kept ready. */
    if (lane->session->settings->reuses_runners && !station->has_lost_worker)
        return;
    const Feed *feed = lane->session->feed;
    int coming = lane->awaiting_runner +
                 (feed && feed->is_open && attempt_takes_early_runner(feed->samples->pdata[0]));
    int jobs = coming - under_way, devices = 0;
    for (guint i = 0; lane->platform->early_runners && i < lane->slots->len; i++) {
        const Slot *slot = slot_at(lane, (int)i);
        devices += !slot->retirement;
        jobs -= slot->station == station ? 0 : (int)slot->station->early.length;
    }
    if (devices)
        station_expect(station, CLAMP(jobs, 0, (coming + devices - 1) / devices));
}

/* Fills `slower` if the attempt has passed, but is too slow for the --baseline. */
static void compare_times(const Lane *lane, const Attempt *attempt, const Result *result,
                          Result *slower)
{
    const Entry *entry = ((const Unit *)lane->units->pdata[attempt->task])->row->entry;
    const char *model = slot_at(lane, attempt->devices[0])->station->device->model;
    const json_t *times = lane->session->earlier_times;
    if (times && entry->exam.is_timed && result->outcome == OUTCOME_PASS &&
        !regression_judge(times, entry, model, result, slower))
        journal_note(lane->session->journal,
                     "%s is not compared in full: the baseline run lacks a time for it on %s.",
                     entry->task->name, model);
}

static void on_attempt_done(const AttemptReport *report, void *data)
{
    g_autofree Ticket *ticket = data;
    Lane *lane = ticket->lane;
    const Attempt *attempt = policy_attempt(lane->policy, ticket->attempt);
    AttemptEnd end = report->end;
    g_auto(Result) slower = {0}, interrupted = {0};
    compare_times(lane, attempt, end.result, &slower);
    end.result = slower.outcome ? &slower : end.result;
    const char *stop_reason = lane->session->loop->stop_reason;
    if (stop_reason) {
        result_set(&interrupted, OUTCOME_INTERRUPTED, "%s", stop_reason);
        end.result = &interrupted;
    }
    journal_end(lane->session->journal, g_array_index(lane->attempts, int, ticket->attempt), &end);
    if (stop_reason)
        return;
    AttemptFacts facts = {.outcome = end.result->outcome,
                          .culprit = report->culprit,
                          .never_began = report->never_began,
                          .in_trusted_code = report->in_reference,
                          .in_used_process = report->in_used_process,
                          .doubts_device = report->doubts_device,
                          .was_repeated = report->was_repeated,
                          .was_drilled = ticket->is_drilled,
                          .is_stuck = report->stuck};
    policy_attempted(lane->policy, ticket->attempt, &facts, clock_now_ms());
    /* The memory that it lacked may be held by our own early runners. */
    for (int i = 0; attempt_was_turned_away(&facts) && i < attempt->width; i++)
        slot_at(lane, attempt->devices[i])->station->allows_early = false;
}

static void start_attempt(Lane *lane, const Action *action)
{
    const Session *session = lane->session;
    const Settings *settings = session->settings;
    const Attempt *attempt = policy_attempt(lane->policy, action->attempt);
    Unit *unit = lane->units->pdata[action->task];
    const Task *task = unit->row->entry->task;
    bool needs_whole_device = task->command || exam_needs_quiet(&unit->row->entry->exam);
    Station **stations = g_newa(Station *, attempt->width);
    g_autoptr(GString) ids = g_string_new(NULL);
    bool is_drilled = false;
    Drill *drills = g_newa(Drill, attempt->width);
    for (int i = 0; i < attempt->width; i++) {
        Station *station = stations[i] = slot_at(lane, attempt->devices[i])->station;
        g_string_append_printf(ids, "%s%d", i ? "," : "", station->device->id);
        drills[i] = drill_next(lane->platform->is_simulated ? settings->drills : NULL,
                               station->device->id, false, &station->drill);
        is_drilled |= drills[i] != DRILL_NONE;
        if (needs_whole_device)
            station_vacate(station);
    }
    g_autofree char *log = journal_name_log(session->journal, unit->row->id, "attempt");
    g_autofree char *path = journal_log_path(session->journal, log);
    int number = journal_start(session->journal, unit->row->id, ids->str,
                               attempt->purpose != PURPOSE_OWN, log);
    g_array_append_val(lane->attempts, number);
    AttemptRequest request = {.entry = unit->row->entry,
                              .preparation = unit->preparation,
                              .stations = stations,
                              .drills = drills,
                              .may_reuse = settings->reuses_runners && unit->awaits_runner &&
                                           attempt->width == 1,
                              .timeout_ms = settings_timeout_ms(settings, task),
                              .single_stream = settings->single_stream,
                              .seed = settings->seed,
                              .threads = settings->limits.cpus,
                              .log = path};
    Ticket ticket = {lane, action->attempt, is_drilled};
    attempt_start(&request, on_attempt_done, g_memdup2(&ticket, sizeof ticket));
    stop_awaiting_runner(lane, unit);
    if (!needs_whole_device)
        start_early_runners(lane, stations[0], 0);
}

static void carry_out(Lane *lane, const Action *action, GPtrArray *released)
{
    switch (action->kind) {
    case ACTION_PREPARE:
        if (inquest_may_prepare(lane->units->pdata[action->task]))
            lane_prepare(lane, lane->units->pdata[action->task]);
        else
            policy_prepared(lane->policy, action->task, OUTCOME_INTERRUPTED);
        break;
    case ACTION_RELEASE:
        if (((Unit *)lane->units->pdata[action->task])->preparation)
            g_ptr_array_add(
                released,
                g_steal_pointer(&((Unit *)lane->units->pdata[action->task])->preparation));
        break;
    case ACTION_CHECK:
        if (claim(lane, action, &action->device, 1)) {
            if (action->needs_new_process)
                station_vacate(slot_at(lane, action->device)->station);
            slot_check(slot_at(lane, action->device), action->attempt);
            start_early_runners(lane, slot_at(lane, action->device)->station, 1);
        }
        break;
    case ACTION_ATTEMPT: {
        const Attempt *attempt = policy_attempt(lane->policy, action->attempt);
        if (lane->session->settings->only_once && action->attempt > 0)
            loop_stop(lane->session->loop, "its device was at fault");
        else if (claim(lane, action, attempt->devices, attempt->width))
            start_attempt(lane, action);
        break;
    }
    case ACTION_EXCUSE:
        lane_excuse(lane, action);
        break;
    case ACTION_COLLISION:
        lane_excuse_collision(lane, action);
        break;
    case ACTION_QUARANTINE:
    case ACTION_SET_ASIDE:
        slot_retire(slot_at(lane, action->device), action);
        break;
    case ACTION_VERDICT:
        stop_awaiting_runner(lane, lane->units->pdata[action->task]);
        lane_announce(lane, lane->units->pdata[action->task], action->decision);
        break;
    case ACTION_WAIT:
    case ACTION_DONE:
        break;
    }
}

int64_t lane_dispatch(Lane *lane)
{
    /* Freeing a sheet takes time, so it waits until the devices have their next work. */
    g_autoptr(GPtrArray) released =
        g_ptr_array_new_with_free_func((GDestroyNotify)preparation_free);
    Action action;
    do {
        if (lane->session->loop->stop_reason && !lane->is_stopped) {
            lane->is_stopped = true;
            policy_stop(lane->policy);
        }
        action = policy_next(lane->policy, clock_now_ms());
        carry_out(lane, &action, released);
    } while (action.kind == ACTION_WAIT ? changed_advance(lane) : action.kind != ACTION_DONE);
    lane->is_done = action.kind == ACTION_DONE;
    int64_t wake_ms = lane->is_done ? INT64_MAX : lane->examined.length ? 0 : action.wake_ms;
    for (guint i = 0; i < lane->slots->len; i++) {
        int64_t tidy_ms = station_tidy(slot_at(lane, (int)i)->station, clock_now_ms());
        wake_ms = MIN(wake_ms, tidy_ms);
    }
    return wake_ms;
}
