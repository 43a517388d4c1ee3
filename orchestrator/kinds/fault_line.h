/* Gets the line of a fault that a GPU has reported without one. Before the attempt gives its
 * devices back, the test or case runs once more under compute-sanitizer's memcheck. That run can
 * add a line and the tool's report to the fault, and has no other effect on any result. It has the
 * devices to itself, so an attempt that may share them leaves it to its retry. */
#pragma once

#include "orchestrator/kinds/attempt.h"

/* What has been found for one task. Its other attempts take it over if they fault alike. */
struct FaultLine {
    char *fault;    /* the message for which the tool was run; NULL until then */
    Result finding; /* the tool's; its outcome is NONE if it had none */
};

void fault_line_clear(FaultLine *line);

/* Calls the `start` of the task's kind, and gets the line if that ends in such a fault. */
void fault_line_start(const AttemptRequest *request, AttemptDone done, void *data);
