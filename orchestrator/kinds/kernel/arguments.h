/* The `args` of a launch or a call. Only their form is checked here, since the kernel's parameter
 * types are not known until it has been compiled. */
#pragma once

#include "orchestrator/project/document.h"
#include "runner/format/argument.h"

/* Appends an Argument for each entry of the list, which may be NULL. */
void arguments_read(Document *document, const Node *list, const Case *c, GArray *arguments);
