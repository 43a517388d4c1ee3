/* `cordon devices` opens no device and takes no lease, so it disturbs nobody. */
#include "orchestrator/cli/commands.h"
#include "orchestrator/device/inventory.h"
#include "orchestrator/device/lease.h"
#include "orchestrator/device/quarantine.h"

static const char *const READINGS[] = {"driver", "celsius",       "watts",           "watt_limit",
                                       "mhz",    "max_mhz",       "memory_mhz",      "throttles",
                                       "ecc",    "ecc_corrected", "ecc_uncorrected", "processes"};

typedef struct {
    const Settings *settings;
    Loop *loop;
    json_t *devices, *notes, *problems;
    GQueue unread; /* of the devices, in the order that they were asked for */
} Listing;

static json_t *count_or_null(int64_t count)
{
    return count ? json_integer(count) : json_null();
}

static json_t *describe(const PlatformInfo *platform, const Device *device, LeaseState lease,
                        const Quarantine *entry)
{
    static const char *const LEASES[] = {[LEASE_FREE] = "free", [LEASE_HELD] = "held"};
    g_autofree char *reason = entry ? quarantine_describe(entry) : NULL;
    json_t *fields = json_pack(
        "{ss so ss so so so so so so ss so}", "platform", platform->name, "id",
        json_sprintf("%d", device->id), "uuid", device->uuid, "bus_id", json_text(device->bus_id),
        "model", json_text(device->model), "arch", json_text(*device->arch ? device->arch : NULL),
        "memory_bytes", count_or_null(device->memory_bytes), "units", count_or_null(device->units),
        "lease", json_text(LEASES[lease]), "state", entry ? "quarantined" : "healthy", "reason",
        json_text(reason));
    for (size_t i = 0; i < G_N_ELEMENTS(READINGS); i++)
        json_object_set_new(fields, READINGS[i], json_null());
    return fields;
}

static void on_readings(const Result *readings, void *data)
{
    Listing *listing = data;
    json_t *device = g_queue_pop_head(&listing->unread);
    json_object_update_existing(device, readings->metrics);
    if (json_is_number(json_object_get(device, "ecc")))
        json_object_set_new(device, "ecc", json_boolean(json_get_real(device, "ecc")));
    if (readings->outcome != OUTCOME_PASS && !json_array_size(listing->notes))
        json_array_append_new(listing->notes, json_text(readings->message));
}

static bool add_devices(Listing *listing, const Inventory *inventory, GError **error)
{
    const Settings *settings = listing->settings;
    const PlatformInfo *platform = inventory->platform;
    const char *state = health_shared_state(settings, platform);
    g_autoptr(QuarantineList) list = state ? quarantine_open(state, error) : NULL;
    g_autofree char *leases = lease_find_directory(platform->is_simulated, state);
    if (state && !list)
        return false;
    for (guint i = 0; i < inventory->devices->len; i++) {
        const Device *device = inventory_device(inventory, i);
        g_autoptr(GArray) found = list ? quarantine_find(list, device->uuid, error) : NULL;
        if (list && !found)
            return false;
        json_t *fields = describe(platform, device, lease_peek(leases, device->uuid),
                                  found && found->len ? (const void *)found->data : NULL);
        json_array_append_new(listing->devices, fields);
        if (inventory->monitor) {
            g_queue_push_tail(&listing->unread, fields);
            monitor_read(inventory->monitor, device->id, on_readings, listing);
        }
        while (listing->unread.length && !listing->loop->stop_reason)
            loop_wait(listing->loop, INT64_MAX);
    }
    return true;
}

static bool list_platform(Listing *listing, const PlatformInfo *platform, GError **error)
{
    const Settings *settings = listing->settings;
    InventoryQuery query = {settings->devices, settings->limits.cpus,
                            settings_probe_timeout_ms(settings, platform), .with_integrated = true};
    g_autoptr(Inventory) inventory = inventory_take(listing->loop, platform, &query, error);
    if (!inventory)
        return false;
    if (inventory->problem)
        json_array_append_new(listing->problems,
                              json_sprintf("%s: %s", platform->name, inventory->problem));
    bool ok = inventory->problem || add_devices(listing, inventory, error);
    inventory_close(inventory);
    loop_drain(listing->loop);
    return ok;
}

static char *text_of(const json_t *device, const char *key, const char *unit, double scale)
{
    const json_t *value = json_object_get(device, key);
    return json_is_number(value)
               ? g_strdup_printf("%.0f%s", json_number_value(value) / scale, unit)
               : g_strdup(json_is_string(value) ? json_string_value(value) : "unknown");
}

/* With a second key the cell is "A of B". */
static const struct {
    const char *heading, *key, *second_key, *unit;
    double scale;
} COLUMNS[] = {
    {"PLATFORM", "platform"},
    {"ID", "id"},
    {"UUID", "uuid"},
    {"BUS", "bus_id"},
    {"MODEL", "model"},
    {"ARCH", "arch"},
    {">MEMORY", "memory_bytes", NULL, " MiB", 1 << 20},
    {">UNITS", "units", NULL, "", 1},
    {"DRIVER", "driver"},
    {">TEMP", "celsius", NULL, " C", 1},
    {">POWER", "watts", "watt_limit", " W", 1},
    {">CLOCK", "mhz", "max_mhz", " MHz", 1},
    {"LEASE", "lease"},
};

static void add_row(Table *table, const json_t *device)
{
    for (size_t i = 0; i < G_N_ELEMENTS(COLUMNS); i++) {
        const char *key = COLUMNS[i].key, *second = COLUMNS[i].second_key, *unit = COLUMNS[i].unit;
        bool has_both = second && json_is_number(json_object_get(device, key)) &&
                        json_is_number(json_object_get(device, second));
        g_autofree char *text = text_of(device, has_both ? second : key, unit, COLUMNS[i].scale);
        if (has_both)
            table_add(table, STYLE_PLAIN, "%.0f/%s", json_get_real(device, key), text);
        else
            table_add(table, STYLE_PLAIN, "%s", text);
    }
    const json_t *ecc = json_object_get(device, "ecc");
    g_autofree char *errors = text_of(device, "ecc_uncorrected", "", 1);
    if (json_is_true(ecc))
        table_add(table, STYLE_PLAIN, "on, %s uncorrected", errors);
    else
        table_add(table, STYLE_PLAIN, "%s", json_is_false(ecc) ? "off" : "unknown");
    const char *reason = json_get_text(device, "reason");
    table_add(table, reason ? STYLE_BAD : STYLE_PLAIN, "%s", reason ? reason : "no");
}

static void print_table(const json_t *devices)
{
    const char *headings[G_N_ELEMENTS(COLUMNS) + 3] = {[G_N_ELEMENTS(COLUMNS)] = "ECC",
                                                       "QUARANTINE"};
    for (size_t i = 0; i < G_N_ELEMENTS(COLUMNS); i++)
        headings[i] = COLUMNS[i].heading;
    Table *table = table_new(headings);
    for (size_t i = 0; i < json_array_size(devices); i++)
        add_row(table, json_array_get(devices, i));
    g_auto(Terminal) terminal = {0};
    terminal_init(&terminal, stdout);
    table_print(table, &terminal);
}

static void say_each(const json_t *lines)
{
    for (size_t i = 0; i < json_array_size(lines); i++)
        command_say("%s", json_string_value(json_array_get(lines, i)));
}

static int devices_main(Options *options, GError **error)
{
    const Settings *settings = &options->settings;
    if (settings->paths[0])
        return error_set(error, "devices takes no arguments; choose some with -p and -d");
    g_autoptr(json_t) report =
        json_pack("{si s[] s[] s[]}", "schema", 1, "devices", "notes", "problems");
    g_autoptr(Loop) loop = loop_new(0);
    Listing listing = {settings, loop, json_object_get(report, "devices"),
                       json_object_get(report, "notes"), json_object_get(report, "problems")};
    bool ok = true;
    for (int i = 0; ok && i < PLATFORM_COUNT && !loop->signal; i++)
        ok = !health_covers(settings, &PLATFORMS[i]) ||
             list_platform(&listing, &PLATFORMS[i], error);
    g_queue_clear(&listing.unread);
    if (loop->signal)
        return EXIT_SIGNAL_BASE + loop->signal;
    g_autoptr(GString) text = json_line(report);
    if (!ok || (options->json && !command_write(options->json, text, error)))
        return EXIT_USAGE;
    if (g_strcmp0(options->json, "-") != 0 && json_array_size(listing.devices))
        print_table(listing.devices);
    say_each(listing.notes);
    say_each(listing.problems);
    if (!settings->selection.platforms)
        command_say("these devices are simulated; add -p cuda or -p hip for GPUs");
    return json_array_size(listing.problems) ? EXIT_NOT_RUN : EXIT_NOTHING_FAILED;
}

const Command COMMAND_DEVICES = {
    .name = "devices",
    .arguments = "",
    .summary = "List the devices, with their sensors, leases and quarantine",
    .examples = "  cordon devices -p cuda\n"
                "  cordon devices -p hip --json -\n",
    .groups = OPTIONS_PLATFORM | OPTIONS_DEVICE | OPTIONS_REPORT | OPTIONS_PLACES,
    .main = devices_main,
};
