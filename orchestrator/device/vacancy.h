/* Clears devices for work that must have them to itself, such as a run that is meant to fault. */
#pragma once

#include "orchestrator/device/handle.h"

/* `is_vacant` is false if some process has not ended within a few seconds. */
typedef void (*VacancyDone)(bool is_vacant, void *data);

/* Dismisses the idle runners and workers of the devices, and calls back once each has no more than
 * the caller's `own`. The caller's attempt must be the only one on them. Returns the id of a
 * GSource, whose removal ends the wait. */
guint vacancy_await(DeviceHandle *const *handles, int count, guint own, VacancyDone done,
                    void *data);
