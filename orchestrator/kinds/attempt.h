/* An attempt is one run of a prepared task on devices that are leased for it. The run loop starts
 * it here, and the task's kind carries it out. */
#pragma once

#include "orchestrator/device/handle.h"
#include "orchestrator/journal/journal.h"
#include "orchestrator/kinds/prepare.h"
#include "orchestrator/policy/policy.h"

/* For a worker that lives on after an attempt, to report a failure that comes later but belongs to
 * that task, as in the teardown of a shared fixture. An interruption makes the task `not_run`. It
 * is valid until the run ends. */
typedef struct {
    void (*report)(const Result *result, const DeviceHandle *handle, void *data);
    void *data;
} LateFailure;

typedef struct FaultLine FaultLine;

/* It is valid only during the call that starts the attempt. */
typedef struct AttemptRequest {
    const SelectedTask *selected;
    const Preparation *preparation;
    const Settings *settings;
    const Attempt *attempt;       /* the policy's view of it */
    bool is_first;                /* of its task */
    int repeat;                   /* which one of --repeat it belongs to, from 0 */
    DeviceHandle *const *handles; /* as many as the attempt's `width` */
    const Drill *drills;          /* one for each of those */
    bool may_reuse;               /* it may run in a process that has run other tasks */
    const char *log;              /* or NULL */
    LateFailure late;
    /* The task that is `distance` places after this one, up to the attempt's `followers`. */
    const Task *(*follower)(const struct AttemptRequest *request, int distance);
    void *context; /* for `follower` */

    /* For fault_line.h. These last as long as the run. */
    Builder *builder;
    FaultLine *fault_line; /* the task's */
    int *fault_lines_left; /* of --fault-lines */
} AttemptRequest;

/* attempt_start fills in the time, and the outcome among the facts. */
typedef struct {
    AttemptEnd end;     /* for the journal */
    AttemptFacts facts; /* for the policy */
    const char *excuse; /* with `facts.excuses_failures`: what the attempt has shown */
} AttemptReport;

typedef void (*AttemptDone)(AttemptReport *report, void *data);

/* Times the attempt, and keeps its devices leased until it has ended. */
void attempt_start(const AttemptRequest *request, AttemptDone done, void *data);
