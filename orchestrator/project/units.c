#include "orchestrator/project/units.h"

#include <math.h>

typedef struct {
    const char *suffix;
    double scale;
} Unit;

static bool parse(const char *text, const Unit *units, int64_t *value)
{
    char *suffix = NULL;
    double amount = g_ascii_strtod(text, &suffix);
    while (*suffix == ' ')
        suffix++;
    for (; units->suffix; units++) {
        if (g_ascii_strcasecmp(suffix, units->suffix) == 0 && amount > 0 &&
            amount * units->scale < 0x1p52) {
            *value = (int64_t)ceil(amount * units->scale);
            return true;
        }
    }
    return false;
}

bool units_parse_duration(const char *text, int64_t *ms, GError **error)
{
    static const Unit UNITS[] = {{"", 1e3},     {"ms", 1},     {"s", 1e3}, {"m", 60e3},
                                 {"min", 60e3}, {"h", 3600e3}, {NULL, 0}};
    return parse(text, UNITS, ms) ||
           error_set(error, "'%s' is not a duration; write one above zero, such as 90, 90s or 10m",
                     text);
}

bool units_parse_size(const char *text, int64_t *bytes, GError **error)
{
    static const Unit UNITS[] = {{"", 1},       {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30},
                                 {"K", 0x1p10}, {"M", 0x1p20},   {"G", 0x1p30},   {"kB", 1e3},
                                 {"MB", 1e6},   {"GB", 1e9},     {NULL, 0}};
    return parse(text, UNITS, bytes) ||
           error_set(error, "'%s' is not a size; write one such as 512MiB or 16GB", text);
}
