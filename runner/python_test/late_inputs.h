/* A candidate that patches its process could start its work as new inputs arrive, before the clock
 * does. So on a leaderboard it gets those with a few pieces missing, and the pieces come with the
 * request that is timed. */
#pragma once

#include "runner/python_test/bundle.h"

/* Returns a copy of a rank's inputs that lacks a random piece of each of its largest tensors, and
 * adds those to `pieces` as {"name", "offset", "content" in base64}. Returns NULL, with the result
 * set, if the host cannot hold the copy. */
Bundle *late_inputs_withhold(const Bundle *inputs, int threads, json_t *pieces, Result *result);
