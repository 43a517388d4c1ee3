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
    g_ptr_array_unref(triage->runs);
    g_free(triage);
}

static Triages *triages_new(Session *session)
{
    Triages *triages = g_new(Triages, 1);
    *triages = (Triages){session, g_ptr_array_new_with_free_func(triage_free),
                         g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)checkouts_free)};
    return triages;
}

static void triages_free(Triages *triages)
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

static void triages_add(Triages *triages, PlatformRun *run, const SelectedTask *selected)
{
    const Task *task = selected->task;
    if (!g_hash_table_contains(triages->checkouts, task))
        g_hash_table_insert(triages->checkouts, (void *)task, checkouts_new(task));
    Triage *triage = g_new(Triage, 1);
    *triage = (Triage){.all = triages,
                       .run = run,
                       .selected = selected,
                       .checkouts = g_hash_table_lookup(triages->checkouts, task),
                       .runs = g_ptr_array_new_with_free_func(g_free),
                       .searched = json_object()};
    g_ptr_array_add(triages->list, triage);
    g_ptr_array_add(triage->checkouts->triages, triage);
    triages->unconcluded++;
    wake(triage);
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

static void end_run(TriageRun *triage_run, const TaskRun *worst)
{
    Triage *triage = triage_run->triage;
    const Session *session = triage->run->session;
    triage_run->has_ended = true;
    triage_run->finding = finding_of(&worst->decision);
    triage_run->cause = task_run_cause(worst);
    triage->running = NULL;
    if (triage_run->purpose == TRIAGE_SEARCH && triage->search && !session->loop->stop_reason)
        search_tell(triage->search, triage_run->finding, triage_run_result(triage_run));
    if (triage_run->purpose != TRIAGE_OWN)
        return;
    if (triage_run->finding == FINDING_PASSES && !session->settings->pin_first)
        since_forget(session->settings->state_directory, session->upstreams, triage->selected);
    triage->is_open = triage_run->finding == FINDING_FAILS && find_moved(triage);
    triage->models = task_run_failed_models(worst);
    triage->only_device = worst->only_device;
}

/* Takes note of a TaskRun's new decision. Returns whether that decision is also the task's verdict.
 */
static bool triage_hear(const TaskRun *task_run, Verdict earlier)
{
    TriageRun *triage_run = task_run->selected->triage;
    Triage *triage = triage_run->triage;
    const TaskRun *worst = task_run_worst_sibling(task_run, true);
    if (triage_run->is_void)
        return false;
    if (!triage_run->has_ended) {
        if (worst) {
            end_run(triage_run, worst);
            wake(triage);
        }
    } else if (earlier == VERDICT_FAIL && task_run->decision.verdict != VERDICT_FAIL &&
               triage_run->finding != FINDING_PASSES) {
        /* Its device was at fault, so nothing that followed from the failure stands. */
        triage->must_restart = true;
        journal_verdict(triage->run->session->journal, triage->selected->id, VERDICT_NONE, NULL,
                        NULL, NULL);
        wake(triage);
    } else if (worst && worst->decision.verdict == VERDICT_FAIL &&
               triage_run->finding == FINDING_PASSES && triage->is_open) {
        /* It has failed as a cross-check. */
        triage_run->finding = FINDING_UNSTEADY;
        wake(triage);
    }
    return triage_run == triage->own && !triage->is_open && !triage->must_restart;
}

/* False for a TaskRun that must not run again, because its directory is at other commits now. */
static bool triage_may_prepare(const TaskRun *task_run)
{
    const TriageRun *triage_run = task_run->selected->triage;
    bool is_cross_check = task_run->decision.verdict != VERDICT_NONE;
    return !triage_run || ((is_cross_check || !triage_run->has_ended) &&
                           checkouts_can_run(triage_run->triage->checkouts, triage_run->version));
}

static void launch(Triage *triage, TriagePurpose purpose, uint64_t pinned, Version *version)
{
    PlatformRun *run = triage->run;
    TriageRun *triage_run = g_new(TriageRun, 1);
    *triage_run = (TriageRun){.triage = triage,
                              .purpose = purpose,
                              .pinned = pinned,
                              .version = version,
                              .selected = *triage->selected,
                              .first_task_run = (int)run->task_runs->len,
                              .cause = -1};
    triage_run->selected.task = &version->task;
    triage_run->selected.triage = triage_run;
    triage_run->selected.is_rerun = purpose != TRIAGE_OWN;
    g_ptr_array_add(triage->runs, triage_run);
    findings_journal_run(triage_run);
    if (purpose == TRIAGE_OWN) {
        triage->own = triage_run;
        platform_run_add_task(run, &triage_run->selected);
    } else {
        platform_run_add_rerun(run, &triage_run->selected, triage->models, triage->only_device);
    }
    triage_run->task_runs = (int)run->task_runs->len - triage_run->first_task_run;
    triage_run->has_ended = !triage_run->task_runs;
    triage->running = triage_run->task_runs ? triage_run : NULL;
    triage->all->has_moved = true;
}

static void restart(Triage *triage)
{
    for (guint i = 0; i < triage->runs->len; i++)
        ((TriageRun *)triage->runs->pdata[i])->is_void = true;
    forget_searches(triage);
    triage->own = NULL;
    triage->is_open = triage->must_restart = triage->has_told = false;
}

static Blame assign_blame(const Triage *triage)
{
    g_autoptr(GArray) seen = g_array_new(FALSE, FALSE, sizeof(Observation));
    for (guint i = 0; i < triage->runs->len; i++) {
        const TriageRun *triage_run = triage->runs->pdata[i];
        if (!triage_run->is_void && triage_run->purpose != TRIAGE_SEARCH)
            g_array_append_vals(seen, &(Observation){triage_run->pinned, triage_run->finding}, 1);
    }
    bool is_certain = !triage->checkouts->task->kind->has_side_effects &&
                      triage_run_result(triage->own)->outcome == OUTCOME_BUILD_ERROR;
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

/* The result of one step of a triage. If it has launched a run, the end of that run wakes the
 * triage again. */
typedef enum { STEP_WAITS, STEP_LAUNCHED, STEP_CONCLUDES } Step;

static Step run_own(Triage *triage)
{
    const Session *session = triage->run->session;
    const char *reason = session->loop->stop_reason;
    g_auto(GStrv) commits = commits_at(triage, 0);
    Version *version = reason ? NULL : checkouts_acquire(triage->checkouts, triage, commits);
    if (version && version->is_ready) {
        launch(triage, TRIAGE_OWN, 0, version);
        return triage->running ? STEP_LAUNCHED : STEP_CONCLUDES;
    }
    if (!version && !reason)
        return STEP_WAITS;
    journal_verdict(session->journal, triage->selected->id, VERDICT_NOT_RUN,
                    version ? version->problem : reason, NULL, NULL);
    return STEP_CONCLUDES;
}

static char *describe_setting(const Triage *triage)
{
    GString *setting = g_string_new(triage->run->platform->name);
    const GPtrArray *devices = triage->run->devices, *cases = triage->selected->cases;
    for (guint i = 0; i < devices->len; i++) {
        const DeviceState *state = devices->pdata[i];
        if (triage->models >> state->model & 1 &&
            !strstr(setting->str, state->handle->device->arch))
            g_string_append_printf(setting, " %s", state->handle->device->arch);
    }
    for (guint i = 0; i < cases->len; i++)
        g_string_append_printf(setting, " %s", (const char *)cases->pdata[i]);
    return g_string_free(setting, FALSE);
}

static Step search_one(Triage *triage, uint64_t pinned, int position)
{
    const Task *task = triage->checkouts->task;
    if (!triage->search) {
        g_auto(GStrv) passing = commits_at(triage, pinned);
        g_autofree char *setting = describe_setting(triage);
        triage->search = search_new(triage->run->session->upstreams, task, passing, position,
                                    triage_run_result(triage->own), setting);
    }
    for (char *const *commits; (commits = search_next(triage->search));) {
        Version *version = checkouts_acquire(triage->checkouts, triage, commits);
        if (!version)
            return STEP_WAITS;
        if (version->is_ready) {
            launch(triage, TRIAGE_SEARCH, 0, version);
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
            launch(triage, TRIAGE_BLAME, blame.pinned, version);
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
        session_settle(triage->run->session, triage->selected);
    }
    return !checkouts_restore(triage->checkouts);
}

/* Starts the runs that can start. Returns whether any started or any triage ended, either of which
 * may let more happen at once. */
static bool triages_advance(Triages *triages)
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

static bool triages_are_done(const Triages *triages)
{
    return !triages->unconcluded && !triages->awake.length;
}

const TriageHooks DEPENDENCY_TRIAGE = {triages_new,       triages_free,     triages_add,
                                       triages_advance,   triages_are_done, triage_hear,
                                       triage_may_prepare};
