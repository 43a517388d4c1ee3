/* An excerpt is the part of a journal that concerns one task, as a JSON array of events. The task
 * has the number 0 in it, and its attempts count from 0. `cordon serve` keeps one with each result,
 * and `cordon eval --remote` copies them into a journal of its own, from which it reports as usual.
 */
#pragma once

#include "orchestrator/journal/journal.h"

typedef struct Excerpts Excerpts;

Excerpts *excerpts_new(const Record *record);
void excerpts_free(Excerpts *excerpts);

/* Collects an event that has been applied to the record. */
void excerpts_add(Excerpts *excerpts, const json_t *event);

/* Returns the task's excerpt, and collects no more of its events. */
json_t *excerpts_take(Excerpts *excerpts, int task);

/* Writes an excerpt's events as those of `task`, with the last of them at `end_ms`. An attempt's
 * log is dropped unless it is a key of `logs`. Returns false, and writes nothing, if the excerpt is
 * malformed or gives the task no verdict. */
bool excerpt_copy(const json_t *excerpt, const json_t *logs, Journal *journal, int task,
                  int64_t end_ms);
