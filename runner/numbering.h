/* Finds the number that names each device in a command's mask. The device monitor uses it.
 *
 * A UUID is the safer mask, but frameworks read the mask as integers and hand those to the
 * management library. That library counts GPUs in PCI order, so commands are made to count so too.
 * A number is given out only if it is known to name the device. */
#pragma once

#include "base/json.h"
#include "platforms/platform.h"

/* Returns an array with a number for each of `devices`, which are as the device monitor lists them,
 * or -1 where no number names the device. It has to start the driver in other processes if the
 * management library cannot tell, or if `may_have_changed` says that a GPU may have left the
 * host. */
json_t *numbering_find(const char *platform_name, const Monitor *monitor, const json_t *devices,
                       bool may_have_changed);
