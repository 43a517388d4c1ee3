/* Times a Work with device events, for work.c. Both calls return the vendor's error code. */
#pragma once

#include "platforms/platform.h"

/* Clears the device's caches and starts the clock. It does nothing if `lap` is NULL. */
int lap_start(const Lap *lap);

/* Waits for the work, and fills in the times. */
int lap_stop(Lap *lap);
