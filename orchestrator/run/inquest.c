#include "orchestrator/run/inquest.h"

#include "orchestrator/dependency/since.h"

struct Inquests {
    Session *session;
    GPtrArray *list;   /* Inquest */
    GHashTable *sites; /* by Task */
    GQueue awake;      /* Inquest: those that have a step to take, or wait for a child to take it */
    int unconcluded;
    bool has_moved;
};

static void forget_searches(Inquest *inquest)
{
    g_clear_pointer(&inquest->search, search_free);
    json_object_clear(inquest->searched);
}

static void inquest_free(void *data)
{
    Inquest *inquest = data;
    forget_searches(inquest);
    json_decref(inquest->searched);
    g_ptr_array_unref(inquest->trials);
    g_free(inquest);
}

Inquests *inquests_new(Session *session)
{
    Inquests *inquests = g_new(Inquests, 1);
    *inquests = (Inquests){session, g_ptr_array_new_with_free_func(inquest_free),
                           g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)site_free)};
    return inquests;
}

void inquests_free(Inquests *inquests)
{
    g_queue_clear(&inquests->awake);
    g_ptr_array_unref(inquests->list);
    g_hash_table_unref(inquests->sites);
    g_free(inquests);
}

static void wake(Inquest *inquest)
{
    if (!inquest->is_awake)
        g_queue_push_tail(&inquest->all->awake, inquest);
    inquest->all->unconcluded += inquest->is_concluded;
    inquest->is_awake = true;
    inquest->is_concluded = false;
}

void inquests_add(Inquests *inquests, Lane *lane, const Row *row)
{
    const Task *task = row->entry->task;
    if (!g_hash_table_contains(inquests->sites, task))
        g_hash_table_insert(inquests->sites, (void *)task, site_new(task));
    Inquest *inquest = g_new(Inquest, 1);
    *inquest = (Inquest){.all = inquests,
                         .lane = lane,
                         .row = row,
                         .site = g_hash_table_lookup(inquests->sites, task),
                         .trials = g_ptr_array_new_with_free_func(g_free),
                         .searched = json_object()};
    g_ptr_array_add(inquests->list, inquest);
    g_ptr_array_add(inquest->site->inquests, inquest);
    inquests->unconcluded++;
    wake(inquest);
}

const Result *trial_result(const Trial *trial)
{
    const GPtrArray *attempts = journal_record(trial->inquest->lane->session->journal)->attempts;
    return trial->cause < 0 ? NULL
                            : &((const AttemptRecord *)attempts->pdata[trial->cause])->result;
}

static uint64_t find_moved(const Inquest *inquest)
{
    uint64_t moved = 0;
    for (int i = 0; inquest->site->task->uses[i]; i++)
        moved |= (uint64_t)(upstream_other_pin(version_upstream(inquest->own->version, i)) != NULL)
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

static void end_trial(Trial *trial, const Unit *worst)
{
    Inquest *inquest = trial->inquest;
    const Session *session = inquest->lane->session;
    trial->has_ended = true;
    trial->finding = finding_of(&worst->decision);
    trial->cause = lane_cause(worst);
    inquest->running = NULL;
    if (trial->purpose == TRIAL_SEARCH && inquest->search && !session->loop->stop_reason)
        search_tell(inquest->search, trial->finding, trial_result(trial));
    if (trial->purpose != TRIAL_OWN)
        return;
    if (trial->finding == FINDING_PASSES && !session->settings->pin_first)
        since_forget(session->settings->state_directory, session->upstreams, inquest->row->entry);
    inquest->is_open = trial->finding == FINDING_FAILS && find_moved(inquest);
    inquest->models = lane_failed_models(worst);
    inquest->only_device = worst->only_device;
}

bool inquest_hear(const Unit *unit, Verdict earlier)
{
    Trial *trial = unit->row->trial;
    Inquest *inquest = trial->inquest;
    const Unit *worst = lane_worst_sibling(unit, true);
    if (trial->is_void)
        return false;
    if (!trial->has_ended) {
        if (worst) {
            end_trial(trial, worst);
            wake(inquest);
        }
    } else if (earlier == VERDICT_FAIL && unit->decision.verdict != VERDICT_FAIL &&
               trial->finding != FINDING_PASSES) {
        /* Its device was at fault, so nothing that followed from the failure stands. */
        inquest->must_restart = true;
        journal_verdict(inquest->lane->session->journal, inquest->row->id, VERDICT_NONE, NULL, NULL,
                        NULL);
        wake(inquest);
    } else if (worst && worst->decision.verdict == VERDICT_FAIL &&
               trial->finding == FINDING_PASSES && inquest->is_open) {
        /* It has failed as a cross-check. */
        trial->finding = FINDING_UNSTEADY;
        wake(inquest);
    }
    return trial == inquest->own && !inquest->is_open && !inquest->must_restart;
}

bool inquest_may_prepare(const Unit *unit)
{
    const Trial *trial = unit->row->trial;
    bool is_cross_check = unit->decision.verdict != VERDICT_NONE;
    return !trial || ((is_cross_check || !trial->has_ended) &&
                      site_can_run(trial->inquest->site, trial->version));
}

static void launch(Inquest *inquest, TrialPurpose purpose, uint64_t pinned, Version *version)
{
    Lane *lane = inquest->lane;
    Trial *trial = g_new(Trial, 1);
    *trial = (Trial){.inquest = inquest,
                     .purpose = purpose,
                     .pinned = pinned,
                     .version = version,
                     .entry = *inquest->row->entry,
                     .row = {&trial->entry, inquest->row->id, trial},
                     .first_unit = (int)lane->units->len,
                     .cause = -1};
    trial->entry.task = &version->task;
    g_ptr_array_add(inquest->trials, trial);
    findings_journal_trial(trial);
    if (purpose == TRIAL_OWN) {
        inquest->own = trial;
        lane_add_row(lane, &trial->row);
    } else {
        lane_add_rerun(lane, &trial->row, inquest->models, inquest->only_device);
    }
    trial->units = (int)lane->units->len - trial->first_unit;
    trial->has_ended = !trial->units;
    inquest->running = trial->units ? trial : NULL;
    inquest->all->has_moved = true;
}

static void restart(Inquest *inquest)
{
    for (guint i = 0; i < inquest->trials->len; i++)
        ((Trial *)inquest->trials->pdata[i])->is_void = true;
    forget_searches(inquest);
    inquest->own = NULL;
    inquest->is_open = inquest->must_restart = inquest->has_told = false;
}

static Blame assign_blame(const Inquest *inquest)
{
    g_autoptr(GArray) seen = g_array_new(FALSE, FALSE, sizeof(Observation));
    for (guint i = 0; i < inquest->trials->len; i++) {
        const Trial *trial = inquest->trials->pdata[i];
        if (!trial->is_void && trial->purpose != TRIAL_SEARCH)
            g_array_append_vals(seen, &(Observation){trial->pinned, trial->finding}, 1);
    }
    bool is_certain =
        inquest->site->task->kernels && trial_result(inquest->own)->outcome == OUTCOME_BUILD_ERROR;
    return blame_assign(find_moved(inquest), is_certain, (Observation *)(void *)seen->data,
                        seen->len);
}

static GStrv commits_at(const Inquest *inquest, uint64_t pinned)
{
    char *const *uses = inquest->site->task->uses;
    GStrv commits = g_new0(char *, g_strv_length((GStrv)uses) + 1);
    for (int i = 0; uses[i]; i++)
        commits[i] = g_strdup(
            pinned >> i & 1 ? upstream_other_pin(version_upstream(inquest->own->version, i)) : "");
    return commits;
}

/* What a step came to. A trial that it launched wakes the inquest again. */
typedef enum { STEP_WAITS, STEP_LAUNCHED, STEP_CONCLUDES } Step;

static Step run_own(Inquest *inquest)
{
    const Session *session = inquest->lane->session;
    const char *reason = session->loop->stop_reason;
    g_auto(GStrv) commits = commits_at(inquest, 0);
    Version *version = reason ? NULL : site_acquire(inquest->site, inquest, commits);
    if (version && version->is_ready) {
        launch(inquest, TRIAL_OWN, 0, version);
        return inquest->running ? STEP_LAUNCHED : STEP_CONCLUDES;
    }
    if (!version && !reason)
        return STEP_WAITS;
    journal_verdict(session->journal, inquest->row->id, VERDICT_NOT_RUN,
                    version ? version->problem : reason, NULL, NULL);
    return STEP_CONCLUDES;
}

static char *describe_setting(const Inquest *inquest)
{
    GString *setting = g_string_new(inquest->lane->platform->name);
    const GPtrArray *slots = inquest->lane->slots, *plans = inquest->row->entry->plans;
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (inquest->models >> slot->model & 1 &&
            !strstr(setting->str, slot->station->device->arch))
            g_string_append_printf(setting, " %s", slot->station->device->arch);
    }
    for (guint i = 0; plans && i < plans->len; i++)
        g_string_append_printf(setting, " %s", ((const Plan *)plans->pdata[i])->data.name);
    return g_string_free(setting, FALSE);
}

static Step search_one(Inquest *inquest, uint64_t pinned, int position)
{
    const Task *task = inquest->site->task;
    if (!inquest->search) {
        g_auto(GStrv) passing = commits_at(inquest, pinned);
        g_autofree char *setting = describe_setting(inquest);
        inquest->search = search_new(inquest->lane->session->upstreams, task, passing, position,
                                     trial_result(inquest->own), setting);
    }
    for (char *const *commits; (commits = search_next(inquest->search));) {
        Version *version = site_acquire(inquest->site, inquest, commits);
        if (!version)
            return STEP_WAITS;
        if (version->is_ready) {
            launch(inquest, TRIAL_SEARCH, 0, version);
            return STEP_LAUNCHED;
        }
        search_tell(inquest->search, FINDING_NONE, NULL);
    }
    if (!search_result(inquest->search))
        return STEP_WAITS;
    json_object_set(inquest->searched, task->uses[position], search_result(inquest->search));
    g_clear_pointer(&inquest->search, search_free);
    return STEP_CONCLUDES;
}

static Step search_all(Inquest *inquest, uint64_t pinned)
{
    char *const *uses = inquest->site->task->uses;
    Step step = STEP_CONCLUDES;
    for (int i = 0; uses[i] && step == STEP_CONCLUDES; i++)
        if (pinned >> i & 1 && !json_object_get(inquest->searched, uses[i]))
            step = search_one(inquest, pinned, i);
    return step;
}

static Step inquire(Inquest *inquest)
{
    const Session *session = inquest->lane->session;
    const char *problem = session->loop->stop_reason;
    Blame blame = assign_blame(inquest);
    if (blame.kind == BLAME_TRY && !problem) {
        /* If the run is killed, the failure stands until it is resumed. */
        if (!inquest->has_told)
            findings_write(inquest, blame, "the run ended first", false);
        inquest->has_told = true;
        g_auto(GStrv) commits = commits_at(inquest, blame.pinned);
        Version *version = site_acquire(inquest->site, inquest, commits);
        if (version && version->is_ready)
            launch(inquest, TRIAL_BLAME, blame.pinned, version);
        if (!version || version->is_ready)
            return version ? STEP_LAUNCHED : STEP_WAITS;
        problem = version->problem;
    }
    if (blame.kind == BLAME_DEPENDENCIES && session->settings->bisects && !problem) {
        if (!inquest->search && !json_object_size(inquest->searched))
            findings_write(inquest, blame, "the run ended first", false);
        Step step = search_all(inquest, blame.pinned);
        if (step != STEP_CONCLUDES)
            return step;
    }
    findings_write(inquest, blame, problem, !problem && blame.kind != BLAME_UNKNOWN);
    return STEP_CONCLUDES;
}

/* Returns whether the inquest is to be looked at again when the loop has woken. */
static bool advance(Inquest *inquest)
{
    if (inquest->running)
        return false;
    if (!inquest->is_concluded) {
        if (inquest->must_restart)
            restart(inquest);
        Step step = !inquest->own      ? run_own(inquest)
                    : inquest->is_open ? inquire(inquest)
                                       : STEP_CONCLUDES;
        if (step != STEP_CONCLUDES)
            return step == STEP_WAITS;
        inquest->is_concluded = true;
        inquest->all->unconcluded--;
        inquest->all->has_moved = true;
        session_settle(inquest->lane->session, inquest->row);
    }
    return !site_restore(inquest->site);
}

bool inquests_advance(Inquests *inquests)
{
    inquests->has_moved = false;
    for (guint left = inquests->awake.length; left; left--) {
        Inquest *inquest = g_queue_pop_head(&inquests->awake);
        inquest->is_awake = advance(inquest);
        if (inquest->is_awake)
            g_queue_push_tail(&inquests->awake, inquest);
    }
    return inquests->has_moved;
}

bool inquests_are_done(const Inquests *inquests)
{
    return !inquests->unconcluded && !inquests->awake.length;
}
