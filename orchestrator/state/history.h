/* The tables of state.db that hold the results of earlier runs, for a project's tasks and the
 * host's devices. orchestrator/history/ uses them to order tasks, and for --failed and --changed;
 * `cordon history` prints them. */
#pragma once

#include "orchestrator/state/database.h"

#include <stdint.h>

enum { HISTORY_RUNS = 50, HISTORY_DAYS = 90, HISTORY_DAY_S = 24 * 60 * 60 };

/* How a task ended in one run. These characters are stored, and `cordon history` prints them. */
typedef enum {
    HISTORY_PASS = '.',
    HISTORY_SKIP = 's',
    HISTORY_FLAKY = 'f',
    HISTORY_PINNED = 'P',
    HISTORY_RACE = 'R', /* it failed, and has also passed with the same inputs */
    HISTORY_FAIL = 'F',
} HistoryMark;

/* The history of one task on one platform and device model. */
typedef struct {
    char *model;                  /* "" when it failed before it took a device */
    int64_t ran_s;                /* Unix time of its last run */
    char marks[HISTORY_RUNS + 1]; /* HistoryMark: its last runs, oldest first */
    int64_t microseconds;         /* its longest attempt in the last run */
    bool is_failing;              /* it did not pass, and has not passed those cases since */
    char *failed_cases;           /* their names, one to a line; or NULL */
    char *trouble;                /* the message of its last run that did not pass, or NULL */
    int64_t troubled_s;
    char *fingerprint; /* a digest of inputs with which it passed, if it has not failed since */
} TaskPast;

/* The counts of one device's attempts on one day, over all projects. */
typedef struct {
    int64_t day_s; /* Unix time at which the day began, in UTC */
    char *uuid, *platform, *model;
    int64_t attempts;
    int64_t failed, excused; /* failures that counted against their tasks, and those that did not */
    char *quarantine;        /* its reason, if a run ended with the device quarantined */
} DeviceDay;

typedef struct History History;

/* `project` is the absolute path of the project's root. */
History *history_open(const char *state_directory, const char *project, GError **error);

/* Closes the database, and rolls back any transaction that has not been committed. */
void history_close(History *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(History, history_close)

/* For the other tables that are kept by project. The statement's first parameter is the project. */
sqlite3_stmt *history_prepare(const History *history, const char *sql);
const Database *history_database(const History *history);

/* The calls that follow belong in a transaction. Keep it short: other runs wait for it. */
bool history_begin_reading(History *history, GError **error);

/* With `is_hurried`, it gives up sooner if another run holds the database. */
bool history_begin_writing(History *history, bool is_hurried, GError **error);

/* Ends the transaction. If it wrote, this first deletes what is too old or exceeds the size
 * limit. */
bool history_commit(History *history, GError **error);

/* Returns the task's TaskPast for each device model, the most recent first. */
GArray *history_recall(History *history, const char *name, const char *platform, GError **error);

/* Finds the TaskPast of a model among those, or returns NULL. */
TaskPast *history_find(const GArray *pasts, const char *model);

/* Whether the task has ever failed to pass, on any model. */
bool history_has_trouble(const GArray *pasts);

/* Writes over the model's TaskPast, or removes it if it has no marks. */
bool history_store(History *history, const char *name, const char *platform, const TaskPast *past,
                   GError **error);

/* Adds these counts to those that are stored for the device and day. */
bool history_add_device(History *history, const DeviceDay *day, GError **error);

/* Every DeviceDay, by UUID and then by day. */
GArray *history_devices(History *history, GError **error);
