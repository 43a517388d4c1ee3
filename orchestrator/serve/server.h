/* `cordon serve`: an HTTP interface to a queue of requests, which runs of `cordon eval` evaluate.
 */
#pragma once

#include "orchestrator/serve/config.h"

/* Serves until a signal has drained it. `say` writes a line to the server's log. */
bool server_run(const ServeConfig *config, void (*say)(const char *message), GError **error);
