/* One attempt at a task on devices that are leased: a runner for kernels, or the task's command. */
#pragma once

#include "orchestrator/build/prepare.h"
#include "orchestrator/device/handle.h"
#include "orchestrator/journal/journal.h"

typedef struct {
    const SelectedTask *selected;
    const Preparation *preparation;
    DeviceHandle *const *handles; /* as many as the task's `devices` */
    const Drill *drills;          /* one for each device handle */
    bool may_reuse;               /* a runner that has passed other jobs */
    int64_t timeout_ms;
    bool single_stream; /* of a command */
    uint64_t seed;
    int threads;
    const char *log; /* or NULL */
} AttemptRequest;

typedef struct {
    AttemptEnd end;
    bool never_began;     /* its device would not open */
    bool in_reference;    /* a task_error that the device could have caused */
    bool in_used_process; /* which had run other tasks */
    bool doubts_device;   /* an environment_error that it could have caused */
    bool was_repeated;    /* a reused process gave a wrong answer, and it came again */
    int culprit;          /* the position of the one device that can have caused a failure, or -1 */
    bool stuck;           /* a process outlived SIGKILL */
} AttemptReport;

typedef void (*AttemptDone)(const AttemptReport *report, void *data);
void attempt_start(const AttemptRequest *request, AttemptDone done, void *data);

bool attempt_takes_early_runner(const SelectedTask *selected);

/* The two kinds, for attempt.c. They leave the report's time to it. */
void attempt_start_command(const AttemptRequest *request, AttemptDone done, void *data);
void attempt_start_runners(const AttemptRequest *request, AttemptDone done, void *data);
