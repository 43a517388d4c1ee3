/* Evidence that a program failed because the host ran out of something, not through a fault of its
 * own. Whatever judges a compile, a build or a command uses it to tell the two apart. */
#pragma once

/* Patterns for what programs print then. */
#define HOST_DISK_IS_FULL "No space left on device|Disk quota exceeded"
#define HOST_MEMORY_IS_FULL                                                                        \
    "Killed signal terminated program|died due to signal 9|unable to execute command: Killed|"     \
    "virtual memory exhausted"
#define HOST_IS_EXHAUSTED                                                                          \
    HOST_DISK_IS_FULL                                                                              \
    "|" HOST_MEMORY_IS_FULL "|Cannot allocate memory|"                                             \
    "Too many open files in system|fork: (retry: )?Resource temporarily unavailable"

/* Whichever of `directory` and TMPDIR lies on a disk with next to no room left, or NULL. */
const char *host_find_full_disk(const char *directory);
