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
    switch (report->result) {
    case CHECK_CONTAINED:
        checked_note(checked, "%s", report->reason);
        G_GNUC_FALLTHROUGH;
    case CHECK_HEALTHY:
        checked->has_opened = true;
        break;
    case CHECK_DEAD:
    case CHECK_FAILED:
        checked_quarantine(checked, false, "%s%s%s", checked->reason ? checked->reason : "",
                           checked->reason ? "; " : "", report->reason);
        break;
    case CHECK_UNOPENED:
        checked->will_not_open = true;
        G_GNUC_FALLTHROUGH;
    case CHECK_BUSY:
    case CHECK_ENVIRONMENT:
        checked_skip(checked, "%s%s%s", report->reason, report->holders ? "; in use by " : "",
                     report->holders ? report->holders : "");
        break;
    }
}

/* Only when another opens is it the device's fault, and not the host's. */
static void convict_unopened(HealthCheck *check)
{
    bool has_any_opened = false;
    FOR_EACH_DEVICE (checked, check)
        has_any_opened |= checked->has_opened;
    for (guint i = 0; has_any_opened && i < check->devices->len; i++) {
        CheckedDevice *checked = checked_at(check->devices, i);
        if (checked->will_not_open)
            checked_quarantine(checked, false, "%s", checked->reason);
    }
}

void health_check_probe(HealthCheck *check, bool is_last)
{
    for (guint i = 0; i < check->devices->len && !check->loop->stop_reason; i++) {
        CheckedDevice *checked = checked_at(check->devices, i);
        bool is_due = is_last ? checked->has_opened && checked->state != HEALTH_QUARANTINED
                              : checked_is_active(checked) || checked->is_unread;
        if (!is_due)
            continue;
        check->awaited++;
        check_start(checked->handle, check->request->settings,
                    &(CheckRequest){.is_long = checked->on_probation && !is_last,
                                    .after_failure = checked->state != HEALTH_OK},
                    on_checked, checked);
        health_check_wait_for_room(check);
    }
    health_check_wait(check);
    if (!is_last)
        convict_unopened(check);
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
