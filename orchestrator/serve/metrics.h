/* The server's metrics, in Prometheus's text format. */
#pragma once

#include "orchestrator/serve/queue.h"

/* `rejected` counts the calls that got an error, by its code. */
GString *metrics_format(const QueueFigures *figures, const Host *host, const json_t *rejected,
                        bool is_draining);
