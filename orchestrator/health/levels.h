/* The measurements of the two levels that load the devices, in full.c and soak.c. health.c calls
 * one of them once the device benchmarks have started. */
#pragma once

#include "orchestrator/health/health_check.h"

void health_check_full(HealthCheck *check);
void health_check_soak(HealthCheck *check);
