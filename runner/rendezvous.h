/* The runner's side of <cordon/rendezvous.h>. */
#pragma once

#include "runner/format/channel.h"

/* Gives it its way to the other ranks. */
void rendezvous_use(Channel *channel);

/* If a process of ours has sent this to gather, passes it on and answers. */
bool rendezvous_relay(const json_t *message, const Channel *asker);
