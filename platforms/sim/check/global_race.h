/* Races in global memory: between the threads of a launch, between operations on different streams,
 * and between those and the host. Kernels reach it as a checker, and the runtime API through these
 * functions, which do nothing when checks are off. */
#pragma once

#include "platforms/sim/run/streams.h"

/* Begins an operation on its stream. Every access until the next call is that operation's. */
void global_race_begin(Run *run, Operation operation);

/* An operation that is no kernel is about to read or write some bytes, which are in bounds if they
 * are in a region at all. A race stops the work, unless the write changes nothing. */
void global_race_range(Run *run, uint64_t address, size_t bytes, bool is_write,
                       bool changes_nothing);

/* Host code is about to do the same. A volatile or atomic access is taken for a wait on the device.
 */
void global_race_host(Run *run, uint64_t address, size_t bytes, bool is_write, bool is_strong);

/* Drops what has been remembered, when the work ends. */
void global_race_end(Run *run);
