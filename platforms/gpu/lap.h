/* Times a Work by device events. Both calls do nothing for a NULL lap, and return an error code. */
#pragma once

#include "platforms/platform.h"

int lap_start(const Lap *lap);

/* Waits for the work. */
int lap_stop(Lap *lap);
