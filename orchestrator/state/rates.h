/* The table of the rates, such as bandwidth, that `cordon health` measured on healthy devices, with
 * which it compares later measurements. A `setting` names what was measured, and everything else
 * that must be the same for two rates to be comparable. Only a device's first few rates in each
 * setting are kept, so that a slow decline cannot lower the standard that it is held to. */
#pragma once

#include "orchestrator/state/database.h"

#include <stdint.h>

/* Gives the median of the device's own rates, or with `of_others` that of all other devices' rates.
 * It is 0 if there are none. */
bool rates_find(const Database *database, const char *setting, const char *uuid, bool of_others,
                double *median, GError **error);

bool rates_add(const Database *database, const char *setting, const char *uuid, double rate,
               int64_t now_s, GError **error);

bool rates_forget(const Database *database, const char *setting, const char *uuid, GError **error);
