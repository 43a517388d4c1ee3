/* Times a Work with device events, for work.c. Both calls return the vendor's error code. */
#pragma once

#include "platforms/platform.h"

/* Clears the device's caches and starts the clock. It does nothing if `sample` is NULL. */
int timing_sample_start(const TimingSample *sample);

/* Waits for the work, and fills in the times. */
int timing_sample_stop(TimingSample *sample);
