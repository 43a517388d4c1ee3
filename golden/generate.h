/* What tensors hold before a kernel runs. */
#pragma once

#include "golden/case.h"

/* Fills a tensor whose `init` is random or constant. An element depends on the seed, the tensor's
 * name and its own index alone: not on the machine, the C library or the number of threads. */
void generate_tensor(const Tensor *tensor, uint64_t seed, int threads, void *data);

/* All ones is a NaN in every floating-point dtype. */
enum { POISON_FLOAT_BYTE = 0xff };

/* Integers have no NaN, so each element gets a value that its wanted one is not. */
void generate_integer_poison(const Tensor *tensor, const void *want, int threads, void *data);

/* Fills a guard zone. Tensors get different values, so that a copy from one's zone to another's
 * shows. */
void generate_guard(const Tensor *tensor, guint tensor_index, void *zone, size_t bytes);
