/* What a runner with an open device can do besides a kernel test: the probe, and the drills with
 * which `--sim-fault` imitates bad hardware. */
#pragma once

#include "platforms/platform.h"
#include "runner/format/job.h"

bool probe_device(const DeviceOps *device, const Job *job, Result *result);

/* Acts out the part of the job's drill that comes before any work. Returns false if that ends the
 * job. */
bool drill_begin(const Job *job, Result *result);

/* Corrupts an output that has just been read from the device, if the job's drill calls for that. */
void drill_spoil(const Job *job, void *output, size_t element_bytes, size_t count);

/* Returns a measured time, lengthened if the job's drill is a slow device. */
double drill_stretch(const Job *job, double time);
