#include "orchestrator/serve/server.h"

#include "base/clock.h"
#include "orchestrator/serve/api.h"
#include "orchestrator/serve/listener.h"

#include <dlfcn.h>
#include <stdio.h>

enum {
    FORGET_MS = 10 * 1000,
    /* A client that has just had its request accepted may not have asked for the status yet. */
    LINGER_MS = 1000,
};

static const HttpOps *load_http(GError **error)
{
    g_autofree char *path = g_build_filename(files_prefix(), "lib", "cordon", "http.so", NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        error_set(error, "this cordon cannot serve; build it where libmicrohttpd is installed");
        return NULL;
    }
    void *module = dlopen(path, RTLD_NOW);
    const HttpOps *ops = module ? dlsym(module, HTTP_OPS_SYMBOL) : NULL;
    if (!ops)
        error_set(error, "%s; reinstall cordon", dlerror());
    return ops;
}

static int64_t count_unfinished(const Queue *queue)
{
    QueueFigures figures = queue_figures(queue);
    return figures.queued + figures.running;
}

/* The first signal begins to drain the queue, and the second ends the server at once. */
static void serve(Api *api, Loop *loop, void (*say)(const char *message))
{
    int64_t keep_ms = api->host->config->asked.keep_ms, forget_ms = 0, linger_ms = 0;
    while (!(loop->signal && api->is_draining)) {
        int64_t wake_ms = queue_advance(api->queue), now_ms = clock_now_ms();
        int64_t left = count_unfinished(api->queue);
        if (loop->signal) {
            g_autofree char *message = g_strdup_printf(
                "finishing %" G_GINT64_FORMAT " accepted requests; a second signal leaves them for "
                "the next start",
                left);
            if (left)
                say(message);
            api->is_draining = true;
            loop->signal = 0;
        }
        if (api->is_draining && left)
            linger_ms = INT64_MAX;
        else if (linger_ms == INT64_MAX)
            linger_ms = now_ms + LINGER_MS;
        if (api->is_draining && now_ms >= linger_ms)
            return;
        if (now_ms >= forget_ms && !spool_forget(api->spool, g_get_real_time() / 1000 - keep_ms))
            forget_ms = now_ms + MIN(FORGET_MS, keep_ms);
        wake_ms = MIN(wake_ms, forget_ms);
        loop_wait(loop, api->is_draining ? MIN(wake_ms, linger_ms) : wake_ms);
    }
}

bool server_run(const ServeConfig *config, void (*say)(const char *message), GError **error)
{
    const ServeSettings *asked = &config->asked;
    Api api = {.ops = load_http(error)};
    g_autoptr(GBytes) certificate =
        api.ops && asked->certificate ? files_read(asked->certificate, error) : NULL;
    g_auto(Listener) listener = {-1};
    if (*error || !listener_open(&listener, asked->listen, config->token, certificate, error))
        return false;
    g_autoptr(Loop) loop = loop_new(0);
    g_autoptr(Spool) spool = api.spool = spool_open(asked->spool, error);
    g_autoptr(Host) host = api.host = spool ? host_new(config, loop, error) : NULL;
    if (!host ||
        !(api.queue = queue_new(host, spool, &(QueueEvents){api_on_final, say, &api}, error)))
        return false;
    api.is_on_network = !listener.path;
    Fd socket = listener.fd;
    listener.fd = -1;
    bool ok =
        api_start(&api, socket, certificate ? g_bytes_get_data(certificate, NULL) : NULL, error);
    if (ok) {
        if (host->upload_refusal)
            say(host->upload_refusal);
        g_print("listening on %s\n", listener.address);
        (void)fflush(stdout);
        serve(&api, loop, say);
    }
    api_stop(&api, loop);
    queue_free(api.queue, loop);
    return ok;
}
