/* One attempt at a task on devices that are leased: a runner for kernels, or the task's command. */
#pragma once

#include "orchestrator/build/prepare.h"
#include "orchestrator/device/station.h"
#include "orchestrator/journal/journal.h"

typedef struct {
    const Entry *entry;
    const Preparation *preparation;
    Station *const *stations; /* as many as the task's `devices` */
    Drill drill;
    int64_t timeout_ms;
    uint64_t seed;
    int threads;
    const char *log; /* or NULL */
} AttemptRequest;

typedef struct {
    AttemptEnd end;
    bool never_began; /* its device would not open */
    bool stuck;       /* a process outlived SIGKILL */
} AttemptReport;

typedef void (*AttemptDone)(const AttemptReport *report, void *data);
void attempt_start(const AttemptRequest *request, AttemptDone done, void *data);
