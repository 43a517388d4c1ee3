/* A GPU driver takes a tenth of a second to open, or seconds without persistence mode. A head start
 * lets that pass while the tasks are being found. */
#pragma once

#include "orchestrator/device/monitor.h"
#include "orchestrator/project/settings.h"

/* All zeros is none. */
typedef struct {
    Loop *loop; /* suspended; NULL once it is taken */
    int64_t began_ms;
    DeviceMonitor
        *monitors[PLATFORM_COUNT]; /* NULL for those not asked for, and once they are taken */
} HeadStart;

void head_start_begin(HeadStart *start, const Settings *settings);

/* Ends the device monitors that nobody took. The loop, if it was taken, must have been freed. */
void head_start_clear(HeadStart *start);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HeadStart, head_start_clear)
