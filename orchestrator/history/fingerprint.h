/* A Fingerprint is a digest of all that an attempt is given, for --changed. It is taken from what
 * the preparation made, such as compiled images and a filled tensor file, so it covers every file
 * that went into those. */
#pragma once

#include "orchestrator/kinds/kind.h"

typedef struct Fingerprint Fingerprint;

/* A digest of what bears on every task: cordon's own code, the drivers, and their variables. */
char *fingerprint_host(void);

/* Takes `facts`, which is anything else that counts. Borrows the preparation. Returns NULL if the
 * attempt can read files that cordon never sees. */
Fingerprint *fingerprint_new(const SelectedTask *selected, const Preparation *preparation,
                             json_t *facts, int threads);
void fingerprint_free(Fingerprint *fingerprint);

/* Reads a few milliseconds' worth. Returns whether it is done. */
bool fingerprint_advance(Fingerprint *fingerprint);

/* NULL if something could not be read. */
const char *fingerprint_digest(Fingerprint *fingerprint);
