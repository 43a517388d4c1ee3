/* The server's HTTP interface, which docs/serve.md describes. */
#pragma once

#include "orchestrator/http/http.h"
#include "orchestrator/serve/queue.h"

typedef struct {
    /* Whoever makes it sets these, and leaves the rest as zeros. */
    const HttpOps *ops;
    Host *host;
    Spool *spool;
    Queue *queue;
    bool is_on_network; /* so a web page could reach it */
    bool is_draining;

    Http *http;
    GHashTable *waiters; /* a GPtrArray of the calls that wait for a request, by its id */
    json_t *rejected;    /* counts, by the error's code */
    double allowance;    /* how many requests --rate allows now */
    int64_t allowance_us;
} Api;

/* Takes the socket. `certificate` is PEM text, or NULL. */
bool api_start(Api *api, Fd listener, const char *certificate, GError **error);

/* For QueueEvents, whose `data` is the Api. */
void api_on_final(const char *id, void *data);

/* Replies to the calls that wait, gives the replies a moment to leave, and stops listening. */
void api_stop(Api *api, Loop *loop);
