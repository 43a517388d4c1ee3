/* What `cordon health` and a device benchmark, the runner that measures a device, say to each
 * other. The device benchmark answers its start and each request with a Result, whose metrics
 * follow the arrows. It ends after any outcome but a pass or a skip. Rates are per second of the
 * device's own clock.
 *
 *   (its start)                     -> memory_bytes, units
 *   memory                          -> bytes: how much of it was tested
 *   copy      bytes, span           -> copy: bytes read and written
 *   transfer  bytes, span           -> upload, download
 *   prepare   a Matmul, is_final,   -> rate, library, algorithm, error: a share of what is allowed.
 *             algorithm                Given no algorithm it tries several, with rests between
 *   burst                           -> rate: of its fastest matmul
 *   window    checks_all            -> rate: of matmuls back to back for BENCHMARK_WINDOW_MS
 *   load                            no answer, but {"loaded": true} after each checked window,
 *                                   until the next request
 *
 * A request has its name under "do", and a "seed" and a "drill". */
#pragma once

#include "base/json.h"
#include "platforms/device_benchmark.h"

enum { BENCHMARK_WINDOW_MS = 200 };

/* In the order of Precision, and ending with NULL. */
extern const char *const PRECISION_NAMES[];

json_t *matmul_to_json(const Matmul *matmul);
Matmul matmul_from_json(const json_t *object);

/* "1024x2048x512". */
char *matmul_shape_name(const Matmul *matmul);

static inline double matmul_flops(const Matmul *matmul)
{
    return 2 * (double)matmul->m * (double)matmul->n * (double)matmul->k;
}
