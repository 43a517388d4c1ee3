/* The directories in which commands build against a dependency. Another run might build a different
 * commit in one, so a run locks them: all or none, so that two cannot wait for each other. */
#pragma once

#include "orchestrator/project/task.h"

typedef struct Workplaces Workplaces;

Workplaces *workplaces_new(const GPtrArray *tasks);
void workplaces_free(Workplaces *workplaces);

/* Whether they are this run's. If not, the loop is woken when they have become so. */
bool workplaces_claim(Workplaces *workplaces);
