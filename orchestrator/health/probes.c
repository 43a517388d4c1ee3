#include "orchestrator/health/probes.h"

#include "base/clock.h"
#include "orchestrator/device/check.h"
#include "orchestrator/device/setup.h"

enum {
    LEASE_WAIT_MS = 5000, /* a run gives way after two seconds, between its attempts */
    LEASE_POLL_MS = 10,
    /* The management library goes on listing a process, and counting its use of the GPU, for a
       while after it has ended. So the readings are polled several times. */
    READING_POLL_MS = 250,
    PROCESS_POLLS = 4,
    IDLE_POLLS = 10,
};

static void take_leases(HealthCheck *check)
{
    int64_t patience_ms = settings_probe_timeout_ms(check->request->settings, check->platform);
    int64_t until_ms = clock_now_ms() + MIN(patience_ms, LEASE_WAIT_MS);
    for (bool lacks_any = true;
         lacks_any && clock_now_ms() < until_ms && !check->loop->stop_reason;) {
        lacks_any = false;
        FOR_EACH_DEVICE (checked, check) {
            Lease *lease = &checked->handle->lease;
            lacks_any |= !lease->is_held && lease_take_all(&lease, 1, clock_now_ms()) >= 0;
        }
        health_check_pause(check, lacks_any ? LEASE_POLL_MS : 0);
    }
}

/* Returns the levels, as the quarantine list names them, that this check repeats in whole. */
static GStrv repeated_levels(const HealthCheck *check)
{
    const HealthSettings *health = check->request->health;
    bool is_partial =
        shapes_are_chosen(&health->shapes) || (health->level == LEVEL_FULL && health->precisions);
    GStrv levels = g_new0(char *, PRECISION_COUNT + 1);
    for (int i = 0, count = 0; !is_partial && i < PRECISION_COUNT; i++)
        if (health_check_tests(check, (Precision)i))
            levels[count++] = health_check_level_for(check, (Precision)i);
    return levels;
}

void checked_consult_list(CheckedDevice *checked, bool may_retest)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) levels = repeated_levels(checked->check);
    bool is_due = false;
    g_autofree char *reason =
        device_consult_list(checked->check->quarantine, checked->handle, levels, &is_due, &error);
    if (error)
        checked_skip(checked, "%s", error->message);
    if (!reason)
        return;
    checked->on_probation = may_retest && is_due;
    checked->was_slow = checked->on_probation && g_str_has_prefix(reason, FOUND_SLOW);
    if (checked->on_probation)
        return;
    if (checked->reason)
        checked_note(checked, "it could not be checked: %s", checked->reason);
    checked->state = HEALTH_QUARANTINED;
    g_free(checked->reason);
    checked->reason = g_steal_pointer(&reason);
}

static bool has_processes(const CheckedDevice *checked)
{
    return checked_is_active(checked) && json_get_real(checked->readings, "processes") > 0;
}

/* Skips devices that another process is using. A load would slow that process down, and the memory
 * test could leave it without memory. */
static void skip_shared(HealthCheck *check)
{
    bool is_any_shared = true;
    for (int poll = 0; is_any_shared && poll <= PROCESS_POLLS; poll++) {
        health_check_pause(check, poll ? READING_POLL_MS : 0);
        FOR_EACH_DEVICE (checked, check)
            checked_read(checked);
        health_check_wait(check);
        is_any_shared = false;
        FOR_EACH_DEVICE (checked, check)
            is_any_shared |= has_processes(checked);
    }
    FOR_EACH_DEVICE (checked, check)
        if (has_processes(checked))
            checked_skip(checked, "another process is using it");
}

void health_check_admit(HealthCheck *check)
{
    take_leases(check);
    for (guint i = 0; i < check->devices->len && !check->loop->stop_reason; i++) {
        CheckedDevice *checked = checked_at(check->devices, i);
        Lease *lease = &checked->handle->lease;
        checked_consult_list(checked, true);
        if (!lease->is_held)
            checked_skip(checked, "another cordon has leased it");
        if (checked_is_active(checked))
            checked_open_log(checked);
        else
            lease_close(lease);
    }
    if (check->request->health->level != LEVEL_QUICK)
        skip_shared(check);
}

/* Records what a probe found, without losing the reason why the device was skipped before it. */
static void record_finding(CheckedDevice *checked, bool is_to_blame, const char *finding)
{
    if (checked->state == HEALTH_QUARANTINED)
        return;
    if (is_to_blame)
        checked_quarantine(checked, false, "%s%s%s", checked->reason ? checked->reason : "",
                           checked->reason ? "; " : "", finding);
    else
        (checked->reason ? checked_note : checked_skip)(checked, "%s", finding);
}

static void on_checked(const CheckReport *report, void *data)
{
    CheckedDevice *checked = data;
    checked->check->awaited--;
    if (checked->check->loop->stop_reason)
        return;
    g_autoptr(json_t) finding = json_text(report->reason ? report->reason : "passed");
    checked_log(checked, "probe", finding);
    if (report->notes)
        checked_note(checked, "%s", report->notes);
    g_autofree char *reason =
        g_strconcat(report->reason ? report->reason : "",
                    report->holders && report->result != CHECK_FAILED ? "; in use by " : NULL,
                    report->holders, NULL);
    g_clear_pointer(&checked->no_answer, g_free);
    checked->has_answered = false;
    switch (report->result) {
    case CHECK_CONTAINED:
        checked_note(checked, "%s", report->reason);
        G_GNUC_FALLTHROUGH;
    case CHECK_HEALTHY:
        checked->has_opened = checked->has_answered = true;
        break;
    case CHECK_FAILED:
        checked->has_answered = true;
        record_finding(checked, true, reason);
        break;
    case CHECK_DEAD:
    case CHECK_UNOPENED:
        checked->no_answer = g_steal_pointer(&reason);
        checked->is_dead = report->result == CHECK_DEAD;
        break;
    case CHECK_BUSY:
    case CHECK_ENVIRONMENT:
        record_finding(checked, false, reason);
        break;
    }
}

static void start_probe(CheckedDevice *checked, bool is_long)
{
    HealthCheck *check = checked->check;
    if (check->loop->stop_reason)
        return;
    check->awaited++;
    check_start(checked->handle, check->request->settings,
                &(CheckRequest){.is_long = is_long, .after_failure = checked->state != HEALTH_OK},
                on_checked, checked);
    health_check_wait_for_room(check);
}

static int count_unanswered(const HealthCheck *check)
{
    int count = 0;
    FOR_EACH_DEVICE (checked, check)
        count += checked->no_answer != NULL;
    return count;
}

/* Probes the devices that have answered again, one at a time, until one answers. Their earlier
 * answers are not enough, because the host may have failed since. */
static bool host_still_works(HealthCheck *check)
{
    FOR_EACH_DEVICE (checked, check) {
        if (!checked->has_answered)
            continue;
        start_probe(checked, false);
        health_check_wait(check);
        if (checked->has_answered)
            return true;
    }
    return false;
}

/* Decides who is to blame for the probes that got no answer, as runs do (docs/blame.md). It is the
 * device if another device answers afterwards, or if it alone is dead. One that merely would not
 * open gets a second try, in case an outage has just ended, and is not blamed if it opened earlier
 * in this check. */
static void blame_unanswered(HealthCheck *check)
{
    bool host_works = count_unanswered(check) && host_still_works(check);
    FOR_EACH_DEVICE (checked, check)
        if (host_works && checked->no_answer && !checked->is_dead && !checked->has_opened)
            start_probe(checked, checked->on_probation);
    health_check_wait(check);
    bool has_failed_together = !host_works && count_unanswered(check) > 1;
    FOR_EACH_DEVICE (checked, check) {
        if (!checked->no_answer || check->loop->stop_reason)
            continue;
        g_autofree char *finding = g_steal_pointer(&checked->no_answer);
        record_finding(checked,
                       checked->is_dead ? !has_failed_together : host_works && !checked->has_opened,
                       finding);
    }
    if (has_failed_together && !check->loop->stop_reason)
        health_check_add_problem(
            check, g_error_new(CORDON_ERROR, 0,
                               "%s: no device answered the probe, so the host is at fault; check "
                               "its driver, and that this container still has its GPUs",
                               check->platform->name));
}

void health_check_probe(HealthCheck *check, bool is_last)
{
    FOR_EACH_DEVICE (checked, check)
        if (is_last ? checked->has_opened && checked->state != HEALTH_QUARANTINED
                    : checked_is_active(checked) || checked->is_unread)
            start_probe(checked, checked->on_probation && !is_last);
    health_check_wait(check);
    blame_unanswered(check);
}

/* Processes in another container may not be listed, so the device must also be seen to idle. */
bool checked_is_alone(CheckedDevice *checked, const char *finding)
{
    HealthCheck *check = checked->check;
    if (check->platform->is_simulated)
        return true;
    for (int poll = 0; poll < IDLE_POLLS && checked_is_active(checked); poll++) {
        health_check_pause(check, poll ? READING_POLL_MS : 0);
        checked_read(checked);
        health_check_wait(check);
        const json_t *busy = json_object_get(checked->readings, "busy_percent");
        const json_t *processes = json_object_get(checked->readings, "processes");
        if (!busy || !processes) {
            checked_skip(checked, "%s, but it does not say whether others are using it", finding);
        } else if (json_number_value(busy) == 0 && json_number_value(processes) <= 1) {
            return checked_is_active(checked);
        }
    }
    if (checked_is_active(checked))
        checked_skip(checked, "%s, but another process is using it", finding);
    return false;
}
