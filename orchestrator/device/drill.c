#include "orchestrator/device/drill.h"

#include "base/text.h"

#include <string.h>

static const char *const KINDS[] = {"init",    "ecc",    "lost", "hang",
                                    "corrupt", "silent", "slow", NULL};

static bool parse_setting(const char *setting, DrillPlan *plan)
{
    const char *value = strchrnul(setting, '=');
    char *end = NULL;
    guint64 after = 0;
    if (g_str_has_prefix(setting, "after=") &&
        g_ascii_string_to_unsigned(value + 1, 10, 0, INT_MAX, &after, NULL)) {
        plan->after = (int)after;
        return true;
    }
    if (!g_str_has_prefix(setting, "rate="))
        return false;
    plan->rate = g_ascii_strtod(value + 1, &end);
    return end > value + 1 && !*end && plan->rate >= 0 && plan->rate <= 1;
}

bool drill_parse(const char *text, DrillPlan *plan, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(text, ":,", 0);
    guint64 device = 0;
    if (g_strv_length(words) < 2 ||
        !g_ascii_string_to_unsigned(words[0], 10, 0, INT_MAX, &device, NULL))
        return error_set(error, "'%s' is not a drill; write one such as 1:ecc,after=3", text);
    int kind = text_index(KINDS, words[1]);
    if (kind < 0) {
        g_autofree char *remedy = text_suggest(KINDS, words[1]);
        return error_set(error, "unknown fault '%s'; %s", words[1], remedy);
    }
    *plan = (DrillPlan){.device = (int)device, .kind = (Drill)(DRILL_INIT + kind), .rate = 1};
    for (char **setting = words + 2; *setting; setting++)
        if (!parse_setting(*setting, plan))
            return error_set(error, "'%s': write after=N, or rate=P with P from 0 to 1", *setting);
    return true;
}

bool drill_check_devices(const GArray *plans, const Inventory *inventory, GError **error)
{
    for (guint i = 0; inventory->platform->is_simulated && plans && i < plans->len; i++) {
        int id = g_array_index(plans, DrillPlan, i).device;
        bool exists = false;
        for (guint k = 0; k < inventory->devices->len; k++)
            exists |= inventory_device(inventory, k)->id == id;
        if (!exists)
            return error_set(error, "--sim-fault: there is no device %d; make it with -d 0-%d", id,
                             id);
    }
    return true;
}

Drill drill_next(const GArray *plans, int device, bool is_probe, DrillState *state)
{
    int attempts = state->attempts;
    state->attempts += !is_probe;
    if (state->is_lost)
        return DRILL_LOST;
    for (guint i = 0; plans && i < plans->len; i++) {
        const DrillPlan *plan = &g_array_index(plans, DrillPlan, i);
        /* A `lost` fault begins only during an attempt, and a `silent` one never shows in a probe.
         */
        bool spares_probes = plan->kind == DRILL_LOST || plan->kind == DRILL_SILENT;
        if (plan->device == device && attempts >= plan->after && !(is_probe && spares_probes) &&
            g_rand_double(state->random) < plan->rate) {
            state->is_lost = plan->kind == DRILL_LOST;
            return plan->kind;
        }
    }
    return DRILL_NONE;
}
