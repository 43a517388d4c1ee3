/* Acts out each kind of `--sim-fault`, once cordon has chosen a job to suffer it. */
#include "runner/device.h"

#include <unistd.h>

enum { SLOW_DELAY_MS = 500 };

bool drill_begin(const Job *job, Result *result)
{
    switch (job->drill) {
    case DRILL_INIT:
        return result_set(result, OUTCOME_FAULT, "the device will not open (drill)");
    case DRILL_ECC:
        return result_set(result, OUTCOME_DEVICE_ERROR, "uncorrectable ECC error (drill)");
    case DRILL_LOST:
        return result_set(result, OUTCOME_DEVICE_ERROR, "the device is lost (drill)");
    case DRILL_HANG:
        for (;;)
            pause();
    case DRILL_SLOW:
        g_usleep(SLOW_DELAY_MS * 1000UL);
        break;
    case DRILL_NONE:
    case DRILL_CORRUPT:
    case DRILL_SILENT:
        break;
    }
    return true;
}

void drill_spoil(const Job *job, void *output, size_t element_bytes, size_t count)
{
    if (job->drill != DRILL_CORRUPT && job->drill != DRILL_SILENT)
        return;
    /* Flip the top bit of a float's exponent, which no tolerance can hide. */
    enum { STRIDE = 61, BIT = 0x40 };
    for (size_t i = 0; i < count; i += STRIDE)
        ((unsigned char *)output)[(i + 1) * element_bytes - 1] ^= BIT;
}

double drill_stretch(const Job *job, double time)
{
    enum { SLOW_FACTOR = 20 };
    return job->drill == DRILL_SLOW ? time * SLOW_FACTOR : time;
}
