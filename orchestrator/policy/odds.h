/* Weighs two explanations of the failures on a device that passes its probe: the device spoils
 * attempts, or the tasks fail by themselves. */
#pragma once

#include <stddef.h>

/* One task's attempts on devices of the suspect's model. */
typedef struct {
    int failed_here, passed_here;
    int failed_elsewhere, passed_elsewhere;
} Sample;

/* How many times likelier the samples are if the device is at fault. For a healthy device this
 * Bayes factor reaches K with a chance of at most 1 in K, however long one keeps looking. The
 * samples are sorted in place. */
double odds_against_device(Sample *samples, size_t count);
