/* The tensor files of slow goldens, kept among the compile cache's entries and evicted with them.
 * An entry is a line of JSON, which lists the golden's Reads, then the tensor file, then a checksum
 * of both.
 */
#pragma once

#include "runner/format/job.h"
#include "runner/golden/reads.h"

/* Covers the cases, the seed and the place. Launches and tolerances change no wanted value. */
GChecksum *saved_key_new(const Job *job);

/* Fills `tensor file`, which maps the job's. False when there is no entry, or it is stale or
 * damaged. */
bool saved_load(const Job *job, GChecksum *key, char *tensor_file);

/* Whether the tensor file fits in the cache, and loading it will clearly beat `elapsed_ms`. */
bool saved_is_worthwhile(const Job *job, int64_t elapsed_ms);
void saved_store(const Job *job, GChecksum *key, Reads *reads, const char *tensor_file);
