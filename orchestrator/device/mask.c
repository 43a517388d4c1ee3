#include "orchestrator/device/mask.h"

#include <string.h>

static void add_setting(GStrvBuilder *settings, const char *name, char *const *entries)
{
    g_autofree char *value = g_strjoinv(",", (char **)entries);
    g_autofree char *setting = g_strconcat(name, "=", value, NULL);
    g_strv_builder_add(settings, setting);
}

static GStrv count_from_zero(int count)
{
    GStrv numbers = g_new0(char *, count + 1);
    for (int i = 0; i < count; i++)
        numbers[i] = g_strdup_printf("%d", i);
    return numbers;
}

static GStrv mask_entries(const LeasedDevices *leased)
{
    GStrv entries = g_new0(char *, leased->count + 1);
    for (int i = 0; i < leased->count; i++)
        entries[i] = g_strdup(leased->devices[i]->mask_entry);
    return entries;
}

/* The devices' numbers on the host, or NULL unless the device monitor has found one for each. */
static GStrv host_numbers(const LeasedDevices *leased, int *highest)
{
    g_auto(GStrv) numbers = g_new0(char *, leased->count + 1);
    for (int i = 0; i < leased->count; i++) {
        int number = monitor_host_number(leased->inventory->monitor, leased->devices[i]->id);
        if (number < 0)
            return NULL;
        numbers[i] = g_strdup_printf("%d", number);
        *highest = MAX(*highest, number);
    }
    return g_steal_pointer(&numbers);
}

/* Real devices, which nobody has leased, are hidden from what runs on a simulator. */
static void hide_gpus(GStrvBuilder *settings)
{
    for (const char *const *name = PLATFORM_MASKS; *name; name++)
        add_setting(settings, *name, (char *[]){NULL});
}

void mask_for_runner(const LeasedDevices *leased, GStrvBuilder *settings)
{
    const PlatformInfo *platform = leased->inventory->platform;
    if (platform->is_simulated) {
        hide_gpus(settings);
        return;
    }
    g_auto(GStrv) entries = mask_entries(leased);
    g_strv_builder_addv(settings, (const char **)platform->other_masks);
    add_setting(settings, platform->mask_variable, entries);
}

/* With two layers of masks, the outer one selects the devices and the inner ones count them from 0.
 * A resource id is then right both as an inner mask and as an index. */
static void add_two_layers(const LeasedDevices *leased, GStrvBuilder *settings)
{
    g_auto(GStrv) positions = count_from_zero(leased->count);
    mask_for_runner(leased, settings);
    for (const char *const *name = leased->inventory->platform->inner_masks; *name; name++)
        add_setting(settings, *name, positions);
}

static gboolean replace_id(const GMatchInfo *match, GString *result, void *ids)
{
    g_autofree char *digits = g_match_info_fetch(match, 0);
    guint64 position = g_ascii_strtoull(digits, NULL, 10);
    g_string_append(result, position < g_strv_length(ids) ? ((GStrv)ids)[position] : digits);
    return FALSE;
}

/* Adds a task's `own` settings, with CTest's resource id N replaced by ids[N]: a test is loaded
 * with ids that count its GPUs from 0. Either list may be NULL. Returns whether any id was
 * replaced. */
static bool add_with_resource_ids(GStrvBuilder *settings, char *const *own, char *const *ids)
{
    bool has_ids = false;
    for (; own && *own; own++) {
        if (!ids || !g_str_has_prefix(*own, "CTEST_RESOURCE_GROUP_") || !strstr(*own, "=id:")) {
            g_strv_builder_add(settings, *own);
            continue;
        }
        g_autoptr(GRegex) id = g_regex_new("(?<=[=;]id:)\\d+", G_REGEX_RAW, 0, NULL);
        g_autofree char *setting =
            g_regex_replace_eval(id, *own, -1, 0, 0, replace_id, (void *)ids, NULL);
        g_strv_builder_add(settings, setting);
        has_ids = true;
    }
    return has_ids;
}

/* With one layer, a mask that a test sets replaces ours, so its resource id must be the device's
 * number on the host. For that id to be the device's index too, our mask must list every GPU that
 * comes before it. */
static void add_one_layer(const LeasedDevices *leased, char *const *own, GStrvBuilder *settings)
{
    const PlatformInfo *platform = leased->inventory->platform;
    int highest = 0;
    g_auto(GStrv) numbers = host_numbers(leased, &highest);
    g_auto(GStrv) entries = mask_entries(leased);
    /* A lone UUID is right as a mask, and atoi reads it as index 0. */
    char *const *ids = numbers ? numbers : leased->count == 1 ? entries : NULL;
    bool has_ids = add_with_resource_ids(settings, own, ids);
    g_auto(GStrv) up_to_highest = count_from_zero(highest + 1);
    add_setting(settings, platform->mask_variable,
                !numbers  ? entries
                : has_ids ? up_to_highest
                          : numbers);
    g_strv_builder_add(settings, platform->pci_order_setting);
    /* Slurm sets every vendor's mask, and Ray refuses ROCm's outer one when it stands alone. */
    if (g_getenv("ROCR_VISIBLE_DEVICES"))
        g_strv_builder_add_many(settings, "ROCR_VISIBLE_DEVICES=", "HIP_VISIBLE_DEVICES=", NULL);
}

void mask_for_command(const LeasedDevices *leased, char *const *own, GStrvBuilder *settings)
{
    const PlatformInfo *platform = leased->inventory->platform;
    if (platform->pci_order_setting) {
        add_one_layer(leased, own, settings);
        return;
    }
    if (own)
        g_strv_builder_addv(settings, (const char **)own);
    if (platform->is_simulated)
        hide_gpus(settings);
    else
        add_two_layers(leased, settings);
}
