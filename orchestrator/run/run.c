/* The main loop of a run. */
#include "orchestrator/run/platform_run.h"

/* Returns whether more may come. */
static bool admit(Session *session, const GPtrArray *runs)
{
    for (const SelectedTask *selected; (selected = session_take_fed(session));)
        for (guint i = 0; i < runs->len; i++)
            if (((const PlatformRun *)runs->pdata[i])->platform == selected->platform)
                platform_run_admit(runs->pdata[i], selected);
    if (session->feed && session->feed->stop_reason)
        loop_stop(session->loop, session->feed->stop_reason);
    return session->feed && session->feed->is_open && !session->loop->stop_reason;
}

static bool has_work_on(const Session *session, const PlatformInfo *platform)
{
    bool is_fed = false;
    for (guint i = 0; session->feed && i < session->feed->samples->len; i++)
        is_fed |= ((const SelectedTask *)session->feed->samples->pdata[i])->platform == platform;
    return is_fed || session->pending[platform - PLATFORMS]->len;
}

static void drive(Session *session, const GPtrArray *runs)
{
    for (;;) {
        upstreams_advance(session->upstreams);
        int64_t wake_ms = INT64_MAX;
        bool is_done = !admit(session, runs);
        for (guint i = 0; i < runs->len; i++) {
            int64_t platform_run_ms = platform_run_dispatch(runs->pdata[i]);
            wake_ms = MIN(wake_ms, platform_run_ms);
            is_done &= ((const PlatformRun *)runs->pdata[i])->is_done;
        }
        if (session->triage->advance(session->triages))
            continue;
        if (is_done && session->triage->are_done(session->triages))
            return;
        loop_wait(session->loop, wake_ms);
    }
}

static bool run_platforms(Session *session, GPtrArray *runs, GError **error)
{
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        if (!has_work_on(session, &PLATFORMS[i]))
            continue;
        PlatformRun *run = platform_run_new(session, &PLATFORMS[i], error);
        if (!run)
            return false;
        g_ptr_array_add(runs, run);
    }
    if (!session_await_pins(session, error))
        return false;
    drive(session, runs);
    for (guint i = 0; i < runs->len; i++)
        platform_run_close(runs->pdata[i]);
    session_close(session);
    return true;
}

bool run_tasks(const RunRequest *request, GError **error)
{
    g_autoptr(Session) session = session_new(request, false, error);
    if (!session)
        return false;
    session->policy_host = policy_host_new();
    session->triages = request->triage->create(session);
    GPtrArray *runs = g_ptr_array_new_with_free_func((GDestroyNotify)platform_run_free);
    bool ok = run_platforms(session, runs, error);
    g_ptr_array_unref(runs);
    request->triage->free(session->triages);
    policy_host_free(session->policy_host);
    return ok;
}
