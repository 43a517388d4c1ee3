/* A fast digest of large buffers, by which the caches and `--changed` detect edits and damage. It
 * is not cryptographic, and so is no defence against forgery. */
#pragma once

#include <stddef.h>

enum { DIGEST_LENGTH = 32 };

/* Returns the digest in hexadecimal. It does not depend on the number of threads. */
char *digest_bytes(const void *bytes, size_t size, int threads);

/* The same for a regular file's content. Returns NULL if it cannot be read. */
char *digest_file(const char *path);
