/* Memory for large tensors. With small pages, faults, mapping and freeing take longer than all the
 * arithmetic, so these ask for huge ones. A kernel that has none to give only makes them slower. */
#pragma once

#include <stddef.h>
#include <sys/mman.h>

/* As g_malloc0 and g_malloc, but never NULL. */
void *pages_new(size_t bytes);
void *pages_new_unset(size_t bytes);

/* As mmap, at an address that lets the file's huge pages be mapped whole. */
void *pages_map(size_t bytes, int protection, int flags, int fd, off_t offset);

/* Gives a shared, writable mapping of a whole file in memory all of its pages. */
void pages_reserve(void *mapping, size_t bytes, int threads);
