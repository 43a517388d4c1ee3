/* The `markers` of cordon.yaml, which say what the pytest tests that have a marker need. */
#pragma once

#include "orchestrator/project/document.h"
#include "orchestrator/project/task.h"

/* Returns a table of them by name. `map` may be NULL. */
GHashTable *markers_read(Document *document, const Node *map);

/* Gives the task the most that any of its tags asks for. */
void markers_apply(GHashTable *markers, Task *task);
