/* What `cordon health` needs of a stand-in. Keys:
 *
 *   speed         percent of the usual rate of matmuls, for the first `slow_matmuls` if that is set
 *   link_speed    the same for transfers
 *   stuck_bit     one bit of large allocations is always set
 *   biased        every product is a quarter too large
 *   wrong_matmul  the number, in its process, of the one matmul that has one bit wrong
 *   xid_matmul    the number of the matmul at which the process crashes with Xid 79
 *   no_fp8        the library has no kernel for it */
#pragma once

#include "tests/standins/standin.h"

enum { STANDIN_UNITS = 4 };

/* Each driver defines this: the group of the device that is open. */
const char *standin_opened(void);

void standin_transfer(void *to, const void *from, size_t bytes);
void standin_sweep(void **arguments);

/* Moves the clock as a device with this key's speed would. */
void standin_spend(const char *speed_key, double ms);
