/* Locks the directories in which commands build against a dependency, because another run might
 * build a different commit there. A run takes all its locks or none, so that two runs cannot wait
 * for each other. */
#pragma once

#include "orchestrator/project/task.h"

typedef struct Workplaces Workplaces;

Workplaces *workplaces_new(const GPtrArray *tasks);
void workplaces_free(Workplaces *workplaces);

/* Tries to take the locks, and returns whether the run has them. If not, the loop is woken once it
 * has. */
bool workplaces_claim(Workplaces *workplaces);
