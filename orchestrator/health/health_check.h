/* The health check of one platform's devices, and the settings that ask for it. Every other file in
 * this directory that takes a step of the check builds on this one.
 *
 * The steps are written as sequential code: each sends a request to several devices, and then runs
 * the event loop until all of them have answered. */
#pragma once

#include "orchestrator/device/inventory.h"
#include "orchestrator/device/quarantine.h"
#include "orchestrator/health/shapes.h"
#include "orchestrator/project/settings.h"
#include "orchestrator/state/database.h"

typedef enum { LEVEL_QUICK, LEVEL_FULL, LEVEL_SOAK } Level;

/* The values of --level, in the order of Level and ending with NULL. */
extern const char *const LEVEL_NAMES[];

/* The options that only `cordon health` has. */
typedef struct {
    int level;           /* a Level */
    unsigned precisions; /* a bit for each Precision in --dtype; 0 for the level's default */
    ShapeChoice shapes;
    int64_t duration_ms;
    bool forgets_rates;
} HealthSettings;

/* Everything that the command line passes to health_examine. */
typedef struct {
    const Settings *settings;
    const HealthSettings *health;
    const char *log_directory;
    int64_t timeout_ms; /* for one request to a device; 0 for the default */
    void (*say)(const char *format, ...) G_GNUC_PRINTF(1, 2); /* prints progress */
} HealthRequest;

/* What the steps of one platform's check share. health.c makes one for each platform. */
typedef struct {
    const HealthRequest *request;
    Loop *loop;
    const PlatformInfo *platform;
    Inventory *inventory;
    QuarantineList *quarantine; /* NULL when the devices are private to this command */
    Database history;           /* holds earlier rates; open when `quarantine` is */
    GPtrArray *devices;         /* CheckedDevice, in the inventory's order */
    int awaited;                /* the number of answers that are still due */
    int loaded;                 /* the number of devices that are running a continuous matmul */
    int64_t started_ms;
    json_t *report; /* borrowed; all platforms add to the same one */
} HealthCheck;

/* In a printf-like function, declares `text` and sets it to the formatted arguments. */
#define FORMATTED(text, format)                                                                    \
    va_list args;                                                                                  \
    va_start(args, format);                                                                        \
    g_autofree char *text = g_strdup_vprintf(format, args);                                        \
    va_end(args)

/* Reports a fault of the host, which keeps the command from succeeding. Frees the error, and does
 * nothing if it is NULL. */
void health_check_add_problem(HealthCheck *check, GError *error);
void health_check_note(HealthCheck *check, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends the text to a JSON array, unless it is there already. */
void health_add_once(json_t *list, const char *text);

/* Whether the check measures matmuls in this precision. */
bool health_check_tests(const HealthCheck *check, Precision precision);

/* Returns what follows `--level` in the command that would find a fault in this precision again. */
char *health_check_level_for(const HealthCheck *check, Precision precision);

/* These run the event loop: until no answer is due, for a given time, and until few enough answers
 * are due to start another process. All return early if the command is stopped. */
void health_check_wait(HealthCheck *check);
void health_check_pause(HealthCheck *check, int64_t ms);
void health_check_wait_for_room(HealthCheck *check);
