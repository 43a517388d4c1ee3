/* A device's standing in a run: its checks, and its way into and out of quarantine. */
#include "base/clock.h"
#include "orchestrator/device/check.h"
#include "orchestrator/run/lane.h"

static void journal_device(const Slot *slot)
{
    const Device *device = slot->station->device;
    const PlatformInfo *platform = slot->lane->platform;
    g_autofree char *id = g_strdup_printf("%d", device->id);
    journal_write(slot->lane->session->journal, "device",
                  json_pack("{ss ss ss ss sb sb so}", "platform", platform->name, "id", id, "uuid",
                            device->uuid, "model", device->model, "simulated",
                            platform->is_simulated, "quarantined",
                            slot->is_quarantined || slot->on_probation, "reason",
                            json_text(slot->retirement)));
}

static int find_model(const Lane *lane, const Device *device)
{
    int models = 0;
    for (guint i = 0; i < lane->slots->len; i++) {
        const Slot *other = lane->slots->pdata[i];
        if (device_is_same_model(other->station->device, device))
            return other->model;
        models = MAX(models, other->model + 1);
    }
    return MIN(models, POLICY_MAX_MODELS - 1);
}

Slot *slot_new(Lane *lane, guint index, const char *lease_directory, GError **error)
{
    const Session *session = lane->session;
    Station *station = station_new(session->loop->children, lane->inventory, index, lease_directory,
                                   session->settings->seed, error);
    if (!station)
        return NULL;
    Slot *slot = g_new(Slot, 1);
    *slot = (Slot){.lane = lane, .model = find_model(lane, station->device), .station = station};
    slot->index = policy_add_device(lane->policy, slot->model);
    journal_device(slot);
    return slot;
}

void slot_free(Slot *slot)
{
    station_free(slot->station);
    g_free(slot->finding);
    g_free(slot->retirement);
    g_free(slot);
}

/* A run goes on without its quarantine list, but says so. */
static void note_list_error(const Slot *slot, GError *error)
{
    if (error)
        journal_note(slot->lane->session->journal, "The quarantine list is out of date: %s.",
                     error->message);
    g_clear_error(&error);
}

/* Takes the reason. */
static void leave_run(Slot *slot, char *reason, bool is_quarantined)
{
    g_free(slot->retirement);
    slot->retirement = reason;
    slot->is_quarantined = is_quarantined;
    station_vacate(slot->station);
    journal_device(slot);
}

bool slot_consult_list(Slot *slot)
{
    GError *error = NULL;
    QuarantineList *list = slot->lane->quarantine;
    g_autoptr(GArray) found =
        list ? quarantine_find(list, slot->station->device->uuid, &error) : NULL;
    note_list_error(slot, error);
    if (!found || !found->len)
        return true;
    const Quarantine *entry = &g_array_index(found, Quarantine, 0);
    char *reason = quarantine_describe(entry);
    slot->on_probation = entry->until_s && entry->until_s <= clock_unix_seconds();
    leave_run(slot, reason, !slot->on_probation);
    if (!slot->on_probation)
        policy_exclude(slot->lane->policy, slot->index);
    return slot->on_probation;
}

static void end_probation(Slot *slot)
{
    const Device *device = slot->station->device;
    GError *error = NULL;
    quarantine_lift(slot->lane->quarantine, device->uuid, clock_unix_seconds(), &error);
    note_list_error(slot, error);
    slot->on_probation = false;
    g_clear_pointer(&slot->retirement, g_free);
    journal_device(slot);
    journal_note(slot->lane->session->journal,
                 "%s device %d has cooled off and passed the long probe, so it is back in use.",
                 slot->lane->platform->name, device->id);
}

typedef struct {
    Slot *slot;
    int64_t started_us;
    bool is_drilled;
} Checking;

static void journal_check(const Checking *checking, const CheckReport *report)
{
    static const Outcome OUTCOMES[] = {
        [CHECK_HEALTHY] = OUTCOME_PASS,        [CHECK_CONTAINED] = OUTCOME_PASS,
        [CHECK_BUSY] = OUTCOME_INTERRUPTED,    [CHECK_UNOPENED] = OUTCOME_DEVICE_ERROR,
        [CHECK_DEAD] = OUTCOME_DEVICE_ERROR,   [CHECK_ENVIRONMENT] = OUTCOME_ENVIRONMENT_ERROR,
        [CHECK_FAILED] = OUTCOME_DEVICE_ERROR,
    };
    const Lane *lane = checking->slot->lane;
    const char *stop_reason = lane->session->loop->stop_reason;
    journal_probe(lane->session->journal, lane->platform->name, checking->slot->station->device->id,
                  stop_reason ? OUTCOME_INTERRUPTED : OUTCOMES[report->result],
                  stop_reason ? stop_reason : report->reason, checking->started_us);
}

static void on_checked(const CheckReport *report, void *data)
{
    g_autofree Checking *checking = data;
    Slot *slot = checking->slot;
    Lane *lane = slot->lane;
    journal_check(checking, report);
    if (lane->session->loop->stop_reason)
        return;
    int attempt = slot->checked_attempt;
    bool is_held =
        report->holders &&
        (report->result == CHECK_BUSY ||
         (attempt >= 0 && attempt_was_turned_away(&policy_attempt(lane->policy, attempt)->facts)));
    g_autofree char *holders = is_held ? g_strconcat("in use by ", report->holders, NULL) : NULL;
    g_free(slot->finding);
    slot->finding = report->reason ? g_strjoin("; ", report->reason, holders, NULL) : NULL;
    const char *seen = holders ? holders : report->notes;
    if (attempt >= 0 && seen)
        journal_write(lane->session->journal, "evidence",
                      json_pack("{si so}", "attempt", g_array_index(lane->attempts, int, attempt),
                                "text", json_text(seen)));
    else if (report->notes)
        journal_note(lane->session->journal, "%s: %s.", lane->platform->name, report->notes);
    if (slot->on_probation && report->result == CHECK_HEALTHY)
        end_probation(slot);
    /* A drill breaks its device, and never the host. */
    policy_checked(lane->policy, slot->index,
                   checking->is_drilled && report->result == CHECK_DEAD ? CHECK_FAILED
                                                                        : report->result,
                   clock_now_ms());
}

void slot_check(Slot *slot, int after_attempt)
{
    const Lane *lane = slot->lane;
    const Settings *settings = lane->session->settings;
    Station *station = slot->station;
    slot->checked_attempt = after_attempt;
    const GArray *drills = lane->platform->is_simulated ? settings->drills : NULL;
    CheckRequest request = {.is_long = slot->on_probation,
                            .after_failure = after_attempt >= 0,
                            .may_stay = lane->platform->early_runners && station->allows_early,
                            .drill = drill_next(drills, station->device->id, true, &station->drill),
                            .timeout_ms = settings_probe_timeout_ms(settings, lane->platform)};
    Checking checking = {slot, g_get_monotonic_time(), request.drill != DRILL_NONE};
    check_start(station, &request, on_checked, g_memdup2(&checking, sizeof checking));
}

static void slot_quarantine(Slot *slot, const char *reason)
{
    const Lane *lane = slot->lane;
    const Device *device = slot->station->device;
    GError *error = NULL;
    if (lane->quarantine)
        quarantine_add(lane->quarantine,
                       &(Quarantine){device->uuid, (char *)lane->platform->name, device->model,
                                     (char *)reason, .since_s = clock_unix_seconds()},
                       true, &error);
    note_list_error(slot, error);
    leave_run(slot, g_strdup(reason), true);
}

static char *explain(const Slot *slot, const Action *action)
{
    const Lane *lane = slot->lane;
    const GPtrArray *attempts = journal_record(lane->session->journal)->attempts;
    switch (action->cause) {
    case CAUSE_CHECK:
        return g_strdup(slot->finding);
    case CAUSE_ATTEMPT:
        return g_strdup(((const AttemptRecord *)
                             attempts->pdata[g_array_index(lane->attempts, int, action->attempt)])
                            ->result.message);
    case CAUSE_CROSS_CHECKS:
        return g_strdup_printf("it passes the probe but spoils tasks: %d of its last %d attempts "
                               "failed, in %d task%s known to pass",
                               action->failures, action->runs, action->tasks,
                               action->tasks == 1 ? "" : "s");
    case CAUSE_STUCK:
        return g_strdup("a process on it could not be killed");
    case CAUSE_HOST:
        return g_strdup_printf("%s (and no other device answered either)", slot->finding);
    case CAUSE_BUSY:
        return g_strdup_printf("it stayed busy: %s", slot->finding);
    }
    g_assert_not_reached();
}

void slot_retire(Slot *slot, const Action *action)
{
    g_autofree char *reason = explain(slot, action);
    if (action->kind == ACTION_QUARANTINE)
        slot_quarantine(slot, reason);
    else
        leave_run(slot, g_steal_pointer(&reason), false);
}
