/* The steps of a health check that come before and after the measurements: taking leases,
 * consulting the quarantine list, looking for other users of a device, and running the probe. */
#pragma once

#include "orchestrator/health/checked_device.h"

/* Leases the devices, and drops those that are quarantined or in use by somebody else. */
void health_check_admit(HealthCheck *check);

/* Runs the probe and reads the error counters. The first probe runs even where the counters cannot
 * be read. The last one shows whether a device benchmark that failed did so through its device's
 * fault, and collects the errors that the load has brought out. */
void health_check_probe(HealthCheck *check, bool is_last);

/* Drops a device that is on the quarantine list. With `may_retest`, one that this check could bring
 * out of quarantine is put on probation instead. */
void checked_consult_list(CheckedDevice *checked, bool may_retest);

/* Whether it is certain that nobody else is using the device. If not, the device is skipped, with
 * `finding` in the reason. Its device benchmark must be idle. */
bool checked_is_alone(CheckedDevice *checked, const char *finding);
