/* What the user asked of a run. */
#pragma once

#include "orchestrator/process/limits.h"
#include "orchestrator/project/eval_settings.h"
#include "orchestrator/project/selection.h"
#include "runner/format/sandbox.h"

enum { SETTINGS_DEFAULT_TIMEOUT_MS = 600 * 1000 };

typedef struct {
    Selection selection;
    GStrv paths;
    char *devices;                                     /* as for --device, or NULL for all */
    GStrv archs;                                       /* for `build` */
    int64_t timeout_ms, deadline_ms, probe_timeout_ms; /* the last two may be 0 */
    bool has_timeout;                                  /* --timeout was given */
    int retries;                                       /* or -1 if it was not given */
    int jobs;
    uint64_t seed;
    bool has_seed; /* it was given */
    char *baseline_directory;
    bool allows_killers; /* run the tasks that killed devices in an earlier run */
    bool is_strict, each_device, sim_checks;
    bool reuses_runners; /* --isolation worker */
    bool only_failed, only_changed, is_watching;
    int repeat;             /* passes that a task needs */
    const char *suite_kind; /* the option that names a suite, such as "ctest"; or NULL */
    GStrv suite_paths;      /* its values; `paths` then holds the suite's own arguments */
    char *suite_directory;  /* absolute, for a suite that is a project of its own; or NULL */
    int per_device;         /* or 0 if it was not given */
    bool single_stream;
    bool poisons;    /* --poison */
    int fault_lines; /* how many faults may be rerun under compute-sanitizer */
    bool ignores_history;
    bool only_once; /* the task cannot be repeated, whoever is to blame for its failure */
    GStrv pins;     /* [NAME=]REV, or NULL */
    bool bisects, pin_first;
    const char *clone_protocol; /* or NULL */
    int64_t fetch_timeout_ms;
    char *cache_directory, *state_directory;
    bool state_is_named;
    GStrv outputs;  /* those two, --out and the reports: what no task is taken to read */
    GArray *drills; /* DrillPlan */
    Limits limits;
    const Sandbox
        *sandbox; /* for the candidates of `cordon eval`; NULL otherwise, or with --trusted */
} Settings;

/* How long an attempt at the task may take. */
static inline int64_t settings_timeout_ms(const Settings *settings, const Task *task)
{
    return task->timeout_ms ? task->timeout_ms : settings->timeout_ms;
}

/* The retries that the user has asked for the task, or -1 if nobody has said. */
static inline int settings_retries(const Settings *settings, const Task *task)
{
    return task->retries >= 0 ? task->retries : settings->retries;
}

/* How long a probe or a health query may take on the platform. */
static inline int64_t settings_probe_timeout_ms(const Settings *settings,
                                                const PlatformInfo *platform)
{
    enum { SIMULATOR_MS = 5000, HARDWARE_MS = 30000 };
    return settings->probe_timeout_ms ? settings->probe_timeout_ms
           : platform->is_simulated   ? SIMULATOR_MS
                                      : HARDWARE_MS;
}
