/* Reads and checks the body of a request to evaluate a candidate. docs/serve.md describes its keys.
 */
#pragma once

#include "orchestrator/serve/config.h"

/* The domain of the error for a problem that the server does not have. */
#define SERVE_UNKNOWN_PROBLEM (g_quark_from_static_string("cordon-unknown-problem"))

typedef struct {
    json_t *json;          /* it owns all that the const members point to */
    const char *id, *name; /* each may be NULL */
    int priority;
    int64_t deadline_ms; /* from its acceptance, or 0 */

    const char *problem;         /* the argument of `cordon eval` */
    const json_t *problem_files; /* as in eval/upload.h; NULL for one of the server's problems */
    const char *directory;       /* among those files, in which `cordon eval` starts */
    const char *candidate;       /* among `candidate_files`; both are NULL if it has a `source` */
    const json_t *candidate_files;
    GStrv arguments; /* the options of `cordon eval` that it asks for */

    char *digest; /* of all that it asks, so that a repeated id can be told from a reused one */
    char *key;    /* equal for the requests that one run can evaluate */
} ServeRequest;

/* Clear the request even if this fails. */
bool serve_request_read(ServeRequest *request, GBytes *body, const ServeConfig *config,
                        GError **error);
void serve_request_clear(ServeRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ServeRequest, serve_request_clear)

/* Its `source` and the keys that go with it, as for a line of `cordon eval -`. */
json_t *serve_request_source_line(const ServeRequest *request);
