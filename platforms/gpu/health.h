/* Helpers with which the NVML and ROCm SMI monitors fill in a Health, so that both report a finding
 * in the same words. */
#pragma once

#include "platforms/platform.h"

/* Adds a finding, or a note if the evidence is EVIDENCE_NONE. Takes ownership of the phrase. */
void health_add(Health *health, Evidence evidence, char *phrase);

/* Reports a rise in a count of uncorrectable errors, and remembers the new count. */
void health_compare_ecc(Health *health, uint64_t *known, uint64_t count);

/* `bytes` is UINT64_MAX when it is not known. */
void health_add_holder(Health *health, unsigned pid, uint64_t bytes);

/* Appends a GpuProcess with no devices yet, and returns it. */
GpuProcess *health_add_process(GArray *processes, unsigned pid, const char *gpu);
