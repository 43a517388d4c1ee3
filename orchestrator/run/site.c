/* A task's versions. Kernels can have any number at once; a command has only its one directory. */
#include "orchestrator/run/inquest.h"

Site *site_new(const Task *task)
{
    Site *site = g_new(Site, 1);
    *site = (Site){task, g_ptr_array_new_with_free_func((GDestroyNotify)version_free),
                   g_ptr_array_new()};
    return site;
}

void site_free(Site *site)
{
    g_ptr_array_unref(site->versions);
    g_ptr_array_unref(site->inquests);
    g_free(site);
}

static Version *latest(const Site *site)
{
    return site->versions->len ? site->versions->pdata[site->versions->len - 1] : NULL;
}

bool site_can_run(const Site *site, const Version *version)
{
    return !site->task->command || version == latest(site);
}

/* A unit that is prepared may yet be run as a cross-check. */
static bool is_in_use(const Site *site)
{
    for (guint i = 0; i < site->inquests->len; i++) {
        const Inquest *inquest = site->inquests->pdata[i];
        for (guint k = 0; k < inquest->trials->len; k++) {
            const Trial *trial = inquest->trials->pdata[k];
            for (int unit = trial->first_unit; unit < trial->first_unit + trial->units; unit++)
                if (!trial->has_ended || ((Unit *)inquest->lane->units->pdata[unit])->preparation)
                    return true;
        }
    }
    return site->is_building || (latest(site) && !version_advance(latest(site)));
}

static Version *find(const Site *site, char *const *commits)
{
    for (guint i = 0; i < site->versions->len; i++) {
        Version *version = site->versions->pdata[i];
        if (site_can_run(site, version) &&
            g_strv_equal((const char *const *)version->commits, (const char *const *)commits))
            return version;
    }
    return NULL;
}

/* A command's build is remembered by its Task, so going back to a commit takes a new Version. */
Version *site_acquire(Site *site, const Inquest *asker, char *const *commits)
{
    Version *version = find(site, commits);
    if (!version) {
        bool is_claimed =
            site->claimant && site->claimant != asker && !site->claimant->is_concluded;
        if (site->task->command && (is_claimed || is_in_use(site)))
            return NULL;
        version = version_new(asker->lane->session->upstreams, site->task, commits);
        g_ptr_array_add(site->versions, version);
        site->claimant = asker;
    }
    if (!version_advance(version))
        return NULL;
    site->claimant = site->claimant == asker ? NULL : site->claimant;
    return version;
}

static void on_restored(Preparation *preparation, void *data)
{
    ((Site *)data)->is_building = false;
    preparation_free(preparation);
}

bool site_restore(Site *site)
{
    const Inquest *first = site->inquests->pdata[0];
    const Session *session = first->lane->session;
    if (!task_builds_in_place(site->task) || site->versions->len < 2 || session->loop->stop_reason)
        return true;
    /* The last to conclude will see to it. */
    for (guint i = 0; i < site->inquests->len; i++)
        if (!((const Inquest *)site->inquests->pdata[i])->is_concluded)
            return true;
    site->claimant = NULL;
    const Version *current = site->versions->pdata[0];
    Version *version = site_acquire(site, first, current->commits);
    if (version && version->is_ready && site->entry.task != &version->task) {
        site->entry = (Entry){.task = &version->task, .platform = first->lane->platform};
        site->is_building = true;
        builder_prepare(session->builder, &site->entry, (char *[]){NULL}, NULL, on_restored, site);
    }
    return version && !site->is_building;
}
