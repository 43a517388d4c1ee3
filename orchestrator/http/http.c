#include "orchestrator/http/http.h"

#include <glib-unix.h>
#include <microhttpd.h>
#include <poll.h>
#include <string.h>

struct Http {
    GSource source;
    HttpConfig config;
    struct MHD_Daemon *daemon;
    size_t body_bytes; /* of all calls */
    unsigned calls;
    bool has_resumed; /* a connection, which nothing on the daemon's descriptor shows */
};

struct HttpCall {
    Http *http;
    struct MHD_Connection *connection;
    HttpRequest request;
    GByteArray *body; /* while it arrives, unless it is being dropped */
    struct MHD_Response *response;
    int status;
    guint hangup_watch;
    bool is_suspended;
};

static const char *header(const HttpCall *call, const char *name)
{
    return MHD_lookup_connection_value(call->connection, MHD_HEADER_KIND, name);
}

static const char *parameter(const HttpCall *call, const char *name)
{
    return MHD_lookup_connection_value(call->connection, MHD_GET_ARGUMENT_KIND, name);
}

static void reply(HttpCall *call, const HttpReply *reply)
{
    g_assert(!call->status);
    size_t size = 0;
    void *bytes = (void *)g_bytes_get_data(reply->body, &size);
    call->status = reply->status;
    call->response = MHD_create_response_from_buffer_with_free_callback_cls(
        size, bytes, (MHD_ContentReaderFreeCallback)g_bytes_unref, g_bytes_ref(reply->body));
    MHD_add_response_header(call->response, "Content-Type", reply->content_type);
    MHD_add_response_header(call->response, "X-Content-Type-Options", "nosniff");
    if (reply->header)
        MHD_add_response_header(call->response, reply->header, reply->value);
    g_clear_handle_id(&call->hangup_watch, g_source_remove);
    if (call->is_suspended) {
        call->is_suspended = false;
        call->http->has_resumed = true;
        MHD_resume_connection(call->connection);
    }
}

static GBytes *take_body(HttpCall *call)
{
    call->http->body_bytes -= call->body ? call->body->len : 0;
    return call->body ? g_byte_array_free_to_bytes(g_steal_pointer(&call->body)) : NULL;
}

static void add_to_body(HttpCall *call, const char *bytes, size_t size)
{
    Http *http = call->http;
    call->request.is_over_limit = call->body->len + size > http->config.most_body_bytes;
    call->request.lacks_room = http->body_bytes + size > http->config.most_bytes_in_all;
    if (call->request.is_over_limit || call->request.lacks_room) {
        g_bytes_unref(take_body(call));
        return;
    }
    g_byte_array_append(call->body, (const guint8 *)bytes, (guint)size);
    http->body_bytes += size;
}

static gboolean on_hangup(int fd, GIOCondition condition, void *data)
{
    HttpCall *call = data;
    call->hangup_watch = 0;
    call->http->config.on_hangup(call, call->http->config.data);
    return G_SOURCE_REMOVE;
}

/* The library does not look at the socket of a suspended connection. */
static void suspend(HttpCall *call)
{
    int fd =
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    call->hangup_watch = g_unix_fd_add(fd, (GIOCondition)POLLRDHUP, on_hangup, call);
    call->is_suspended = true;
    MHD_suspend_connection(call->connection);
}

static enum MHD_Result send_reply(const HttpCall *call)
{
    return MHD_queue_response(call->connection, (unsigned)call->status, call->response);
}

/* A reply that is sent before the body has been read closes the connection, and a client that is
 * still writing then sees only a broken pipe. So the body of a refused call is read and dropped,
 * unless it is over the limit or the client has asked whether to send it. */
static enum MHD_Result begin_call(HttpCall *call)
{
    const HttpConfig *config = &call->http->config;
    const char *length = header(call, "Content-Length");
    call->http->calls++;
    call->request.is_over_limit =
        length && g_ascii_strtoull(length, NULL, 10) > config->most_body_bytes;
    config->on_head(call, &call->request, config->data);
    if (!call->status && call->request.is_over_limit)
        config->on_request(call, &call->request, config->data);
    call->body = call->status ? NULL : g_byte_array_new();
    return call->status && (call->request.is_over_limit || header(call, "Expect"))
               ? send_reply(call)
               : MHD_YES;
}

/* It is called for the headers, for each piece of the body, at its end, and after a resume. */
static enum MHD_Result on_progress(void *data, struct MHD_Connection *connection, const char *url,
                                   const char *method, const char *version, const char *bytes,
                                   size_t *size, void **own)
{
    Http *http = data;
    HttpCall *call = *own;
    if (!call) {
        *own = call = g_memdup2(&(HttpCall){http, connection, {method, url}}, sizeof *call);
        return begin_call(call);
    }
    if (*size) {
        if (call->body)
            add_to_body(call, bytes, *size);
        *size = 0;
        return MHD_YES;
    }
    if (!call->status) {
        call->request.body = take_body(call);
        http->config.on_request(call, &call->request, http->config.data);
        g_clear_pointer(&call->request.body, g_bytes_unref);
    }
    if (call->status)
        return send_reply(call);
    suspend(call);
    return MHD_YES;
}

static void on_completed(void *data, struct MHD_Connection *connection, void **own,
                         enum MHD_RequestTerminationCode code)
{
    HttpCall *call = g_steal_pointer(own);
    if (!call)
        return;
    call->http->calls--;
    g_bytes_unref(take_body(call));
    g_clear_pointer(&call->response, MHD_destroy_response);
    g_free(call);
}

/* Otherwise an encoded slash could not be told from a separator. */
static size_t keep_escapes(void *data, struct MHD_Connection *connection, char *text)
{
    return strlen(text);
}

static gboolean prepare(GSource *source, int *timeout_ms)
{
    Http *http = (Http *)source;
    MHD_UNSIGNED_LONG_LONG ms = 0;
    bool has_timeout = http->has_resumed || MHD_get_timeout(http->daemon, &ms) == MHD_YES;
    *timeout_ms = has_timeout ? (int)MIN(ms, G_MAXINT) : -1;
    return *timeout_ms == 0;
}

static gboolean check(GSource *source)
{
    return prepare(source, &(int){0});
}

static gboolean dispatch(GSource *source, GSourceFunc callback, void *data)
{
    Http *http = (Http *)source;
    http->has_resumed = false;
    MHD_run(http->daemon);
    return G_SOURCE_CONTINUE;
}

static Http *start(const HttpConfig *config)
{
    static GSourceFuncs functions = {prepare, check, dispatch};
    Http *http = (Http *)g_source_new(&functions, sizeof *http);
    http->config = *config;
    struct MHD_OptionItem tls[] = {{MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)config->certificate},
                                   {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)config->certificate},
                                   {MHD_OPTION_END}};
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (config->certificate ? MHD_USE_TLS : 0), 0, NULL,
        NULL, on_progress, http, MHD_OPTION_LISTEN_SOCKET, config->listener,
        MHD_OPTION_CONNECTION_LIMIT, config->most_connections, MHD_OPTION_CONNECTION_TIMEOUT,
        config->idle_seconds, MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL, MHD_OPTION_ARRAY,
        config->certificate ? tls : tls + 2, MHD_OPTION_END);
    if (!http->daemon) {
        g_source_unref(&http->source);
        return NULL;
    }
    g_source_add_unix_fd(&http->source,
                         MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                         G_IO_IN);
    g_source_attach(&http->source, NULL);
    return http;
}

static void stop(Http *http)
{
    g_source_destroy(&http->source);
    MHD_stop_daemon(http->daemon);
    g_source_unref(&http->source);
}

static unsigned count_calls(const Http *http)
{
    return http->calls;
}

__attribute__((visibility("default")))
const HttpOps cordon_http = {start, stop, count_calls, header, parameter, reply};
