/* Checks the figures that a command reports against the limits in its manifest's `metrics`. */
#pragma once

#include "base/outcome.h"
#include "orchestrator/project/document.h"

enum { METRICS_MAX_BYTES = 1024 * 1024 };

typedef struct {
    char *name;      /* dots lead into nested objects */
    char *where;     /* file:line */
    double min, max; /* inclusive; infinite where none is set */
} MetricLimit;

/* An array of MetricLimit. `map` may be NULL. */
GArray *metrics_read_limits(Document *document, const Node *map);

/* Puts what the command at `where` wrote in the result. A pass becomes a mismatch if that is
 * malformed, or if a metric that has a limit is missing or outside it. */
void metrics_judge(const GArray *limits, const char *where, const GString *written, Result *result);
