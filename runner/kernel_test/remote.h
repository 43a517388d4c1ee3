/* A Remote is a checker's connection to a device worker (device_worker.c), and looks to the kernel
 * test like any other DeviceOps. It is used for kernels whose host code cannot be trusted. The
 * worker is given inputs and asked for outputs. It has no seed, no wanted output and no channel to
 * cordon, so nothing that it says can make a pass. */
#pragma once

#include "runner/format/job.h"

typedef struct Remote Remote;

enum { REMOTE_WINDOW_BYTES = 8 << 20 }; /* tensors pass through shared memory of this size */

/* Starts a device worker, and returns once its device is open. `wrapper` is a command to run it
 * under, or NULL. */
Remote *remote_start(const char *platform_name, char *const *wrapper, Result *result);

/* From now on, a time that the worker reports is raised if it is much less than the checker's own
 * clock shows. Call it before any kernel has run. */
bool remote_watch_clock(Remote *remote, Result *result);

/* The result is valid until this is called for another Remote. */
const DeviceOps *remote_device(Remote *remote);

/* The wait status of a process that ended without being asked to, or 0. */
int remote_death(const Remote *remote);

/* Lets the process finish, and returns its wait status. */
int remote_dismiss(Remote *remote);

/* Kills it, unless it has ended. */
void remote_end(Remote *remote);
void remote_free(Remote *remote);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Remote, remote_free)
