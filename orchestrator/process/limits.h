/* How much of the host this process may use. */
#pragma once

#include <stdint.h>

typedef struct {
    int cpus;
    int64_t memory_bytes;
} Limits;

/* The least of the machine, the CPU affinity and every ancestor cgroup, v1 or v2. */
Limits limits_of_host(void);

/* Lowers `limits` by the cgroups that `membership` names, as /proc/self/cgroup would. */
void limits_apply_cgroups(Limits *limits, const char *mount, const char *membership);

/* CPU jobs that fit: one for each CPU, if each can have the memory that a compiler may need. */
int limits_jobs(Limits limits);
