/* A Remote is a checker's connection to a device worker (device_worker.c), and looks to the kernel
 * test like any other DeviceOps. It is used for kernels whose host code cannot be trusted. The
 * worker is given inputs and asked for outputs. It has no seed, no wanted output and no channel to
 * cordon, so nothing that it says can make a pass. */
#pragma once

#include "runner/format/job.h"

typedef struct Remote Remote;

enum { REMOTE_WINDOW_BYTES = 8 << 20 }; /* tensors pass through shared memory of this size */

typedef enum { REMOTE_CANDIDATE, REMOTE_BASELINE, REMOTE_PROFILED } RemoteRole;

/* Starts a device worker, and returns once its device is open. If this process has been given a
 * sandbox, the worker is confined. The workers of a job's ranks that have one role can reach each
 * other. */
Remote *remote_start(const char *platform_name, const Job *job, RemoteRole role, Result *result);

/* From now on, a time that the worker reports is raised if it is much less than the checker's own
 * clock shows, and that clock runs until a sample of the outputs has left the worker. Call it
 * before any kernel has run. */
bool remote_watch_clock(Remote *remote, Result *result);

/* Uploads an input for timed runs. If the clock is watched, a random piece is held back until it
 * has started for the next run, so that host code cannot do the work before that. The piece then
 * also goes to `copy`, another buffer with the same content, unless that is 0. */
bool remote_upload_input(Remote *remote, const Buffer *to, uint64_t copy, const char *from,
                         Result *result);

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
