/* `cordon health` checks and measures devices, and quarantines those that are wrong or slow. This
 * is what the command line uses: health.c makes the report, and print.c and prometheus.c format it.
 */
#pragma once

#include "orchestrator/health/health_check.h"
#include "orchestrator/report/terminal.h"

/* Whether -p selects the platform. Without -p, every simulator is selected. */
bool health_covers(const Settings *settings, const PlatformInfo *platform);

/* Returns the state directory, or NULL for simulated devices that are private to this command. */
const char *health_shared_state(const Settings *settings, const PlatformInfo *platform);

/* Runs the check, and returns the report that docs/health.md describes, without its "schema" and
 * "exit_code". `signal` is set to the signal that stopped it, or to 0. */
json_t *health_examine(const HealthRequest *request, int *signal, GError **error);

/* Counts the devices in this state: "healthy", "quarantined" or "unchecked". */
int health_count(const json_t *report, const char *state);

void health_print(const json_t *report, Terminal *terminal);

/* Returns the report in the text format of node_exporter's textfile collector. */
GString *health_prometheus(const json_t *report);

/* Formats a rate with an SI prefix, as in "812.4 TFLOP/s". */
char *health_format_rate(double rate, const char *unit);
