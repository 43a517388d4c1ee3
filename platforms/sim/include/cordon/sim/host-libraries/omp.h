/* gcc has this header and clang may not. Host code runs on one thread, and OpenMP's pragmas are
 * ignored. */
#pragma once

/* clang-format off */
inline int omp_get_max_threads() { return 1; }
inline int omp_get_num_threads() { return 1; }
inline int omp_get_thread_num() { return 0; }
inline void omp_set_num_threads(int) {}
/* clang-format on */
