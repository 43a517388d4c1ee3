/* The quarantine list names the devices that must not be used, by UUID, in the state directory's
 * SQLite database. Runs and `cordon health` use it through setup.h, and `cordon quarantine` edits
 * it. */
#pragma once

#include "base/outcome.h"

#include <stdint.h>

typedef struct QuarantineList QuarantineList;

/* One entry of the list. */
typedef struct {
    char *uuid, *platform, *model, *reason;
    int64_t since_s; /* Unix time */
    int64_t until_s; /* when its cool-off ends and a run may probe it; 0 for never */
    int strikes;     /* 1, and one more for each relapse */
    /* For a fault that `cordon health` found under load, which no probe can see: the level that the
     * device must pass again. It may try from `retest_s`, and its `until_s` is 0. For any other
     * device this is NULL, and the two times are equal. */
    char *level;
    int64_t retest_s;
} Quarantine;

QuarantineList *quarantine_open(const char *state_directory, GError **error);
void quarantine_close(QuarantineList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(QuarantineList, quarantine_close)

/* Returns the Quarantines that are in force, for one device or, if `uuid` is NULL, for all. */
GArray *quarantine_find(QuarantineList *list, const char *uuid, GError **error);

/* Quarantines a device. The names, the reason, `since_s` and `level` come from `entry`, and the
 * rest is worked out. Without `has_cool_off` the quarantine lasts until it is cleared. */
bool quarantine_add(QuarantineList *list, const Quarantine *entry, bool has_cool_off,
                    GError **error);

/* Ends the quarantine of a device that has passed its long probe and any level. Its strikes are
 * remembered for 30 days, so that a relapse gets a longer cool-off. */
bool quarantine_lift(QuarantineList *list, const char *uuid, int64_t now_s, GError **error);

/* Removes the device from the list and forgets its strikes. */
bool quarantine_clear(QuarantineList *list, const char *uuid, GError **error);

/* Returns text such as "until 2027-01-02 10:00 UTC" or "until it is cleared". */
char *quarantine_describe_end(const Quarantine *entry);

/* Returns the reason, followed by when the quarantine began and when it ends. */
char *quarantine_describe(const Quarantine *entry);
char *quarantine_format_time(int64_t unix_s);
