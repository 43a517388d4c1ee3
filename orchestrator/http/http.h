/* An HTTP server on GLib's default main loop. It is libmicrohttpd in a module, lib/cordon/http.so,
 * which only `cordon serve` loads, so that no other command pays for starting the TLS library. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Http Http;

/* One request and its reply. It lasts until it has been replied to. */
typedef struct HttpCall HttpCall;

typedef struct {
    const char *method;
    const char *path;   /* without the query, and still percent-encoded */
    bool is_over_limit; /* its body is longer than `most_body_bytes` */
    bool lacks_room;    /* its body does not fit beside those of the other calls */
    GBytes *body;       /* NULL until it has arrived, and in those two cases */
} HttpRequest;

typedef struct {
    int listener;            /* a socket that listens; the server takes it */
    const char *certificate; /* a key and its certificates, as PEM; or NULL for no TLS */
    size_t most_body_bytes, most_bytes_in_all;
    unsigned most_connections, idle_seconds;
    /* The headers have arrived. If this replies, the body is not kept. */
    void (*on_head)(HttpCall *call, const HttpRequest *request, void *data);
    /* The rest has arrived, or cannot be taken. This must reply, now or later. */
    void (*on_request)(HttpCall *call, const HttpRequest *request, void *data);
    /* The client of a call that has no reply yet has hung up. It still needs one. */
    void (*on_hangup)(HttpCall *call, void *data);
    void *data;
} HttpConfig;

typedef struct {
    int status;
    const char *content_type;
    GBytes *body;
    const char *header, *value; /* one more, or NULL */
} HttpReply;

typedef struct {
    Http *(*start)(const HttpConfig *config);  /* NULL on failure */
    void (*stop)(Http *http);                  /* every call must have been replied to */
    unsigned (*count_calls)(const Http *http); /* whose replies have not been sent in full */
    /* These two return NULL if the request has none of that name. */
    const char *(*header)(const HttpCall *call, const char *name);
    const char *(*parameter)(const HttpCall *call, const char *name);
    void (*reply)(HttpCall *call, const HttpReply *reply);
} HttpOps;

#define HTTP_OPS_SYMBOL "cordon_http"
