/* `cordon build`: every task's preparation, short of its golden's run. It needs no device. */
#include "orchestrator/dependency/version.h"
#include "orchestrator/run/verdicts.h"

typedef struct {
    Session *session;
    int pending;
    GHashTable *versions; /* by Task */
} Builds;

typedef struct {
    Builds *builds;
    SelectedTask selected; /* a copy, at its dependencies' current commits */
    int64_t started_us;
} Build;

static void on_built(Preparation *built, void *data)
{
    g_autofree Build *build = data;
    g_autoptr(Preparation) preparation = built;
    const Session *session = build->builds->session;
    Outcome outcome = preparation->result.outcome;
    int attempt = session_attempt_without_device(session, &build->selected, &preparation->result,
                                                 preparation->case_name, NULL,
                                                 g_get_monotonic_time() - build->started_us);
    session_verdict_from(session, &build->selected, verdict_of_final(outcome), attempt, NULL);
    build->builds->pending--;
}

/* Those of `--arch` that are the platform's, or else those of its devices. */
static GStrv find_archs(Session *session, const PlatformInfo *platform, GError **error)
{
    if (platform->is_simulated)
        return g_strdupv((char *[]){"", NULL});
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **arch = session->settings->archs; arch && *arch; arch++)
        if (platform_has_arch(platform, *arch))
            g_strv_builder_add(builder, *arch);
    g_auto(GStrv) named = g_strv_builder_end(builder);
    if (named[0])
        return g_steal_pointer(&named);

    g_autoptr(Inventory) inventory = session_take_inventory(session, platform, error);
    if (!inventory)
        return NULL;
    inventory_close(inventory);
    loop_drain(session->loop);
    if (inventory->problem) {
        error_set(error, "no %s device says what to build for; add --arch %s, or the like",
                  platform->name, platform->arch_example);
        return NULL;
    }
    GStrv archs = g_new0(char *, inventory->devices->len + 1);
    for (guint i = 0, count = 0; i < inventory->devices->len; i++)
        if (!g_strv_contains((const char *const *)archs, inventory_device(inventory, i)->arch))
            archs[count++] = g_strdup(inventory_device(inventory, i)->arch);
    return archs;
}

/* Also checks out the pins, which a run may need where there is no network. */
static bool is_staged(Version *version)
{
    upstreams_advance(version->upstreams);
    bool is_done = version_advance(version);
    for (int i = 0; version->is_ready && version->commits[i]; i++) {
        Upstream *upstream = version_upstream(version, i);
        const char *pin = upstream_other_pin(upstream);
        const GitCall *checkout = pin ? upstream_checkout(upstream, pin) : NULL;
        is_done &= !checkout || checkout->answer;
        if (checkout && git_call_error(checkout))
            journal_note(version->upstreams->journal, "The pin of %s cannot be checked out: %s.",
                         upstream->dependency->name, git_call_error(checkout));
    }
    return is_done;
}

static const Version *await_version(Builds *builds, const Task *task)
{
    const Session *session = builds->session;
    if (!g_hash_table_contains(builds->versions, task))
        g_hash_table_insert(builds->versions, (void *)task,
                            version_new(session->upstreams, task, NULL));
    Version *version = g_hash_table_lookup(builds->versions, task);
    while (!session->loop->stop_reason && !is_staged(version))
        loop_wait(session->loop, INT64_MAX);
    return version;
}

static void start_build(Builds *builds, const SelectedTask *selected, char *const *archs)
{
    Session *session = builds->session;
    g_autofree char **fitting = g_new0(char *, g_strv_length((GStrv)archs) + 1);
    g_autofree char *unmet = NULL;
    for (guint count = 0; *archs; archs++) {
        g_free(unmet);
        if (!(unmet = task_unmet_by_device(selected->task, *archs, 0)))
            fitting[count++] = *archs;
    }
    const Version *version =
        fitting[0] && selected->task->uses_where ? await_version(builds, selected->task) : NULL;
    const char *obstacle = session->loop->stop_reason;
    obstacle = obstacle || !version ? obstacle : version->problem;
    if (!fitting[0] || obstacle) {
        journal_verdict(session->journal, selected->id, fitting[0] ? VERDICT_NOT_RUN : VERDICT_SKIP,
                        fitting[0] ? obstacle : unmet, NULL, NULL);
        return;
    }
    Build *build = g_new(Build, 1);
    *build = (Build){builds, *selected, g_get_monotonic_time()};
    build->selected.task = version ? &version->task : selected->task;
    builds->pending++;
    prepare_start(&session->builder, &build->selected, fitting, NULL, on_built, build);
}

static void wait_until_pending(Builds *builds, int most)
{
    while (builds->pending > most && !builds->session->loop->stop_reason)
        loop_wait(builds->session->loop, INT64_MAX);
}

static void start_builds(Builds *builds, const GPtrArray *archs, bool with_dependencies)
{
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        const GPtrArray *pending = builds->session->pending[i];
        for (guint k = 0; k < pending->len; k++) {
            const SelectedTask *selected = pending->pdata[k];
            if ((selected->task->uses_where != NULL) != with_dependencies)
                continue;
            wait_until_pending(builds, builds->session->settings->jobs);
            start_build(builds, selected, archs->pdata[i]);
        }
    }
}

bool run_builds(const RunRequest *request, GError **error)
{
    g_autoptr(Session) session = session_new(request, true, error);
    if (!session)
        return false;
    g_autoptr(GPtrArray) archs = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        g_ptr_array_add(archs, NULL);
        if (session->pending[i]->len &&
            !(archs->pdata[i] = find_archs(session, &PLATFORMS[i], error)))
            return false;
    }
    if (!session_await_pins(session, error))
        return false;
    g_autoptr(GHashTable) versions =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)version_free);
    Builds builds = {session, 0, versions};
    /* Those that must wait for a fetch come last. */
    start_builds(&builds, archs, false);
    start_builds(&builds, archs, true);
    wait_until_pending(&builds, 0);
    session_close(session);
    return true;
}
