/* Generates what tensors hold before a kernel runs: random or constant inputs, poison in the
 * outputs, and the values of guard zones. The golden job and the kernel test in runner/ use it. */
#pragma once

#include "golden/case.h"

/* Fills a tensor whose `init` is not a file. An element depends on the seed, the tensor's
 * name and its own index (in a permutation, on the shape too): not on the machine, the C library or
 * the number of threads. */
void generate_tensor(const Tensor *tensor, uint64_t seed, int threads, void *data);

/* Poison shows that an output was never written. With every bit set, any float dtype is a NaN. */
enum { POISON_FLOAT_BYTE = 0xff };

/* Poisons an integer output. Integers have no NaN, so each element gets a value that differs from
 * its wanted one. */
void generate_integer_poison(const Tensor *tensor, const void *want, int threads, void *data);

/* Fills a guard zone, the memory on either side of a tensor that no kernel may write. Each tensor
 * gets different values, so that a copy from one tensor's zone to another's is detected. */
void generate_guard(const Tensor *tensor, guint tensor_index, void *zone, size_t bytes);
