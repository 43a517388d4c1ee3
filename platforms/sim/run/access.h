/* Every load and store of an image. It is compiled with -fsanitize=thread, and linked against these
 * hooks in place of that sanitizer's library. */
#pragma once

#include "platforms/sim/run/race.h"

/* Reports whatever is wrong with an access that is about to happen, and remembers it. */
void access_check(const void *address, size_t bytes, bool is_write, AccessKind kind,
                  const void *pc);

/* Reports the access if the address is in device memory and no multiple of `alignment`. */
void access_check_alignment(const void *address, size_t alignment);
