/* Moves what one run knows into the record of several; for merge.c alone. */
#pragma once

#include "orchestrator/journal/record.h"

typedef struct {
    Record *record;
    char *place;     /* its host or, if that is not known, its directory's name */
    double offset_s; /* from the start of the first run */
} Part;

/* `rows` gives the merged number of each of the part's tasks. The part's record is left fit only
 * to be freed. */
void combine(Record *merged, const Part *part, const guint *rows);

void combine_note(Record *merged, const char *format, ...) G_GNUC_PRINTF(2, 3);
