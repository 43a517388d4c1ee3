/* Moves the tasks, attempts and devices of one run into a merged record. Only merge.c uses this. */
#pragma once

#include "orchestrator/journal/record.h"

/* One of the runs that are being merged. */
typedef struct {
    Record *record;
    char *place;     /* its host, or its directory's name if the host is not known */
    double offset_s; /* when it started, after the start of the earliest run */
} Part;

/* `rows` gives the merged number of each of the part's tasks. This moves data out of the part's
 * record, which may only be freed afterwards. */
void combine(Record *merged, const Part *part, const guint *rows);

void combine_note(Record *merged, const char *format, ...) G_GNUC_PRINTF(2, 3);
