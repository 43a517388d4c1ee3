/* Times a Work by device events. Both calls return an error code. */
#pragma once

#include "platforms/platform.h"

/* Does nothing for NULL. */
int lap_start(const Lap *lap);

/* Waits for the work. */
int lap_stop(Lap *lap);
