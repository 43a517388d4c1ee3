/* What cordon and the library that it preloads into GoogleTest programs (runner/gtest/hook.c) must
 * agree on. */
#pragma once

/* The process id of cordon, which holds the other end of the descriptor HOOK_CHANNEL. */
#define HOOK_VARIABLE "CORDON_GTEST"

/* What LD_PRELOAD would be without the library. It is unset if that would be. */
#define HOOK_PRELOAD_VARIABLE "CORDON_GTEST_PRELOAD"

enum { HOOK_CHANNEL = 3 };
