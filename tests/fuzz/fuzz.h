/* A fuzz target is one fuzz_*.c. libFuzzer drives it, or replay.c does. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerInitialize(int *argc, char ***argv);

/* The input up to its first NUL. */
char *fuzz_text(const uint8_t *data, size_t size);

/* The working directory, which starts empty and is removed at exit. */
const char *fuzz_scratch(void);

/* Writes a file below it. */
void fuzz_write(const char *path, const void *data, size_t size);
