/* Adds a finished health check to the JSON report: an entry for each device, and the node's figures
 * for each rate. */
#pragma once

#include "orchestrator/health/health_check.h"

void health_check_summarise(const HealthCheck *check);
