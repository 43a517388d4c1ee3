/* A digest of all that an attempt at a kernel task is given. It is taken from the compiled images
 * and the filled tensor file, so it covers whatever went into them, however they came by it. */
#pragma once

#include "base/json.h"
#include "orchestrator/build/prepare.h"
#include "orchestrator/project/settings.h"

typedef struct Fingerprint Fingerprint;

/* False for a command and for host code, which can read files and libraries that we never see. */
bool fingerprint_is_possible(const SelectedTask *selected);

/* A digest of what bears on every task: cordon's own code, the drivers, and their variables. */
char *fingerprint_host(void);

/* Takes `facts`, which is anything else that counts. Borrows the preparation. */
Fingerprint *fingerprint_new(const SelectedTask *selected, const Preparation *preparation,
                             json_t *facts, int threads);
void fingerprint_free(Fingerprint *fingerprint);

/* Reads a few milliseconds' worth. Returns whether it is done. */
bool fingerprint_advance(Fingerprint *fingerprint);

/* NULL if something could not be read. */
const char *fingerprint_digest(Fingerprint *fingerprint);
