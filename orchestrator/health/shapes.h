/* The matmul shapes that the search of a soak tries. This module reads the user's (--m, --n, --k
 * and --shapes), and generates shapes that suit the device for whatever the user has left out. */
#pragma once

#include "runner/format/device_benchmark_job.h"

enum { SHAPES_MAX_SIZE = 1 << 17, SHAPES_MAX_COUNT = 100000 };

/* The sizes and shapes that the user has given. Each is NULL when it is left to the search. */
typedef struct {
    GArray *m, *n, *k; /* int64_t */
    GArray *listed;    /* Matmul, of any precision */
} ShapeChoice;

/* Adds `4096`, `1024,2048` or `1024:8192:256` (first, last, step) to a list that may be NULL. */
bool shapes_parse_sizes(const char *text, GArray **sizes, GError **error);

/* Adds a file's shapes: one to a line, as `M N K`, `M,N,K` or `MxNxK`. `#` starts a comment. */
bool shapes_read_file(const char *path, GArray **listed, GError **error);

bool shapes_check(const ShapeChoice *choice, GError **error);
bool shapes_are_chosen(const ShapeChoice *choice);
void shapes_clear(ShapeChoice *choice);

/* The size of a device, to which its tests are scaled. */
typedef struct {
    int64_t edge; /* of a square matmul that is large for the device; 8192 from 8 GiB on */
    int units;
} DeviceScale;

DeviceScale shapes_scale(int64_t memory_bytes, int units);

/* Returns the first Matmuls to try, which may include repeats. A size that the user has left out is
 * chosen so that the tiles of the output fill whole waves of multiprocessors. */
GArray *shapes_to_start_from(const ShapeChoice *choice, DeviceScale scale, Precision precision);

/* Returns variations of a shape that did well, changing only what the user has left free. */
GArray *shapes_around(const ShapeChoice *choice, DeviceScale scale, const Matmul *leader);
