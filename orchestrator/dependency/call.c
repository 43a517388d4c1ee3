#include "orchestrator/dependency/call.h"

#include "base/text.h"

/* The time limit for a remote's first response. It is shorter than that of the whole fetch, so that
 * a firewall that drops packets does not hold a run up for as long as a large clone may take. */
enum { FIRST_ANSWER_MS = 20000 };

static void call_clear(void *data)
{
    GitCall *call = data;
    json_decref(call->request);
    json_decref(call->answer);
    files_close(&call->held);
}

void git_call_unref(GitCall *call)
{
    g_rc_box_release_full(call, call_clear);
}

static void on_message(const json_t *message, void *data)
{
    GitCall *call = data;
    call->exists |= json_get_bool(message, "exists");
    if (json_get_bool(message, "connecting") || json_get_bool(message, "answered")) {
        call->timeout_ms = json_get_bool(message, "answered")
                               ? call->whole_ms
                               : MIN(call->whole_ms, FIRST_ANSWER_MS);
        child_set_timeout(call->child, call->timeout_ms);
    }
    if (json_get_bool(message, "done")) {
        call->received = json_deep_copy(message);
        call->held = channel_take_fd(child_channel(call->child));
    }
}

static json_t *explain_silence(const GitCall *call, const Ending *ending, StopReason reason)
{
    g_auto(Result) result = {0};
    g_autofree char *how = text_wait_status(ending->wait_status);
    if (ending->error && !ending->error_is_ours)
        result_set(&result, OUTCOME_ENVIRONMENT_ERROR,
                   "%s; build cordon where libgit2 1.5.1 or later is installed", ending->error);
    else if (!child_explain_end(ending, reason, call->timeout_ms, &result))
        result_set(&result, OUTCOME_CRASH, "cordon-git %s", how);
    return json_pack("{so}", "error", json_text(result.message));
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    GitCall *call = data;
    call->timed_out = !call->received && reason == STOP_DEADLINE;
    call->answer = call->received ? call->received : explain_silence(call, ending, reason);
    if (call->takes_slot)
        pool_release(call->pool);
    git_call_unref(call);
}

static void start(void *data)
{
    static const ChildEvents EVENTS = {on_message, on_end};
    GitCall *call = data;
    g_autofree char *program = g_build_filename(files_prefix(), "libexec", "cordon-git", NULL);
    call->child = child_start(pool_children(call->pool),
                              &(Spawn){.argv = (char *[]){program, NULL}}, &EVENTS, call);
    /* A short --fetch-timeout is meant for the network, so it applies only once a connection
     * starts. */
    call->timeout_ms = MAX(call->timeout_ms, FIRST_ANSWER_MS);
    child_set_timeout(call->child, call->timeout_ms);
    channel_send(child_channel(call->child), json_incref(call->request), NULL, 0);
}

GitCall *git_call_start(Pool *pool, json_t *request, int64_t timeout_ms)
{
    GitCall *call = g_rc_box_new(GitCall);
    *call = (GitCall){.held = -1,
                      .pool = pool,
                      .takes_slot = !g_str_equal(json_get_text(request, "job"), "sync"),
                      .request = request,
                      .timeout_ms = timeout_ms,
                      .whole_ms = timeout_ms};
    if (call->takes_slot)
        pool_run(pool, start, g_rc_box_acquire(call));
    else
        start(g_rc_box_acquire(call));
    return call;
}

const char *git_call_error(const GitCall *call)
{
    return json_get_text(call->answer, "error");
}
