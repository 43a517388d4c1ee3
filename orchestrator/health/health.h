/* `cordon health`: checks and measures devices, and quarantines those that are wrong or slow. */
#pragma once

#include "orchestrator/health/shapes.h"
#include "orchestrator/project/settings.h"
#include "orchestrator/report/terminal.h"

typedef enum { LEVEL_QUICK, LEVEL_FULL, LEVEL_SOAK } Level;

/* In the order of Level, and ending with NULL. */
extern const char *const LEVEL_NAMES[];

typedef struct {
    int level;           /* a Level */
    unsigned precisions; /* a bit for each Precision; 0 for the level's own */
    ShapeChoice shapes;
    int64_t duration_ms;
    bool forgets_rates;
} HealthSettings;

typedef struct {
    const Settings *settings;
    const HealthSettings *health;
    const char *log_directory;
    int64_t timeout_ms; /* for one request to a device; 0 for the usual */
    void (*say)(const char *format, ...) G_GNUC_PRINTF(1, 2); /* tells of progress */
} HealthRequest;

/* Whether -p selects the platform; by default it is every simulator. */
bool health_covers(const Settings *settings, const PlatformInfo *platform);

/* The state directory; NULL for simulated devices that are private to this command. */
const char *health_shared_state(const Settings *settings, const PlatformInfo *platform);

/* The report that docs/health.md describes, but for its "schema" and "exit_code". `signal` gets the
 * one that stopped it, or 0. */
json_t *health_examine(const HealthRequest *request, int *signal, GError **error);

/* Devices in this state: "healthy", "quarantined" or "unchecked". */
int health_count(const json_t *report, const char *state);

void health_print(const json_t *report, Terminal *terminal);

/* The text format of node_exporter's textfile collector. */
GString *health_prometheus(const json_t *report);

/* "812.4 TFLOP/s". */
char *health_format_rate(double rate, const char *unit);
