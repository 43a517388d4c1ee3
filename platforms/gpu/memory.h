/* Places a case's buffers in a GPU's memory. A buffer that asks for a fence gets a mapping of its
 * own, with unmapped addresses on both sides. All the others share one allocation, the arena. Small
 * mappings and a small arena are kept for the next case or task, because allocating and freeing
 * cost more than a small test does. One set of buffers exists at a time. */
#pragma once

#include "platforms/platform.h"

bool gpu_allocate(Buffer *buffers, size_t count, Result *result);
void gpu_release(const Buffer *buffers, size_t count);
