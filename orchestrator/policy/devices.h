/* What follows from the checks of devices: they stay in the run, back off, or leave it.
 *
 * A device that is dead or will not open is only in doubt at first, because a container that loses
 * its GPUs or a driver that hangs looks the same. It is to blame once another device has answered a
 * later check. If none does, the host is to blame. */
#pragma once

#include "orchestrator/policy/state.h"

/* Takes the device out of the run, for an ACTION_QUARANTINE or ACTION_SET_ASIDE. */
void devices_retire(Policy *policy, Action action);

/* Records that the device has gone bad, and which tasks may have done that. It `responds` if it
 * still ran its probe. */
void devices_note_death(Policy *policy, int index, bool responds);

/* Whether the doubt about some device needs a check of another one that has not begun yet. */
bool devices_need_second_opinion(const Policy *policy);

/* Settles the doubts if no other device can be asked. `is_final` gives up waiting for one. */
void devices_settle_doubts(Policy *policy, bool is_final);
