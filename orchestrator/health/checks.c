/* What comes before and after the measurements: leases, the quarantine list, other users of a
 * device, and the probe. */
#include "base/clock.h"
#include "orchestrator/device/check.h"
#include "orchestrator/health/checkup.h"

enum {
    LEASE_WAIT_MS = 5000, /* a run gives way after two seconds, between its attempts */
    LEASE_POLL_MS = 10,
    /* A process that has ended, and its share of the time, stay in the readings for a while. */
    READING_POLL_MS = 250,
    PROCESS_POLLS = 4,
    IDLE_POLLS = 10,
};

static void take_leases(Checkup *checkup)
{
    int64_t patience_ms = settings_probe_timeout_ms(checkup->request->settings, checkup->platform);
    int64_t until_ms = clock_now_ms() + MIN(patience_ms, LEASE_WAIT_MS);
    for (bool lacks_any = true;
         lacks_any && clock_now_ms() < until_ms && !checkup->loop->stop_reason;) {
        lacks_any = false;
        for (guint i = 0; i < checkup->subjects->len; i++) {
            Lease *lease = &subject_at(checkup->subjects, i)->handle->lease;
            lacks_any |= !lease->is_held && lease_take_all(&lease, 1, clock_now_ms()) >= 0;
        }
        checkup_pause(checkup, lacks_any ? LEASE_POLL_MS : 0);
    }
}

static bool may_come_out(const Checkup *checkup, const Quarantine *entry)
{
    const HealthSettings *health = checkup->request->health;
    bool repeats_check = false;
    for (int i = 0; i < PRECISION_COUNT; i++) {
        g_autofree char *check = checkup_name_check(checkup, (Precision)i);
        repeats_check |=
            checkup_tests(checkup, (Precision)i) && g_strcmp0(entry->level, check) == 0;
    }
    bool is_partial =
        shapes_are_chosen(&health->shapes) || (health->level == LEVEL_FULL && health->precisions);
    return entry->retest_s && entry->retest_s <= clock_unix_seconds() &&
           (!entry->level || (repeats_check && !is_partial));
}

void subject_consult_list(Subject *subject, bool may_retest)
{
    Checkup *checkup = subject->checkup;
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) found =
        checkup->quarantine ? quarantine_find(checkup->quarantine, subject->device->uuid, &error)
                            : NULL;
    if (error)
        subject_excuse(subject, "%s", error->message);
    if (!found || !found->len)
        return;
    const Quarantine *entry = &g_array_index(found, Quarantine, 0);
    subject->is_retested = may_retest && may_come_out(checkup, entry);
    subject->was_slow = subject->is_retested && g_str_has_prefix(entry->reason, FOUND_SLOW);
    if (subject->is_retested)
        return;
    if (subject->reason)
        subject_note(subject, "it could not be checked: %s", subject->reason);
    subject->standing = STANDING_QUARANTINED;
    g_free(subject->reason);
    subject->reason = quarantine_describe(entry);
}

static bool has_processes(const Subject *subject)
{
    return subject_is_in(subject) && json_get_real(subject->readings, "processes") > 0;
}

/* A load would slow another's work, and the memory test could starve it. */
static void excuse_shared(Checkup *checkup)
{
    bool is_any_shared = true;
    for (int poll = 0; is_any_shared && poll <= PROCESS_POLLS; poll++) {
        checkup_pause(checkup, poll ? READING_POLL_MS : 0);
        for (guint i = 0; i < checkup->subjects->len; i++)
            subject_read(subject_at(checkup->subjects, i));
        checkup_wait(checkup);
        is_any_shared = false;
        for (guint i = 0; i < checkup->subjects->len; i++)
            is_any_shared |= has_processes(subject_at(checkup->subjects, i));
    }
    for (guint i = 0; i < checkup->subjects->len; i++)
        if (has_processes(subject_at(checkup->subjects, i)))
            subject_excuse(subject_at(checkup->subjects, i), "another process is using it");
}

void checkup_admit(Checkup *checkup)
{
    take_leases(checkup);
    for (guint i = 0; i < checkup->subjects->len && !checkup->loop->stop_reason; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        Lease *lease = &subject->handle->lease;
        subject_consult_list(subject, true);
        if (!lease->is_held)
            subject_excuse(subject, "another cordon has leased it");
        if (subject_is_in(subject))
            subject_open_log(subject);
        else
            lease_close(lease);
    }
    if (checkup->request->health->level != LEVEL_QUICK)
        excuse_shared(checkup);
}

static void on_checked(const CheckReport *report, void *data)
{
    Subject *subject = data;
    subject->checkup->awaited--;
    if (subject->checkup->loop->stop_reason)
        return;
    g_autoptr(json_t) finding = json_text(report->reason ? report->reason : "passed");
    subject_log(subject, "probe", finding);
    if (report->notes)
        subject_note(subject, "%s", report->notes);
    switch (report->result) {
    case CHECK_CONTAINED:
        subject_note(subject, "%s", report->reason);
        G_GNUC_FALLTHROUGH;
    case CHECK_HEALTHY:
        subject->has_opened = true;
        break;
    case CHECK_DEAD:
    case CHECK_FAILED:
        subject_convict(subject, false, "%s%s%s", subject->reason ? subject->reason : "",
                        subject->reason ? "; " : "", report->reason);
        break;
    case CHECK_UNOPENED:
        subject->will_not_open = true;
        G_GNUC_FALLTHROUGH;
    case CHECK_BUSY:
    case CHECK_ENVIRONMENT:
        subject_excuse(subject, "%s%s%s", report->reason, report->holders ? "; in use by " : "",
                       report->holders ? report->holders : "");
        break;
    }
}

/* Only when another opens is it the device's fault, and not the host's. */
static void convict_unopened(Checkup *checkup)
{
    bool has_any_opened = false;
    for (guint i = 0; i < checkup->subjects->len; i++)
        has_any_opened |= subject_at(checkup->subjects, i)->has_opened;
    for (guint i = 0; has_any_opened && i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        if (subject->will_not_open)
            subject_convict(subject, false, "%s", subject->reason);
    }
}

/* The first is made even where counters cannot be read. The last says whether a gauge that failed
 * did so through its device's fault, and collects what the load has brought out. */
void checkup_probe(Checkup *checkup, bool is_last)
{
    for (guint i = 0; i < checkup->subjects->len && !checkup->loop->stop_reason; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        bool is_due = is_last ? subject->has_opened && subject->standing != STANDING_QUARANTINED
                              : subject_is_in(subject) || subject->is_unread;
        if (!is_due)
            continue;
        checkup->awaited++;
        check_start(subject->handle,
                    &(CheckRequest){.is_long = subject->is_retested && !is_last,
                                    .after_failure = subject->standing != STANDING_SOUND,
                                    .drill = subject_next_drill(subject, true),
                                    .timeout_ms = settings_probe_timeout_ms(
                                        checkup->request->settings, checkup->platform)},
                    on_checked, subject);
        checkup_wait_for_room(checkup);
    }
    checkup_wait(checkup);
    if (!is_last)
        convict_unopened(checkup);
}

/* Processes in another container may not be listed, so the device must also be seen to idle. */
bool subject_is_alone(Subject *subject, const char *finding)
{
    Checkup *checkup = subject->checkup;
    if (checkup->platform->is_simulated)
        return true;
    for (int poll = 0; poll < IDLE_POLLS && subject_is_in(subject); poll++) {
        checkup_pause(checkup, poll ? READING_POLL_MS : 0);
        subject_read(subject);
        checkup_wait(checkup);
        const json_t *busy = json_object_get(subject->readings, "busy_percent");
        const json_t *processes = json_object_get(subject->readings, "processes");
        if (!busy || !processes) {
            subject_excuse(subject, "%s, but it does not say whether others are using it", finding);
        } else if (json_number_value(busy) == 0 && json_number_value(processes) <= 1) {
            return subject_is_in(subject);
        }
    }
    if (subject_is_in(subject))
        subject_excuse(subject, "%s, but another process is using it", finding);
    return false;
}
