/* The virtual memory API of the stand-in libcuda, on the host's own pages. It tells the tests of
 * each `mapping` in MiB. The key `no_mappings` makes it refuse them. */
#pragma once

#include <stdbool.h>

/* Whether the address is reserved but not accessible. */
bool standin_is_unmapped(const void *address);
