/* The queue takes each accepted request to its one final status. It gives requests to runs in the
 * order of their priority, and to another run if theirs ends. A status is final only once it is in
 * the spool. */
#pragma once

#include "orchestrator/policy/verdict.h"
#include "orchestrator/serve/host.h"
#include "orchestrator/serve/request.h"
#include "orchestrator/serve/spool.h"

typedef struct Queue Queue;

typedef enum {
    FINAL_DONE,
    FINAL_FAILED,
    FINAL_EXPIRED,
    FINAL_CANCELLED,
    FINAL_REFUSED,
    FINAL_COUNT,
} FinalState;

extern const char *const FINAL_STATE_NAMES[];

/* The first few are as of now, and the rest count from the server's start. */
typedef struct {
    int64_t queued, running, bytes, runs;
    int64_t accepted, runs_started, runs_lost;
    int64_t final[FINAL_COUNT], verdicts[VERDICT_COUNT];
    int64_t answer_ms; /* from acceptance to the final status, over all requests */
} QueueFigures;

typedef struct {
    void (*on_final)(const char *id, void *data);
    void (*on_trouble)(const char *message); /* for the server's log */
    void *data;
} QueueEvents;

/* It starts with the requests that the spool has no answer to. */
Queue *queue_new(Host *host, Spool *spool, const QueueEvents *events, GError **error);

/* Stops the runs, and waits for them. What has no final status stays in the spool. */
void queue_free(Queue *queue, Loop *loop);

/* The id must be new. */
bool queue_add(Queue *queue, const char *id, const ServeRequest *request, GBytes *body,
               GError **error);

/* The status of a request that has no final one; NULL for any other id. */
json_t *queue_describe(const Queue *queue, const char *id);
void queue_cancel(Queue *queue, const char *id);

/* Call it after each turn of the loop. Returns when to call it again, or INT64_MAX. */
int64_t queue_advance(Queue *queue);

QueueFigures queue_figures(const Queue *queue);
