/* An attempt is one run of a prepared task on devices that are leased for it. The run loop starts
 * it here, and the task's kind carries it out. */
#pragma once

#include "orchestrator/device/handle.h"
#include "orchestrator/journal/journal.h"
#include "orchestrator/kinds/prepare.h"
#include "orchestrator/policy/policy.h"

/* It is valid only during the call that starts the attempt. */
typedef struct {
    const SelectedTask *selected;
    const Preparation *preparation;
    const Settings *settings;
    DeviceHandle *const *handles; /* as many as the task's `devices` */
    const Drill *drills;          /* one for each of those */
    bool may_reuse;               /* it may run in a process that has run other tasks */
    const char *log;              /* or NULL */
} AttemptRequest;

/* attempt_start fills in the time, and the outcome among the facts. */
typedef struct {
    AttemptEnd end;     /* for the journal */
    AttemptFacts facts; /* for the policy */
} AttemptReport;

typedef void (*AttemptDone)(AttemptReport *report, void *data);

/* Times the attempt, and keeps its devices leased until it has ended. */
void attempt_start(const AttemptRequest *request, AttemptDone done, void *data);
