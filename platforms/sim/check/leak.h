/* Device memory that a `call` leaks. A function may keep a workspace or a cache for its next call,
 * so memory that is left over is a leak only if more is left after each further call. Those calls
 * are made in a trial, and only if the first one has left something. */
#pragma once

#include "platforms/sim/run/work.h"

/* The device and managed memory that a program's host code holds. */
size_t leak_held_bytes(const Program *program);

/* `call` makes the call again, and returns whether it went well. The first has taken `seconds`.
 * Returns false, with the result set, for a leak. */
bool leak_check(Run *run, bool (*call)(Run *, const KernelLaunch *), const KernelLaunch *launch,
                double seconds);
