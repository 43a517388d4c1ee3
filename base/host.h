/* Evidence that a program failed because the host ran out of disk, memory or processes, and not
 * through a fault of its own. The code that classifies a failed compile, build or command uses it
 * to tell the two apart. */
#pragma once

/* Regular expressions for what programs print in those cases. */
#define HOST_DISK_IS_FULL "No space left on device|Disk quota exceeded"
#define HOST_MEMORY_IS_FULL                                                                        \
    "Killed signal terminated program|died due to signal 9|unable to execute command: Killed|"     \
    "virtual memory exhausted"
#define HOST_IS_EXHAUSTED                                                                          \
    HOST_DISK_IS_FULL                                                                              \
    "|" HOST_MEMORY_IS_FULL "|Cannot allocate memory|"                                             \
    "Too many open files in system|fork: (retry: )?Resource temporarily unavailable"

/* Returns `directory` or TMPDIR if its disk has next to no room left, and otherwise NULL. */
const char *host_find_full_disk(const char *directory);
