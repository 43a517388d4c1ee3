/* gcc has this header and clang may not. Host code runs on one thread, and OpenMP's pragmas are
 * ignored. */
#pragma once

/* clang-format off */
static inline int omp_get_max_threads(void) { return 1; }
static inline int omp_get_num_threads(void) { return 1; }
static inline int omp_get_thread_num(void) { return 0; }
static inline void omp_set_num_threads(int count) {}
/* clang-format on */
