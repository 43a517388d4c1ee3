/* The `tensors` of a manifest, and a `golden` that is a map of their files. */
#pragma once

#include "golden/case.h"
#include "orchestrator/project/document.h"

/* Adds them to a case that has its parameters. */
void tensors_read(Document *document, Case *c);
