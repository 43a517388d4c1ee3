#include "orchestrator/serve/api.h"

#include "base/clock.h"
#include "orchestrator/eval/upload.h"
#include "orchestrator/serve/metrics.h"

enum {
    MOST_QUEUE_MIB = 4096,
    MOST_ARRIVING_MIB = 4 * UPLOAD_MAX_REQUEST_MIB,
    MOST_CONNECTIONS = 8192,
    MOST_WAIT_SECONDS = 600,
    IDLE_SECONDS = 60,
    LAST_REPLIES_MS = 2000,
};

/* A call that waits for a request's final status, or for a listing of the devices. */
typedef struct {
    Api *api;
    HttpCall *call;
    char *id;
    int code; /* of the reply */
    guint timer;
} Waiter;

static void send_text(const Api *api, HttpCall *call, HttpReply reply, GString *text)
{
    reply.body = g_string_free_to_bytes(text);
    api->ops->reply(call, &reply);
    g_bytes_unref(reply.body);
}

static void send_json(const Api *api, HttpCall *call, HttpReply reply, const json_t *value)
{
    GString *text = g_string_new(NULL);
    json_append(text, value, JSON_REAL_PRECISION(15));
    reply.content_type = "application/json";
    send_text(api, call, reply, g_string_append_c(text, '\n'));
}

static G_GNUC_PRINTF(5, 6) void reject(const Api *api, HttpCall *call, int status, const char *code,
                                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_object_set_new(api->rejected, code, json_integer(json_get_int(api->rejected, code) + 1));
    g_autoptr(json_t) error =
        json_pack("{s{ss so}}", "error", "code", code, "message", json_text(message));
    HttpReply reply = {status};
    if (status == 429 || status == 503)
        reply = (HttpReply){status, .header = "Retry-After", .value = "1"};
    else if (status == 401)
        reply = (HttpReply){status, .header = "WWW-Authenticate", .value = "Bearer"};
    send_json(api, call, reply, error);
}

/* No client learns of a change that a loss of power could undo. */
static void send_status(const Api *api, HttpCall *call, int code, const char *id)
{
    const char *full = api->ops->parameter(call, "full");
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) status = queue_describe(api->queue, id);
    if (!status)
        status = spool_read_status(api->spool, id, full && !g_str_equal(full, "0"), &error);
    if (status && spool_sync(api->spool, &error))
        send_json(api, call, (HttpReply){code}, status);
    else if (error)
        reject(api, call, 503, "spool", "%s", error->message);
    else
        reject(api, call, 404, "unknown_request",
               "no request has the id '%.200s'; answers are kept only for the time of --keep", id);
}

static void end_wait(Waiter *waiter)
{
    Api *api = waiter->api;
    GPtrArray *waiters = g_hash_table_lookup(api->waiters, waiter->id);
    g_ptr_array_remove_fast(waiters, waiter);
    if (!waiters->len)
        g_hash_table_remove(api->waiters, waiter->id);
    g_clear_handle_id(&waiter->timer, g_source_remove);
    send_status(api, waiter->call, waiter->code, waiter->id);
    g_free(waiter->id);
    g_free(waiter);
}

static gboolean on_waited_enough(void *waiter)
{
    end_wait(waiter);
    return G_SOURCE_REMOVE;
}

/* Even a wait of no time ends in the loop's next turn. By then the runs have had their next
 * candidates, and all the replies of that turn share one sync of the spool. */
static void set_wait(Waiter *waiter, double seconds)
{
    g_clear_handle_id(&waiter->timer, g_source_remove);
    waiter->timer = g_timeout_add((guint)(seconds * 1000), on_waited_enough, waiter);
}

void api_on_final(const char *id, void *data)
{
    const Api *api = data;
    const GPtrArray *waiters = api->waiters ? g_hash_table_lookup(api->waiters, id) : NULL;
    for (guint i = 0; waiters && i < waiters->len; i++)
        set_wait(waiters->pdata[i], 0);
}

/* Returns -1 if the call's `wait` is no time. */
static double read_wait(const Api *api, const HttpCall *call)
{
    const char *text = api->ops->parameter(call, "wait");
    char *end = NULL;
    double seconds = text ? g_ascii_strtod(text, &end) : 0;
    return (text && (*end || !*text)) || !(seconds >= 0) ? -1 : MIN(seconds, MOST_WAIT_SECONDS);
}

static void await_status(Api *api, HttpCall *call, int code, const char *id)
{
    g_autoptr(json_t) unfinished = queue_describe(api->queue, id);
    Waiter *waiter = g_memdup2(&(Waiter){api, call, g_strdup(id), code}, sizeof *waiter);
    set_wait(waiter, unfinished ? read_wait(api, call) : 0);
    if (!g_hash_table_contains(api->waiters, id))
        g_hash_table_insert(api->waiters, g_strdup(id), g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(api->waiters, id), waiter);
}

/* A call that waits for the devices is left alone, since their listing will soon end. */
static void on_hangup(HttpCall *call, void *data)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ((const Api *)data)->waiters);
    for (GPtrArray *waiters; g_hash_table_iter_next(&iterator, NULL, (void **)&waiters);) {
        for (guint i = 0; i < waiters->len; i++) {
            if (((const Waiter *)waiters->pdata[i])->call == call) {
                end_wait(waiters->pdata[i]);
                return;
            }
        }
    }
}

static void add_request(Api *api, HttpCall *call, const ServeRequest *request, GBytes *body)
{
    int most = api->host->config->asked.queue;
    QueueFigures figures = queue_figures(api->queue);
    g_autofree char *id = request->id ? g_strdup(request->id) : g_uuid_string_random();
    g_autoptr(GError) error = NULL;
    if (api->is_draining)
        reject(api, call, 503, "draining", "the server is stopping, and takes no more requests");
    else if (figures.queued + figures.running >= most ||
             figures.bytes + (int64_t)g_bytes_get_size(body) > (int64_t)MOST_QUEUE_MIB << 20)
        reject(api, call, 429, "queue_full",
               "the queue is full, at %d requests or %d MiB; send the request again later", most,
               MOST_QUEUE_MIB);
    else if (!queue_add(api->queue, id, request, body, &error))
        reject(api, call, 503, "spool", "%s", error->message);
    else
        await_status(api, call, 202, id);
}

static void submit(Api *api, HttpCall *call, GBytes *body)
{
    g_auto(ServeRequest) request = {0};
    g_autoptr(GError) error = NULL;
    if (!serve_request_read(&request, body, api->host->config, &error) ||
        !host_accepts(api->host, &request, &error)) {
        bool is_unknown = error->domain == SERVE_UNKNOWN_PROBLEM;
        reject(api, call, is_unknown ? 404 : 400, is_unknown ? "unknown_problem" : "bad_request",
               "%s", error->message);
        return;
    }
    g_autofree char *known = request.id ? spool_read_digest(api->spool, request.id, &error) : NULL;
    if (error)
        reject(api, call, 503, "spool", "%s", error->message);
    else if (!known)
        add_request(api, call, &request, body);
    else if (g_str_equal(known, request.digest))
        await_status(api, call, 200, request.id);
    else
        reject(api, call, 409, "id_in_use",
               "another request has the id '%s'; give this one its own", request.id);
}

static void send_file(const Api *api, HttpCall *call, const char *id, const char *name)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) content = spool_read_file(api->spool, id, name, &error);
    if (content)
        api->ops->reply(call, &(HttpReply){200, "application/octet-stream", content});
    else if (error)
        reject(api, call, 503, "spool", "%s", error->message);
    else
        reject(api, call, 404, "unknown_file",
               "that request has no file '%.200s'; its final status lists its `files`", name);
}

static void send_devices(void *data)
{
    g_autofree Waiter *waiter = data;
    const Host *host = waiter->api->host;
    g_autoptr(json_t) answer =
        json_pack("{sO so}", "devices", host->devices, "problem", json_text(host->trouble));
    send_json(waiter->api, waiter->call, (HttpReply){200}, answer);
}

static void send_metrics(void *data)
{
    g_autofree Waiter *waiter = data;
    const Api *api = waiter->api;
    QueueFigures figures = queue_figures(api->queue);
    send_text(api, waiter->call, (HttpReply){200, "text/plain; version=0.0.4; charset=utf-8"},
              metrics_format(&figures, api->host, api->rejected, api->is_draining));
}

static bool is_call(const HttpRequest *request, const char *method, const char *path)
{
    return g_str_equal(request->method, method) && g_str_equal(request->path, path);
}

/* Returns false unless it is a call on /v1/requests/ID. */
static bool route_by_id(Api *api, HttpCall *call, const HttpRequest *request)
{
    if (!g_str_has_prefix(request->path, "/v1/requests/"))
        return false;
    const char *start = request->path + strlen("/v1/requests/"), *rest = strchrnul(start, '/');
    g_autofree char *id = g_uri_unescape_segment(start, rest, NULL);
    g_autofree char *name = g_str_has_prefix(rest, "/files/")
                                ? g_uri_unescape_string(rest + strlen("/files/"), NULL)
                                : NULL;
    bool is_get = g_str_equal(request->method, "GET");
    bool is_cancel = !*rest && g_str_equal(request->method, "DELETE");
    if (!id || !(is_cancel || (is_get && (name || !*rest))))
        return false;
    if (is_cancel)
        queue_cancel(api->queue, id);
    if (name)
        send_file(api, call, id, name);
    else
        await_status(api, call, 200, id);
    return true;
}

static void on_request(HttpCall *call, const HttpRequest *request, void *data)
{
    Api *api = data;
    bool wants_metrics = is_call(request, "GET", "/metrics");
    if (request->is_over_limit)
        reject(api, call, 413, "too_large",
               "a request may have at most %d MiB; put a large problem in the server's --problems",
               UPLOAD_MAX_REQUEST_MIB);
    else if (request->lacks_room)
        reject(api, call, 429, "busy", "%d MiB of other requests are arriving; send it again later",
               MOST_ARRIVING_MIB);
    else if (read_wait(api, call) < 0)
        reject(api, call, 400, "bad_request", "`wait` must be a number of seconds");
    else if (is_call(request, "POST", "/v1/requests"))
        submit(api, call, request->body);
    else if (wants_metrics || is_call(request, "GET", "/v1/devices"))
        host_list_devices(api->host, wants_metrics ? send_metrics : send_devices,
                          g_memdup2(&(Waiter){api, call}, sizeof(Waiter)));
    else if (!route_by_id(api, call, request))
        reject(api, call, 404, "unknown_call",
               "there is no such call; POST to /v1/requests, GET or DELETE /v1/requests/ID, or GET "
               "/v1/requests/ID/files/NAME, /v1/devices or /metrics");
}

/* Digests are compared, so that the time taken says nothing about the token. */
static bool has_token(const char *authorization, const char *token)
{
    if (!authorization || g_ascii_strncasecmp(authorization, "Bearer ", strlen("Bearer ")) != 0)
        return false;
    g_autofree char *given = g_strstrip(g_strdup(authorization + strlen("Bearer ")));
    g_autofree char *sent = g_compute_checksum_for_string(G_CHECKSUM_SHA256, given, -1);
    g_autofree char *wanted = g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
    return g_str_equal(sent, wanted);
}

/* A page in the user's browser can post to a loopback port, and can read from one if its own name
 * is made to point there. Browsers name the page in Origin, and that name in Host. */
static bool is_from_web_page(const Api *api, const HttpCall *call)
{
    const char *host = api->ops->header(call, "Host");
    return api->ops->header(call, "Origin") ||
           (host && !g_regex_match_simple("^(localhost|[\\d.]+|\\[.*])(:\\d+)?\\z", host,
                                          G_REGEX_RAW | G_REGEX_CASELESS, 0));
}

static bool is_within_rate(Api *api)
{
    double rate = api->host->config->asked.rate;
    int64_t now_us = g_get_monotonic_time();
    api->allowance =
        MIN(rate, api->allowance + rate * (double)(now_us - api->allowance_us) / G_USEC_PER_SEC);
    api->allowance_us = now_us;
    bool is_within = api->allowance >= 1;
    api->allowance -= is_within;
    return is_within;
}

static void on_head(HttpCall *call, const HttpRequest *request, void *data)
{
    Api *api = data;
    const ServeConfig *config = api->host->config;
    if (config->token && !has_token(api->ops->header(call, "Authorization"), config->token))
        reject(api, call, 401, "token",
               "the server's token is missing or wrong; set CORDON_TOKEN, or send it as "
               "`Authorization: Bearer TOKEN`");
    else if (!config->token && api->is_on_network && is_from_web_page(api, call))
        reject(api, call, 403, "browser",
               "a server with no token takes no calls from web pages; call it as localhost or by "
               "its address, or start it with CORDON_TOKEN");
    else if (g_str_equal(request->method, "POST") && !is_within_rate(api))
        reject(api, call, 429, "rate", "the server takes %d requests a second; send it again later",
               config->asked.rate);
}

bool api_start(Api *api, Fd listener, const char *certificate, GError **error)
{
    api->waiters =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    api->rejected = json_object();
    api->allowance = api->host->config->asked.rate;
    api->http = api->ops->start(&(HttpConfig){.listener = listener,
                                              .certificate = certificate,
                                              .most_body_bytes = UPLOAD_MAX_REQUEST_MIB << 20,
                                              .most_bytes_in_all = MOST_ARRIVING_MIB << 20,
                                              .most_connections = MOST_CONNECTIONS,
                                              .idle_seconds = IDLE_SECONDS,
                                              .on_head = on_head,
                                              .on_request = on_request,
                                              .on_hangup = on_hangup,
                                              .data = api});
    return api->http ||
           error_set(error, certificate ? "--certificate: the file must have a private key and its "
                                          "certificates, as PEM"
                                        : "cannot start the HTTP server");
}

static void end_waits(const Api *api)
{
    g_autoptr(GList) lists = g_hash_table_get_values(api->waiters);
    for (const GList *link = lists; link; link = link->next) {
        g_autoptr(GPtrArray) waiters = g_ptr_array_copy(link->data, NULL, NULL);
        for (guint i = 0; i < waiters->len; i++)
            end_wait(waiters->pdata[i]);
    }
}

void api_stop(Api *api, Loop *loop)
{
    for (int64_t end_ms = clock_now_ms() + LAST_REPLIES_MS; api->http;) {
        end_waits(api);
        bool has_time = clock_now_ms() < end_ms;
        if (api->host->askers || (has_time && api->ops->count_calls(api->http)))
            loop_wait(loop, has_time ? end_ms : INT64_MAX);
        else
            g_clear_pointer(&api->http, api->ops->stop);
    }
    g_clear_pointer(&api->waiters, g_hash_table_unref);
    json_decref(api->rejected);
}
