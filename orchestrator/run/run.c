/* The main loop of a run. */
#include "orchestrator/run/inquest.h"

/* Returns whether more may come. */
static bool admit(Session *session, const GPtrArray *lanes)
{
    for (const Row *row; (row = session_take_fed(session));)
        for (guint i = 0; i < lanes->len; i++)
            if (((const Lane *)lanes->pdata[i])->platform == row->entry->platform)
                lane_admit(lanes->pdata[i], row);
    if (session->feed && session->feed->stop_reason)
        loop_stop(session->loop, session->feed->stop_reason);
    return session->feed && session->feed->is_open && !session->loop->stop_reason;
}

static bool has_lane(const Session *session, const PlatformInfo *platform)
{
    bool is_fed = false;
    for (guint i = 0; session->feed && i < session->feed->samples->len; i++)
        is_fed |= ((const Entry *)session->feed->samples->pdata[i])->platform == platform;
    return is_fed || session->rows[platform - PLATFORMS]->len;
}

static void drive(Session *session, const GPtrArray *lanes)
{
    for (;;) {
        upstreams_advance(session->upstreams);
        int64_t wake_ms = INT64_MAX;
        bool is_done = !admit(session, lanes);
        for (guint i = 0; i < lanes->len; i++) {
            int64_t lane_ms = lane_dispatch(lanes->pdata[i]);
            wake_ms = MIN(wake_ms, lane_ms);
            is_done &= ((const Lane *)lanes->pdata[i])->is_done;
        }
        if (inquests_advance(session->inquests))
            continue;
        if (is_done && inquests_are_done(session->inquests))
            return;
        loop_wait(session->loop, wake_ms);
    }
}

bool run_tasks(const RunRequest *request, GError **error)
{
    g_autoptr(Session) session = session_new(request, false, error);
    if (!session)
        return false;
    session_journal_cases(session);
    g_autoptr(PolicyHost) policy_host = session->policy_host = policy_host_new();
    g_autoptr(Inquests) inquests = inquests_new(session);
    session->inquests = inquests;
    g_autoptr(GPtrArray) lanes = g_ptr_array_new_with_free_func((GDestroyNotify)lane_free);
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        if (!has_lane(session, &PLATFORMS[i]))
            continue;
        Lane *lane = lane_new(session, &PLATFORMS[i], error);
        if (!lane)
            return false;
        g_ptr_array_add(lanes, lane);
    }
    if (!session_await_pins(session, error))
        return false;
    drive(session, lanes);
    for (guint i = 0; i < lanes->len; i++)
        lane_close(lanes->pdata[i]);
    session_close(session);
    return true;
}
