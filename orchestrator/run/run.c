/* The main loop of a run. */
#include "orchestrator/run/lane.h"

static void drive(Loop *loop, const GPtrArray *lanes)
{
    for (;;) {
        int64_t wake_ms = INT64_MAX;
        bool is_done = true;
        for (guint i = 0; i < lanes->len; i++) {
            int64_t lane_ms = lane_dispatch(lanes->pdata[i]);
            wake_ms = MIN(wake_ms, lane_ms);
            is_done &= ((const Lane *)lanes->pdata[i])->is_done;
        }
        if (is_done)
            return;
        loop_wait(loop, wake_ms);
    }
}

bool run_tasks(const RunRequest *request, GError **error)
{
    g_autoptr(Session) session = session_new(request, false, error);
    if (!session)
        return false;
    g_autoptr(GPtrArray) lanes = g_ptr_array_new_with_free_func((GDestroyNotify)lane_free);
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        if (!session->rows[i]->len)
            continue;
        Lane *lane = lane_new(session, &PLATFORMS[i], error);
        if (!lane)
            return false;
        g_ptr_array_add(lanes, lane);
    }
    drive(session->loop, lanes);
    for (guint i = 0; i < lanes->len; i++)
        lane_close(lanes->pdata[i]);
    session_close(session);
    return true;
}
