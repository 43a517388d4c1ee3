/* The rates that devices gave while they were healthy. A `setting` names what was measured, and
 * everything else that must be the same for two rates to be compared. Only a device's first few in
 * each setting are kept, so that a slow decline cannot become its standard. */
#pragma once

#include "orchestrator/state/database.h"

#include <stdint.h>

/* The median of the device's own rates, or with `of_others` of every other device's; 0 for none. */
bool rates_find(const Database *database, const char *setting, const char *uuid, bool of_others,
                double *median, GError **error);

bool rates_add(const Database *database, const char *setting, const char *uuid, double rate,
               int64_t now_s, GError **error);

bool rates_forget(const Database *database, const char *setting, const char *uuid, GError **error);
