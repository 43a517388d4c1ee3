/* A ServedRun is the server's end of one `cordon eval`, which evaluates the requests that share a
 * key. Runs take turns at the devices through their leases. eval/served.h has their messages. */
#pragma once

#include "orchestrator/serve/host.h"
#include "orchestrator/serve/request.h"

typedef struct ServedRun ServedRun;

typedef struct {
    /* The message may have been forged by a problem that is not trusted. */
    void (*on_answer)(ServedRun *run, int64_t number, const json_t *message, void *data);
    /* The run is freed afterwards. `last_words` says how it ended. */
    void (*on_end)(ServedRun *run, const char *last_words, void *data);
    void *data;
} ServedRunEvents;

/* A candidate that a run has been given, and has not answered. */
typedef struct {
    int64_t number;
    int attempts;        /* that are on a device now */
    bool is_abandoned;   /* it was cancelled, or has expired */
    int64_t unwanted_ms; /* when it was abandoned, or after that last reached a device */
} Held;

struct ServedRun {
    ServedRunEvents events;
    char *key, *directory;
    char *inbox; /* where candidates' files are unpacked */
    Child *child;
    GArray *held;    /* Held */
    bool is_open;    /* it takes more candidates */
    bool is_stopped; /* by the server, so its end is no candidate's fault */
    char *refusal;   /* why it could not load its problem, or NULL */
    int given;
    int64_t given_bytes, idle_since_ms;
};

ServedRun *served_run_start(Host *host, const ServeRequest *request, const char *key,
                            const ServedRunEvents *events, GError **error);

/* `bytes` is the size of its request. */
bool served_run_give(ServedRun *run, int64_t number, const char *name, const ServeRequest *request,
                     int64_t bytes, GError **error);

/* Its answer is no longer wanted. */
void served_run_abandon(ServedRun *run, int64_t number);

/* It ends once it has answered what it holds. */
void served_run_close(ServedRun *run);
void served_run_stop(ServedRun *run);

/* Closes a run that has been idle for long, and stops one that an abandoned candidate keeps busy.
 * Returns when to call it again, or INT64_MAX. */
int64_t served_run_tidy(ServedRun *run, int64_t now_ms);
