/* Reserves a port or a task for a supervisor's child, against every other supervisor on the host,
 * of this run or of another. Each reservation is a descriptor: it lasts until that is closed, and
 * leaves no file. */
#pragma once

#include "base/files.h"

/* Reserves a TCP port that nothing is bound to. Returns it, or 0 if there is none. */
int reserve_port(Fd *reservation);

/* Tries to reserve the task of this name in this directory. Returns false if another supervisor has
 * it. On a file system with no locks it returns true. */
bool reserve_task(const char *directory, const char *name, Fd *reservation);
