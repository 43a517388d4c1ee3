/* Writes and checks poison and guard zones through the driver. The work is queued on the tensor's
 * own stream, and the host waits only where it says so. The caller serialises all calls.
 *
 * Once a call to the driver has failed, these do nothing, and guards_report says why. */
#pragma once

#include "base/outcome.h"
#include "platforms/cuda/poison/kernels.h"

/* PyTorch's device index is a signed byte. */
enum { GUARDS_MAX_DEVICES = 128 };

/* Describes a new tensor, all but its `base`. This call alone needs no lock. */
Guarded guards_plan(size_t bytes, GQuark origin);

void guards_fill(const Guarded *tensor, int device, void *stream);
void guards_check(const Guarded *tensor, int device, void *stream);

/* Makes the stream's later work wait for the device's latest fill. */
void guards_order(int device, void *stream);

/* Whether the stream is being captured into a graph. */
bool guards_is_capturing(void *stream);

/* Waits for all work on the devices that have had a fill. */
void guards_synchronize(void);

/* Waits for the checks on the default stream. Sets the result only if any check so far has found
 * damage, or a call has failed. */
void guards_report(Result *result);
