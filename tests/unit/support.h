/* What every unit test includes. */
#pragma once

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The seed of a property test: fixed, unless CORDON_TEST_SEED is set. It is printed. */
uint32_t support_seed(void);

void assert_contains(const char *text, const char *part);

/* Writes a file, and the directories above it. */
void support_write(const char *directory, const char *name, const char *text);
