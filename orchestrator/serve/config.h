/* What the user asked of `cordon serve`. */
#pragma once

#include "orchestrator/project/settings.h"

/* The options that only a server has. Paths are absolute. A count or a time is 0, and a text NULL,
 * if it was not given. */
typedef struct {
    char *listen, *problems, *spool, *certificate;
    int64_t keep_ms;
    int queue, rate, max_runs;
    bool trusts_problems;
} ServeSettings;

typedef struct {
    ServeSettings asked; /* with the defaults filled in; it borrows its texts */
    const Settings *settings;
    bool trusts_candidates;
    const char *token; /* or NULL */
    /* The server's options that go to each `cordon eval`, less its platform, cache and state. */
    char *const *arguments;
    /* Whether `cordon eval` would take these options. */
    bool (*check_arguments)(char *const *arguments, GError **error);
} ServeConfig;
