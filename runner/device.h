/* The jobs of a runner that has a device open. */
#pragma once

#include "platforms/platform.h"
#include "runner/format/job.h"

bool probe_device(const DeviceOps *device, const Job *job, Result *result);

/* Acts out the job's drill before any work. False when that ends the job. */
bool drill_begin(const Job *job, Result *result);

/* Spoils an output that has just been read from the device, if the drill is of that kind. */
void drill_spoil(const Job *job, void *output, size_t element_bytes, size_t count);

/* What a time becomes, likewise. */
double drill_stretch(const Job *job, double time);
