/* One case's launches, or its host function, from loading the image to unloading it. */
#pragma once

#include "platforms/platform.h"

bool work_run(const Work *work, Result *result);
