/* Allocates and maps memory for large tensors, using huge pages. With small pages, page faults,
 * mapping and freeing take longer than all the arithmetic. If Linux has no huge pages to give,
 * these functions still work, and the tensors are only slower to use. */
#pragma once

#include <stddef.h>
#include <sys/mman.h>

/* Like g_malloc0 and g_malloc, except that the result is never NULL, even for 0 bytes. */
void *pages_new(size_t bytes);
void *pages_new_unset(size_t bytes);

/* Like mmap, but picks an address that is aligned so that the file's huge pages can be mapped. */
void *pages_map(size_t bytes, int protection, int flags, int fd, off_t offset);

/* Allocates all the pages of an in-memory file now. `mapping` is shared, writable and covers it. */
void pages_reserve(void *mapping, size_t bytes, int threads);
