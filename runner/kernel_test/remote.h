/* A device that another process has open, for kernels whose host code is not to be trusted. That
 * process (serve.c) is given inputs and asked for outputs. It has no seed, no wanted output and no
 * line to cordon, so nothing that it says can make a pass. */
#pragma once

#include "runner/format/job.h"

typedef struct Remote Remote;

enum { REMOTE_WINDOW_BYTES = 8 << 20 }; /* tensors pass through shared memory of this size */

/* Returns once the device is open. `wrapper` is a command to run the process under, or NULL. */
Remote *remote_start(const char *platform_name, char *const *wrapper, Result *result);

/* From now on no lap counts as much shorter than it looks from here. Call it before any run. */
bool remote_watch_clock(Remote *remote, Result *result);

/* Good until it is called for another. */
const DeviceOps *remote_device(Remote *remote);

/* The wait status of a process that ended without being asked to, or 0. */
int remote_death(const Remote *remote);

/* Lets the process finish, and returns its wait status. */
int remote_dismiss(Remote *remote);

/* Kills it, unless it has ended. */
void remote_end(Remote *remote);
void remote_free(Remote *remote);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Remote, remote_free)
