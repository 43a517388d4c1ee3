/* Waits for the kernels that a GoogleTest test has launched, so that an illegal access is blamed on
 * that test and not on a later one. It never opens a driver that the program has not opened. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns false, and describes the error in `text`, if the device can no longer be used. */
bool device_synchronize(char *text, size_t size);
