/* `cordon quarantine` shows and edits the list of quarantined devices. */
#include "orchestrator/device/quarantine.h"

#include "base/clock.h"
#include "base/text.h"
#include "orchestrator/cli/commands.h"
#include "orchestrator/device/inventory.h"
#include "orchestrator/report/terminal.h"

typedef struct {
    const Options *options;
    QuarantineList *list;
    char *devices; /* from the arguments and --device; may be empty */
} Request;

static bool on_platform(const Request *request, const Quarantine *entry)
{
    unsigned platforms = request->options->settings.selection.platforms;
    int index = text_index(platform_names(), entry->platform);
    return !platforms || (index >= 0 && platforms >> index & 1);
}

static bool write_json(const Request *request, const GArray *entries, GError **error)
{
    g_autoptr(json_t) list = json_pack("{si s[]}", "schema", 1, "devices");
    for (guint i = 0; i < entries->len; i++) {
        const Quarantine *entry = &g_array_index(entries, Quarantine, i);
        json_array_append_new(
            json_object_get(list, "devices"),
            json_pack("{so so so ss so sI so so si}", "platform", json_text(entry->platform),
                      "uuid", json_text(entry->uuid), "model", json_text(entry->model), "state",
                      "quarantined", "reason", json_text(entry->reason), "since",
                      (json_int_t)entry->since_s, "until",
                      entry->until_s ? json_integer(entry->until_s) : json_null(), "level",
                      json_text(entry->level), "strikes", entry->strikes));
    }
    g_autoptr(GString) text = json_line(list);
    return command_write(request->options->json, text, error);
}

static GArray *find_entries(const Request *request, GError **error)
{
    GArray *entries = quarantine_find(request->list, NULL, error);
    for (guint i = entries ? entries->len : 0; i-- > 0;)
        if (!on_platform(request, &g_array_index(entries, Quarantine, i)))
            g_array_remove_index(entries, i);
    return entries;
}

static bool list_entries(const Request *request, GError **error)
{
    g_autoptr(GArray) entries = find_entries(request, error);
    const char *json = request->options->json;
    if (!entries || (json && !write_json(request, entries, error)))
        return false;
    if (g_strcmp0(json, "-") == 0)
        return true;
    if (!entries->len)
        return puts("No device is quarantined.");
    Table *table = table_new((const char *[]){"UUID", "MODEL", "SINCE", "LASTS", "REASON", NULL});
    for (guint i = 0; i < entries->len; i++) {
        const Quarantine *entry = &g_array_index(entries, Quarantine, i);
        g_autofree char *since = quarantine_format_time(entry->since_s);
        g_autofree char *until = quarantine_describe_end(entry);
        const char *cells[] = {entry->uuid, entry->model, since, until, entry->reason};
        for (size_t k = 0; k < G_N_ELEMENTS(cells); k++)
            table_add(table, STYLE_PLAIN, "%s", cells[k]);
    }
    g_auto(Terminal) terminal = {0};
    terminal_init(&terminal, stdout);
    table_print(table, &terminal);
    return true;
}

typedef bool (*Change)(const Request *request, const Quarantine *device, GError **error);

static bool add_device(const Request *request, const Quarantine *device, GError **error)
{
    Quarantine entry = *device;
    entry.reason = request->options->reason ? request->options->reason : "added by hand";
    entry.since_s = clock_unix_seconds();
    return quarantine_add(request->list, &entry, false, error) &&
           printf("%s is quarantined until it is cleared.\n", entry.uuid);
}

static bool clear_device(const Request *request, const Quarantine *device, GError **error)
{
    return quarantine_clear(request->list, device->uuid, error) &&
           printf("%s is not quarantined.\n", device->uuid);
}

static bool change_on(const Request *request, const PlatformInfo *platform, const char *wanted,
                      Change change, GError **error)
{
    const Settings *settings = &request->options->settings;
    if (platform->is_simulated && !settings->state_is_named)
        return error_set(error, "add -p cuda or -p hip; simulated devices are quarantined only "
                                "in a directory named with --state");
    g_autoptr(Loop) loop = loop_new(0);
    InventoryQuery query = {wanted, 0, settings_probe_timeout_ms(settings, platform)};
    g_autoptr(Inventory) inventory = inventory_take(loop, platform, &query, error);
    if (!inventory)
        return false;
    inventory_close(inventory);
    loop_drain(loop);
    bool ok = !inventory->problem || error_set(error, "%s", inventory->problem);
    for (guint i = 0; ok && i < inventory->devices->len; i++) {
        const Device *device = inventory_device(inventory, i);
        ok = change(request,
                    &(Quarantine){device->uuid, (char *)platform->name, .model = device->model},
                    error);
    }
    return ok;
}

/* A device that is named by its whole UUID is changed without loading the driver, since that device
 * may be the reason that the driver does not load. */
static bool change_item(const Request *request, const char *item, Change change, GError **error)
{
    unsigned platforms = request->options->settings.selection.platforms;
    g_autoptr(GArray) listed = quarantine_find(request->list, item, error);
    if (!listed)
        return false;
    if (listed->len)
        return change(request, &g_array_index(listed, Quarantine, 0), error);
    if (!platforms &&
        g_regex_match_simple("^(GPU|MIG)-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", item, 0, 0))
        return change(request, &(Quarantine){(char *)item, "cuda", .model = "unknown"}, error);
    for (int i = 0; i < PLATFORM_COUNT; i++) {
        g_autofree char *prefix = g_strconcat("SIM-", PLATFORMS[i].name, "-", NULL);
        bool applies = g_str_has_prefix(item, "SIM-") ? g_str_has_prefix(item, prefix)
                       : platforms                    ? (platforms >> i & 1) != 0
                                                      : PLATFORMS[i].is_simulated;
        if (applies && !change_on(request, &PLATFORMS[i], item, change, error))
            return false;
    }
    return true;
}

static bool change_devices(const Request *request, Change change, GError **error)
{
    g_auto(GStrv) items = g_strsplit(request->devices, ",", 0);
    bool ok = inventory_check_list(request->devices, error);
    for (char **item = items; ok && *item; item++)
        ok = change_item(request, g_strstrip(*item), change, error);
    return ok;
}

static bool add(const Request *request, GError **error)
{
    return *request->devices ? change_devices(request, add_device, error)
                             : error_set(error, "name a device: cordon quarantine add -p cuda 3");
}

static bool clear(const Request *request, GError **error)
{
    if (*request->devices)
        return change_devices(request, clear_device, error);
    g_autoptr(GArray) entries = find_entries(request, error);
    bool ok = entries;
    for (guint i = 0; ok && i < entries->len; i++)
        ok = clear_device(request, &g_array_index(entries, Quarantine, i), error);
    return ok;
}

static int quarantine_main(Options *options, GError **error)
{
    static const char *const VERBS[] = {"list", "add", "clear", NULL};
    static bool (*const ACTIONS[])(const Request *, GError **) = {list_entries, add, clear};
    const Settings *settings = &options->settings;
    int verb = settings->paths[0] ? text_index(VERBS, settings->paths[0]) : 0;
    if (verb < 0) {
        g_autofree char *remedy = text_suggest(VERBS, settings->paths[0]);
        error_set(error, "unknown action '%s'; %s", settings->paths[0], remedy);
        return EXIT_USAGE;
    }
    g_autofree char *named = g_strjoinv(",", settings->paths + (settings->paths[0] != NULL));
    g_autofree char *devices = *named ? g_strjoin(",", named, settings->devices, NULL)
                                      : g_strjoin(",", settings->devices, NULL);
    g_autoptr(QuarantineList) list = quarantine_open(settings->state_directory, error);
    return list && ACTIONS[verb](&(Request){options, list, devices}, error) ? 0 : EXIT_USAGE;
}

const Command COMMAND_QUARANTINE = {
    .name = "quarantine",
    .arguments = "list|add|clear [DEVICE...]",
    .summary = "Show or change the host's list of bad devices",
    .examples = "  cordon quarantine list\n"
                "  cordon quarantine add -p cuda 3 --reason 'fan failure'\n"
                "  cordon quarantine clear GPU-5d3a8c1e-07b2-4f6a-9c41-2e8b7d90a6f3\n"
                "  cordon quarantine clear      every device\n",
    .groups =
        OPTIONS_PLATFORM | OPTIONS_DEVICE | OPTIONS_REPORT | OPTIONS_PLACES | OPTIONS_QUARANTINE,
    .main = quarantine_main,
};
