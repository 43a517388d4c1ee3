/* The quarantine list, kept by UUID in the state directory's SQLite database. */
#pragma once

#include "base/outcome.h"

#include <stdint.h>

typedef struct QuarantineList QuarantineList;

typedef struct {
    char *uuid, *platform, *model, *reason;
    int64_t since_s; /* Unix time */
    int64_t until_s; /* when it may try the long probe; 0 for never */
    int strikes;     /* 1, and one more for each relapse */
    /* No probe can see what `cordon health` found under load. Such a device must pass that level
     * again, which it may try from `retest_s`; its `until_s` is 0. NULL for any other device. */
    char *level;
    int64_t retest_s;
} Quarantine;

QuarantineList *quarantine_open(const char *state_directory, GError **error);
void quarantine_close(QuarantineList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(QuarantineList, quarantine_close)

/* The Quarantines in force, of one device or, for NULL, of all. */
GArray *quarantine_find(QuarantineList *list, const char *uuid, GError **error);

/* Takes the names, the reason, `since_s` and `level` from `entry`, and works out the rest. */
bool quarantine_add(QuarantineList *list, const Quarantine *entry, bool has_cool_off,
                    GError **error);

/* The device has passed its long probe, and any level. Its strikes are remembered for a while. */
bool quarantine_lift(QuarantineList *list, const char *uuid, int64_t now_s, GError **error);

/* Forgets the device. */
bool quarantine_clear(QuarantineList *list, const char *uuid, GError **error);

/* Such as "until 2027-01-02 10:00 UTC" or "until it is cleared". */
char *quarantine_describe_end(const Quarantine *entry);

/* The reason, with its start and its end. */
char *quarantine_describe(const Quarantine *entry);
char *quarantine_format_time(int64_t unix_s);
