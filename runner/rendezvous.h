/* Implements <cordon/rendezvous.h>, with which the ranks of a task's host code exchange data. */
#pragma once

#include "runner/format/channel.h"

/* Sets the channel through which cordon_all_gather reaches the other ranks. */
void rendezvous_use(Channel *channel);

/* For a checker. If `message` is its device worker's call of cordon_all_gather, passes it on to
 * cordon, sends the answer to `asker` and returns true. */
bool rendezvous_relay(const json_t *message, const Channel *asker);
