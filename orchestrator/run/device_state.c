/* Carries out the policy's decisions about one device of a run: checks it, quarantines it or sets
 * it aside, and writes each change to the journal. */
#include "base/clock.h"
#include "orchestrator/device/check.h"
#include "orchestrator/run/platform_run.h"

static void journal_device(const DeviceState *state)
{
    const Device *device = state->handle->device;
    const PlatformInfo *platform = state->run->platform;
    g_autofree char *id = g_strdup_printf("%d", device->id);
    journal_write(state->run->session->journal, "device",
                  json_pack("{ss ss ss ss sb sb so}", "platform", platform->name, "id", id, "uuid",
                            device->uuid, "model", device->model, "simulated",
                            platform->is_simulated, "quarantined",
                            state->is_quarantined || state->on_probation, "reason",
                            json_text(state->retirement)));
}

bool device_states_open(PlatformRun *run, GError **error)
{
    Session *session = run->session;
    bool is_shared = run->inventory->devices->len && session_shares_devices(session, run->platform);
    g_autoptr(GPtrArray) handles = devices_open(
        session->loop->children, run->inventory, session->settings,
        is_shared ? session->settings->state_directory : NULL, &session->quarantine, error);
    run->quarantine = is_shared ? session->quarantine : NULL;
    while (handles && handles->len) {
        DeviceState *state = g_new(DeviceState, 1);
        *state = (DeviceState){.run = run, .handle = g_ptr_array_steal_index(handles, 0)};
        state->model = MIN(state->handle->device->model_index, POLICY_MAX_MODELS - 1);
        state->index = policy_add_device(run->policy, state->model);
        g_ptr_array_add(run->devices, state);
        journal_device(state);
        device_state_consult_list(state);
    }
    return handles != NULL;
}

void device_state_free(DeviceState *state)
{
    handle_free(state->handle);
    g_free(state->finding);
    g_free(state->retirement);
    g_free(state);
}

/* If the quarantine list cannot be read or written, the run goes on and says so. Frees the error.
 */
static void note_list_error(const DeviceState *state, GError *error)
{
    if (error)
        journal_note(state->run->session->journal, "The quarantine list is out of date: %s.",
                     error->message);
    g_clear_error(&error);
}

/* Records that the device is out of use. Takes ownership of the reason. */
static void leave_run(DeviceState *state, char *reason, bool is_quarantined)
{
    g_free(state->retirement);
    state->retirement = reason;
    state->is_quarantined = is_quarantined;
    handle_vacate(state->handle);
    journal_device(state);
}

bool device_state_consult_list(DeviceState *state)
{
    GError *error = NULL;
    char *reason = device_consult_list(state->run->quarantine, state->handle, NULL,
                                       &state->on_probation, &error);
    note_list_error(state, error);
    if (!reason)
        return true;
    leave_run(state, reason, !state->on_probation);
    if (!state->on_probation)
        policy_exclude(state->run->policy, state->index);
    return state->on_probation;
}

static void end_probation(DeviceState *state)
{
    const Device *device = state->handle->device;
    GError *error = NULL;
    quarantine_lift(state->run->quarantine, device->uuid, clock_unix_seconds(), &error);
    note_list_error(state, error);
    state->on_probation = false;
    g_clear_pointer(&state->retirement, g_free);
    journal_device(state);
    journal_note(state->run->session->journal,
                 "%s device %d has cooled off and passed the long probe, so it is back in use.",
                 state->run->platform->name, device->id);
}

/* A check that is in progress. */
typedef struct {
    DeviceState *state;
    int64_t started_us;
} Checking;

static void journal_check(const Checking *checking, const CheckReport *report)
{
    static const Outcome OUTCOMES[] = {
        [CHECK_HEALTHY] = OUTCOME_PASS,        [CHECK_CONTAINED] = OUTCOME_PASS,
        [CHECK_BUSY] = OUTCOME_INTERRUPTED,    [CHECK_UNOPENED] = OUTCOME_DEVICE_ERROR,
        [CHECK_DEAD] = OUTCOME_DEVICE_ERROR,   [CHECK_ENVIRONMENT] = OUTCOME_ENVIRONMENT_ERROR,
        [CHECK_FAILED] = OUTCOME_DEVICE_ERROR,
    };
    const PlatformRun *run = checking->state->run;
    const char *stop_reason = run->session->loop->stop_reason;
    journal_probe(run->session->journal, run->platform->name, checking->state->handle->device->id,
                  stop_reason ? OUTCOME_INTERRUPTED : OUTCOMES[report->result],
                  stop_reason ? stop_reason : report->reason, checking->started_us);
}

static void on_checked(const CheckReport *report, void *data)
{
    g_autofree Checking *checking = data;
    DeviceState *state = checking->state;
    PlatformRun *run = state->run;
    journal_check(checking, report);
    if (run->session->loop->stop_reason)
        return;
    int attempt = state->checked_attempt;
    bool is_held =
        report->holders &&
        (report->result == CHECK_BUSY ||
         (attempt >= 0 && attempt_was_turned_away(&policy_attempt(run->policy, attempt)->facts)));
    g_autofree char *holders = is_held ? g_strconcat("in use by ", report->holders, NULL) : NULL;
    g_free(state->finding);
    state->finding = report->reason ? g_strjoin("; ", report->reason, holders, NULL) : NULL;
    const char *seen = holders ? holders : report->notes;
    if (attempt >= 0 && seen)
        journal_write(run->session->journal, "evidence",
                      json_pack("{si so}", "attempt", g_array_index(run->attempts, int, attempt),
                                "text", json_text(seen)));
    else if (report->notes)
        journal_note(run->session->journal, "%s: %s.", run->platform->name, report->notes);
    if (state->on_probation && report->result == CHECK_HEALTHY)
        end_probation(state);
    policy_checked(run->policy, state->index, report->result, clock_now_ms());
}

void device_state_check(DeviceState *state, int after_attempt)
{
    const PlatformRun *run = state->run;
    state->checked_attempt = after_attempt;
    CheckRequest request = {.is_long = state->on_probation,
                            .after_failure = after_attempt >= 0,
                            .may_stay =
                                run->platform->early_runners && state->handle->allows_early};
    Checking checking = {state, g_get_monotonic_time()};
    check_start(state->handle, run->session->settings, &request, on_checked,
                g_memdup2(&checking, sizeof checking));
}

/* Returns the reason, for the user, why the policy takes the device out of the run. */
static char *explain(const DeviceState *state, const Action *action)
{
    const PlatformRun *run = state->run;
    const GPtrArray *attempts = journal_record(run->session->journal)->attempts;
    switch (action->cause) {
    case CAUSE_CHECK:
        return g_strdup(state->finding);
    case CAUSE_ATTEMPT:
        return g_strdup(((const AttemptRecord *)
                             attempts->pdata[g_array_index(run->attempts, int, action->attempt)])
                            ->result.message);
    case CAUSE_CROSS_CHECKS:
        return g_strdup_printf("it passes the probe but spoils tasks: %d of its last %d attempts "
                               "failed, in %d task%s known to pass",
                               action->failures, action->runs, action->tasks,
                               action->tasks == 1 ? "" : "s");
    case CAUSE_STUCK:
        return g_strdup("a process on it could not be killed");
    case CAUSE_HOST:
        return g_strdup_printf("%s (and no other device answered either)", state->finding);
    case CAUSE_BUSY:
        return g_strdup_printf("it stayed busy: %s", state->finding);
    }
    g_assert_not_reached();
}

void device_state_retire(DeviceState *state, const Action *action)
{
    char *reason = explain(state, action);
    GError *error = NULL;
    if (action->kind == ACTION_QUARANTINE)
        device_quarantine(state->run->quarantine, state->handle, reason, NULL, &error);
    note_list_error(state, error);
    leave_run(state, reason, action->kind == ACTION_QUARANTINE);
}
