/* Parses durations and sizes as people type them, in options and in manifests. */
#pragma once

#include "base/outcome.h"

#include <stdint.h>

/* `90`, `90s`, `500ms`, `10m`, `1.5h`; above zero. */
bool units_parse_duration(const char *text, int64_t *ms, GError **error);

/* `4096`, `512MiB`, `16GB`. */
bool units_parse_size(const char *text, int64_t *bytes, GError **error);
