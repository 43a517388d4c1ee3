#include "orchestrator/triage/triage.h"

#include "orchestrator/triage/since.h"

struct Triages {
    Session *session;
    GPtrArray *list;       /* Triage */
    GHashTable *checkouts; /* by Task */
    GQueue awake; /* Triage: those that have a step to take, or wait for a child to take it */
    int unconcluded;
    bool has_moved;
};

static void forget_searches(Triage *triage)
{
    g_clear_pointer(&triage->search, search_free);
    json_object_clear(triage->searched);
}

static void triage_free(void *data)
{
    Triage *triage = data;
    forget_searches(triage);
    json_decref(triage->searched);
    g_ptr_array_unref(triage->trials);
    g_free(triage);
}

Triages *triages_new(Session *session)
{
    Triages *triages = g_new(Triages, 1);
    *triages = (Triages){session, g_ptr_array_new_with_free_func(triage_free),
                         g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)checkouts_free)};
    return triages;
}

void triages_free(Triages *triages)
{
    g_queue_clear(&triages->awake);
    g_ptr_array_unref(triages->list);
    g_hash_table_unref(triages->checkouts);
    g_free(triages);
}

static void wake(Triage *triage)
{
    if (!triage->is_awake)
        g_queue_push_tail(&triage->all->awake, triage);
    triage->all->unconcluded += triage->is_concluded;
    triage->is_awake = true;
    triage->is_concluded = false;
}

void triages_add(Triages *triages, PlatformRun *run, const Row *row)
{
    const Task *task = row->selected->task;
    if (!g_hash_table_contains(triages->checkouts, task))
        g_hash_table_insert(triages->checkouts, (void *)task, checkouts_new(task));
    Triage *triage = g_new(Triage, 1);
    *triage = (Triage){.all = triages,
                       .run = run,
                       .row = row,
                       .checkouts = g_hash_table_lookup(triages->checkouts, task),
                       .trials = g_ptr_array_new_with_free_func(g_free),
                       .searched = json_object()};
    g_ptr_array_add(triages->list, triage);
    g_ptr_array_add(triage->checkouts->triages, triage);
    triages->unconcluded++;
    wake(triage);
}

const Result *trial_result(const Trial *trial)
{
    const GPtrArray *attempts = journal_record(trial->triage->run->session->journal)->attempts;
    return trial->cause < 0 ? NULL
                            : &((const AttemptRecord *)attempts->pdata[trial->cause])->result;
}

static uint64_t find_moved(const Triage *triage)
{
    uint64_t moved = 0;
    for (int i = 0; triage->checkouts->task->uses[i]; i++)
        moved |= (uint64_t)(upstream_other_pin(version_upstream(triage->own->version, i)) != NULL)
                 << i;
    return moved;
}

static Finding finding_of(const Decision *decision)
{
    if (decision->verdict == VERDICT_FLAKY || decision->reason == REASON_RACE)
        return FINDING_UNSTEADY;
    return decision->verdict == VERDICT_PASS   ? FINDING_PASSES
           : decision->verdict == VERDICT_FAIL ? FINDING_FAILS
                                               : FINDING_NONE;
}

static void end_trial(Trial *trial, const TaskRun *worst)
{
    Triage *triage = trial->triage;
    const Session *session = triage->run->session;
    trial->has_ended = true;
    trial->finding = finding_of(&worst->decision);
    trial->cause = platform_run_cause(worst);
    triage->running = NULL;
    if (trial->purpose == TRIAL_SEARCH && triage->search && !session->loop->stop_reason)
        search_tell(triage->search, trial->finding, trial_result(trial));
    if (trial->purpose != TRIAL_OWN)
        return;
    if (trial->finding == FINDING_PASSES && !session->settings->pin_first)
        since_forget(session->settings->state_directory, session->upstreams, triage->row->selected);
    triage->is_open = trial->finding == FINDING_FAILS && find_moved(triage);
    triage->models = platform_run_failed_models(worst);
    triage->only_device = worst->only_device;
}

bool triage_hear(const TaskRun *task_run, Verdict earlier)
{
    Trial *trial = task_run->row->trial;
    Triage *triage = trial->triage;
    const TaskRun *worst = platform_run_worst_sibling(task_run, true);
    if (trial->is_void)
        return false;
    if (!trial->has_ended) {
        if (worst) {
            end_trial(trial, worst);
            wake(triage);
        }
    } else if (earlier == VERDICT_FAIL && task_run->decision.verdict != VERDICT_FAIL &&
               trial->finding != FINDING_PASSES) {
        /* Its device was at fault, so nothing that followed from the failure stands. */
        triage->must_restart = true;
        journal_verdict(triage->run->session->journal, triage->row->id, VERDICT_NONE, NULL, NULL,
                        NULL);
        wake(triage);
    } else if (worst && worst->decision.verdict == VERDICT_FAIL &&
               trial->finding == FINDING_PASSES && triage->is_open) {
        /* It has failed as a cross-check. */
        trial->finding = FINDING_UNSTEADY;
        wake(triage);
    }
    return trial == triage->own && !triage->is_open && !triage->must_restart;
}

bool triage_may_prepare(const TaskRun *task_run)
{
    const Trial *trial = task_run->row->trial;
    bool is_cross_check = task_run->decision.verdict != VERDICT_NONE;
    return !trial || ((is_cross_check || !trial->has_ended) &&
                      checkouts_can_run(trial->triage->checkouts, trial->version));
}

static void launch(Triage *triage, TrialPurpose purpose, uint64_t pinned, Version *version)
{
    PlatformRun *run = triage->run;
    Trial *trial = g_new(Trial, 1);
    *trial = (Trial){.triage = triage,
                     .purpose = purpose,
                     .pinned = pinned,
                     .version = version,
                     .selected = *triage->row->selected,
                     .row = {&trial->selected, triage->row->id, trial},
                     .first_task_run = (int)run->task_runs->len,
                     .cause = -1};
    trial->selected.task = &version->task;
    g_ptr_array_add(triage->trials, trial);
    findings_journal_trial(trial);
    if (purpose == TRIAL_OWN) {
        triage->own = trial;
        platform_run_add_row(run, &trial->row);
    } else {
        platform_run_add_rerun(run, &trial->row, triage->models, triage->only_device);
    }
    trial->task_runs = (int)run->task_runs->len - trial->first_task_run;
    trial->has_ended = !trial->task_runs;
    triage->running = trial->task_runs ? trial : NULL;
    triage->all->has_moved = true;
}

static void restart(Triage *triage)
{
    for (guint i = 0; i < triage->trials->len; i++)
        ((Trial *)triage->trials->pdata[i])->is_void = true;
    forget_searches(triage);
    triage->own = NULL;
    triage->is_open = triage->must_restart = triage->has_told = false;
}

static Blame assign_blame(const Triage *triage)
{
    g_autoptr(GArray) seen = g_array_new(FALSE, FALSE, sizeof(Observation));
    for (guint i = 0; i < triage->trials->len; i++) {
        const Trial *trial = triage->trials->pdata[i];
        if (!trial->is_void && trial->purpose != TRIAL_SEARCH)
            g_array_append_vals(seen, &(Observation){trial->pinned, trial->finding}, 1);
    }
    bool is_certain = triage->checkouts->task->kernels &&
                      trial_result(triage->own)->outcome == OUTCOME_BUILD_ERROR;
    return blame_assign(find_moved(triage), is_certain, (Observation *)(void *)seen->data,
                        seen->len);
}

static GStrv commits_at(const Triage *triage, uint64_t pinned)
{
    char *const *uses = triage->checkouts->task->uses;
    GStrv commits = g_new0(char *, g_strv_length((GStrv)uses) + 1);
    for (int i = 0; uses[i]; i++)
        commits[i] = g_strdup(
            pinned >> i & 1 ? upstream_other_pin(version_upstream(triage->own->version, i)) : "");
    return commits;
}

/* What a step came to. A trial that it launched wakes the triage again. */
typedef enum { STEP_WAITS, STEP_LAUNCHED, STEP_CONCLUDES } Step;

static Step run_own(Triage *triage)
{
    const Session *session = triage->run->session;
    const char *reason = session->loop->stop_reason;
    g_auto(GStrv) commits = commits_at(triage, 0);
    Version *version = reason ? NULL : checkouts_acquire(triage->checkouts, triage, commits);
    if (version && version->is_ready) {
        launch(triage, TRIAL_OWN, 0, version);
        return triage->running ? STEP_LAUNCHED : STEP_CONCLUDES;
    }
    if (!version && !reason)
        return STEP_WAITS;
    journal_verdict(session->journal, triage->row->id, VERDICT_NOT_RUN,
                    version ? version->problem : reason, NULL, NULL);
    return STEP_CONCLUDES;
}

static char *describe_setting(const Triage *triage)
{
    GString *setting = g_string_new(triage->run->platform->name);
    const GPtrArray *devices = triage->run->devices, *plans = triage->row->selected->plans;
    for (guint i = 0; i < devices->len; i++) {
        const DeviceState *state = devices->pdata[i];
        if (triage->models >> state->model & 1 &&
            !strstr(setting->str, state->handle->device->arch))
            g_string_append_printf(setting, " %s", state->handle->device->arch);
    }
    for (guint i = 0; plans && i < plans->len; i++)
        g_string_append_printf(setting, " %s", ((const Plan *)plans->pdata[i])->data.name);
    return g_string_free(setting, FALSE);
}

static Step search_one(Triage *triage, uint64_t pinned, int position)
{
    const Task *task = triage->checkouts->task;
    if (!triage->search) {
        g_auto(GStrv) passing = commits_at(triage, pinned);
        g_autofree char *setting = describe_setting(triage);
        triage->search = search_new(triage->run->session->upstreams, task, passing, position,
                                    trial_result(triage->own), setting);
    }
    for (char *const *commits; (commits = search_next(triage->search));) {
        Version *version = checkouts_acquire(triage->checkouts, triage, commits);
        if (!version)
            return STEP_WAITS;
        if (version->is_ready) {
            launch(triage, TRIAL_SEARCH, 0, version);
            return STEP_LAUNCHED;
        }
        search_tell(triage->search, FINDING_NONE, NULL);
    }
    if (!search_result(triage->search))
        return STEP_WAITS;
    json_object_set(triage->searched, task->uses[position], search_result(triage->search));
    g_clear_pointer(&triage->search, search_free);
    return STEP_CONCLUDES;
}

static Step search_all(Triage *triage, uint64_t pinned)
{
    char *const *uses = triage->checkouts->task->uses;
    Step step = STEP_CONCLUDES;
    for (int i = 0; uses[i] && step == STEP_CONCLUDES; i++)
        if (pinned >> i & 1 && !json_object_get(triage->searched, uses[i]))
            step = search_one(triage, pinned, i);
    return step;
}

static Step find_blame(Triage *triage)
{
    const Session *session = triage->run->session;
    const char *problem = session->loop->stop_reason;
    Blame blame = assign_blame(triage);
    if (blame.kind == BLAME_TRY && !problem) {
        /* If the run is killed, the failure stands until it is resumed. */
        if (!triage->has_told)
            findings_write(triage, blame, "the run ended first", false);
        triage->has_told = true;
        g_auto(GStrv) commits = commits_at(triage, blame.pinned);
        Version *version = checkouts_acquire(triage->checkouts, triage, commits);
        if (version && version->is_ready)
            launch(triage, TRIAL_BLAME, blame.pinned, version);
        if (!version || version->is_ready)
            return version ? STEP_LAUNCHED : STEP_WAITS;
        problem = version->problem;
    }
    if (blame.kind == BLAME_DEPENDENCIES && session->settings->bisects && !problem) {
        if (!triage->search && !json_object_size(triage->searched))
            findings_write(triage, blame, "the run ended first", false);
        Step step = search_all(triage, blame.pinned);
        if (step != STEP_CONCLUDES)
            return step;
    }
    findings_write(triage, blame, problem, !problem && blame.kind != BLAME_UNKNOWN);
    return STEP_CONCLUDES;
}

/* Returns whether the triage is to be looked at again when the loop has woken. */
static bool advance(Triage *triage)
{
    if (triage->running)
        return false;
    if (!triage->is_concluded) {
        if (triage->must_restart)
            restart(triage);
        Step step = !triage->own      ? run_own(triage)
                    : triage->is_open ? find_blame(triage)
                                      : STEP_CONCLUDES;
        if (step != STEP_CONCLUDES)
            return step == STEP_WAITS;
        triage->is_concluded = true;
        triage->all->unconcluded--;
        triage->all->has_moved = true;
        session_settle(triage->run->session, triage->row);
    }
    return !checkouts_restore(triage->checkouts);
}

bool triages_advance(Triages *triages)
{
    triages->has_moved = false;
    for (guint left = triages->awake.length; left; left--) {
        Triage *triage = g_queue_pop_head(&triages->awake);
        triage->is_awake = advance(triage);
        if (triage->is_awake)
            g_queue_push_tail(&triages->awake, triage);
    }
    return triages->has_moved;
}

bool triages_are_done(const Triages *triages)
{
    return !triages->unconcluded && !triages->awake.length;
}
