/* Reads and checks the paths in a manifest. A path below the project root is kept relative to it.
 */
#pragma once

#include "orchestrator/project/document.h"

/* What a task's manifest may be called; it ends with NULL. */
extern const char *const MANIFEST_NAMES[];

char *paths_from_root(const char *root, const char *absolute);

/* `text` is from `directory`, or in `defaults` from the root, and must name something of this kind.
 */
char *paths_read_one(Document *document, const char *root, const char *directory, const Node *node,
                     const char *text, GFileTest kind);
GStrv paths_read(Document *document, const char *root, const char *directory, const Node *list,
                 GFileTest kind);
