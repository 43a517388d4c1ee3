/* The `defaults` of cordon.yaml: keys that every task has unless its own manifest sets them. They
 * are added to a manifest before it is read, and keep their own file and line for messages. */
#pragma once

#include "orchestrator/project/document.h"

/* Adds those of the defaults whose keys are in the list; with a NULL list, all of them. */
void defaults_apply(Document *manifest, const Node *defaults, const char *const *keys);
