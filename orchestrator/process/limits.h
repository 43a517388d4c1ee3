/* Finds how many CPUs and how much memory this process may use. The default for `--jobs` and the
 * limits on tensors follow from them. */
#pragma once

#include <stdint.h>

typedef struct {
    int cpus;
    int64_t memory_bytes;
} Limits;

/* Returns the lowest limits that the machine, the CPU affinity and every ancestor cgroup (v1 or v2)
 * set. */
Limits limits_of_host(void);

/* Lowers `limits` to those of the cgroups in `membership`, which is the text of
 * /proc/self/cgroup. */
void limits_apply_cgroups(Limits *limits, const char *mount, const char *membership);

/* How many CPU jobs to run at once: one for each CPU, as long as each can have the memory that a
 * compiler may need. */
int limits_jobs(Limits limits);
