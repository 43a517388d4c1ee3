/* Placement chooses the devices for an attempt. */
#pragma once

#include "orchestrator/policy/state.h"

/* Whether enough devices are left for the task, counting those that are still in doubt. */
bool placement_is_possible(const Policy *policy, const PolicyTask *task);

/* Fills `chosen` with the best devices for the task, free or not. False when there are too few. */
bool placement_choose(const Policy *policy, int index, int64_t now_ms, int *chosen);

/* Chooses for a cross-check: `device`, then the devices of its model that passed last, but not
 * `suspect`. A failure then points at `device`. `chosen` may be NULL. False when there are too few.
 */
bool placement_choose_around(const Policy *policy, const PolicyTask *task, int device, int suspect,
                             int *chosen);

bool placement_is_free(const PolicyDevice *device, int64_t now_ms);

/* Whether the task's next attempt may share a device, and whether this one has room for it. */
bool placement_shares(const Policy *policy, const PolicyTask *task);
bool placement_has_room(const Policy *policy, const PolicyDevice *device, int64_t now_ms);
