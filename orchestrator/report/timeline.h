/* Lays a run out as tracks of bars, for the timelines of trace.c and html.c. */
#pragma once

#include "orchestrator/journal/record.h"

typedef enum { BAR_ATTEMPT, BAR_BUILD, BAR_PROBE, BAR_RETIRED } BarKind;

/* One interval on a track: an attempt, a build, a probe, or a device's time out of use. */
typedef struct {
    BarKind kind;
    int64_t start_us, length_us;
    guint row;                    /* within its track; the bars of one row never overlap */
    int task;                     /* or -1 */
    const AttemptRecord *attempt; /* or NULL */
    const char *outcome;          /* or "quarantined", or "unusable" */
    const char *message;          /* or NULL */
} Bar;

/* The bars of one device, or those of all the builds. */
typedef struct {
    char *name;
    GArray *bars; /* in order of start */
    guint rows;
} Track;

/* Returns Tracks, which borrow from the record. */
GPtrArray *timeline_new(const Record *record);

const char *timeline_kind_name(BarKind kind);
int64_t timeline_microseconds(double seconds);
