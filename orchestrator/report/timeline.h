/* A run laid out in time, for the trace and the page; for this directory alone. */
#pragma once

#include "orchestrator/journal/record.h"

typedef enum { BAR_ATTEMPT, BAR_BUILD, BAR_PROBE, BAR_RETIRED } BarKind;

typedef struct {
    BarKind kind;
    int64_t start_us, length_us;
    guint row;                    /* of its track; the bars of one row never overlap */
    int task;                     /* or -1 */
    const AttemptRecord *attempt; /* or NULL */
    const char *outcome;          /* or "quarantined", or "unusable" */
    const char *message;          /* or NULL */
} Bar;

/* A device, or the builds. */
typedef struct {
    char *name;
    GArray *bars; /* in order of start */
    guint rows;
} Track;

/* Returns Tracks, which borrow from the record. */
GPtrArray *timeline_new(const Record *record);

const char *timeline_kind_name(BarKind kind);
int64_t timeline_microseconds(double seconds);
