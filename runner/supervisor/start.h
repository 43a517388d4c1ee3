/* Starts the supervisor's child. GLib's g_spawn would have to fork, and copying the supervisor's
 * memory map is a large part of what a short command costs; posix_spawn cannot tie the child's life
 * to the supervisor's. So this uses vfork. */
#pragma once

#include "base/files.h"
#include "runner/format/spawn.h"

#include <sys/types.h>

/* The child prints to `output`, and has `channel` as CHANNEL_FD; each may be -1. Its program is
 * looked for on the PATH of `environment`. Returns its id, or 0 with the ending's `error` set. */
pid_t start_process(const Spawn *spawn, GStrv environment, Fd output, Fd channel, Ending *ending);
