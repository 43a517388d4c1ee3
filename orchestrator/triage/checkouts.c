/* Keeps the versions of a task, one for each set of its dependencies' commits. A kernel task can
 * run at several versions at once. A command works in its own directory, so it has one version at a
 * time. */
#include "orchestrator/triage/triage.h"

Checkouts *checkouts_new(const Task *task)
{
    Checkouts *checkouts = g_new(Checkouts, 1);
    *checkouts = (Checkouts){task, g_ptr_array_new_with_free_func((GDestroyNotify)version_free),
                             g_ptr_array_new()};
    return checkouts;
}

void checkouts_free(Checkouts *checkouts)
{
    g_ptr_array_unref(checkouts->versions);
    g_ptr_array_unref(checkouts->triages);
    g_free(checkouts);
}

static Version *latest(const Checkouts *checkouts)
{
    return checkouts->versions->len ? checkouts->versions->pdata[checkouts->versions->len - 1]
                                    : NULL;
}

bool checkouts_can_run(const Checkouts *checkouts, const Version *version)
{
    return !checkouts->task->kind->has_side_effects || version == latest(checkouts);
}

/* A task run that is prepared may yet be run as a cross-check. */
static bool is_in_use(const Checkouts *checkouts)
{
    for (guint i = 0; i < checkouts->triages->len; i++) {
        const Triage *triage = checkouts->triages->pdata[i];
        for (guint k = 0; k < triage->runs->len; k++) {
            const TriageRun *triage_run = triage->runs->pdata[k];
            for (int task_run = triage_run->first_task_run;
                 task_run < triage_run->first_task_run + triage_run->task_runs; task_run++)
                if (!triage_run->has_ended ||
                    ((TaskRun *)triage->run->task_runs->pdata[task_run])->preparation)
                    return true;
        }
    }
    return checkouts->is_building || (latest(checkouts) && !version_advance(latest(checkouts)));
}

static Version *find(const Checkouts *checkouts, char *const *commits)
{
    for (guint i = 0; i < checkouts->versions->len; i++) {
        Version *version = checkouts->versions->pdata[i];
        if (checkouts_can_run(checkouts, version) &&
            g_strv_equal((const char *const *)version->commits, (const char *const *)commits))
            return version;
    }
    return NULL;
}

/* A command's build is remembered by its Task, so going back to a commit takes a new Version. */
Version *checkouts_acquire(Checkouts *checkouts, const Triage *asker, char *const *commits)
{
    Version *version = find(checkouts, commits);
    if (!version) {
        bool is_claimed = checkouts->claimant && checkouts->claimant != asker &&
                          !checkouts->claimant->is_concluded;
        if (checkouts->task->kind->has_side_effects && (is_claimed || is_in_use(checkouts)))
            return NULL;
        version = version_new(asker->run->session->upstreams, checkouts->task, commits);
        g_ptr_array_add(checkouts->versions, version);
        checkouts->claimant = asker;
    }
    if (!version_advance(version))
        return NULL;
    checkouts->claimant = checkouts->claimant == asker ? NULL : checkouts->claimant;
    return version;
}

static void on_restored(Preparation *preparation, void *data)
{
    ((Checkouts *)data)->is_building = false;
    preparation_free(preparation);
}

bool checkouts_restore(Checkouts *checkouts)
{
    const Triage *first = checkouts->triages->pdata[0];
    Session *session = first->run->session;
    if (!checkouts->task->builds_in_place || checkouts->versions->len < 2 ||
        session->loop->stop_reason)
        return true;
    /* The directory is restored when the last of its triages has concluded. */
    for (guint i = 0; i < checkouts->triages->len; i++)
        if (!((const Triage *)checkouts->triages->pdata[i])->is_concluded)
            return true;
    checkouts->claimant = NULL;
    const Version *current = checkouts->versions->pdata[0];
    Version *version = checkouts_acquire(checkouts, first, current->commits);
    if (version && version->is_ready && checkouts->selected.task != &version->task) {
        checkouts->selected = (SelectedTask){.task = &version->task,
                                             .platform = first->run->platform,
                                             .cases = first->selected->cases};
        checkouts->is_building = true;
        prepare_start(&session->builder, &checkouts->selected, (char *[]){NULL}, NULL, on_restored,
                      checkouts);
    }
    return version && !checkouts->is_building;
}
