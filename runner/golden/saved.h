/* The cache of slow goldens' tensor files. Its entries lie among those of the compile cache, and
 * are evicted with them. An entry is a line of JSON that lists the golden's Reads, then the tensor
 * file, then a checksum of both. */
#pragma once

#include "runner/format/job.h"
#include "runner/golden/reads.h"

/* Begins the job's cache key, from its cases, its seed and the golden's path. Launches and
 * tolerances are left out, because they change no wanted value. */
GChecksum *saved_key_new(const Job *job);

/* Copies the entry into `tensor_file`, which is a mapping of the job's. Returns false if there is
 * no entry, or if it is stale or damaged. */
bool saved_load(const Job *job, GChecksum *key, char *tensor_file);

/* Whether the tensor file fits in the cache, and loading it will clearly beat `elapsed_ms`. */
bool saved_is_worthwhile(const Job *job, int64_t elapsed_ms);
void saved_store(const Job *job, GChecksum *key, Reads *reads, const char *tensor_file);
