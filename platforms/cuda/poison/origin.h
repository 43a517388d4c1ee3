/* Finds the line of Python for which PyTorch is allocating memory. */
#pragma once

#include <glib.h>

/* "FILE:LINE" of the calling thread's latest frame whose file's name does not start with `skipped`,
 * or 0 if there is none. It takes the GIL, so the caller must hold no lock. */
GQuark origin_find(const char *skipped);
