/* A quick digest, which shows edits and damage. It is no defence against forgery. */
#pragma once

#include <stddef.h>

enum { DIGEST_LENGTH = 32 };

/* In hexadecimal, and the same for any number of threads. */
char *digest_bytes(const void *bytes, size_t size, int threads);
