#include "orchestrator/device/inventory.h"

#include <string.h>

enum { MAX_ID = 1023 };

/* One item of a device list: a range of ids, or the start of a UUID. */
typedef struct {
    guint64 first, last;
    const char *uuid;
} Wanted;

static bool parse_item(char *item, Wanted *wanted, GError **error)
{
    *wanted =
        (Wanted){.uuid = g_ascii_isalpha(*g_strstrip(item)) && strchr(item, '-') ? item : NULL};
    g_auto(GStrv) ends = g_strsplit(item, "-", 2);
    if (wanted->uuid ||
        (ends[0] && g_ascii_string_to_unsigned(ends[0], 10, 0, MAX_ID, &wanted->first, NULL) &&
         g_ascii_string_to_unsigned(ends[ends[1] != NULL], 10, wanted->first, MAX_ID, &wanted->last,
                                    NULL)))
        return true;
    return error_set(error, "'%s' is not a device; write 0, 5-8, 0,2,4-5 (up to %d) or a UUID",
                     item, MAX_ID);
}

bool inventory_check_list(const char *list, GError **error)
{
    g_auto(GStrv) items = g_strsplit(*list ? list : ",", ",", 0);
    for (char **item = items; *item; item++)
        if (!parse_item(*item, &(Wanted){0}, error))
            return false;
    return true;
}

static void device_clear(void *data)
{
    Device *device = data;
    g_free(device->uuid);
    g_free(device->mask_entry);
    g_free(device->model);
    g_free(device->arch);
    g_free(device->bus_id);
}

static void add_simulated(Inventory *inventory, int count)
{
    const char *name = inventory->platform->name;
    for (int id = 0; id < count; id++) {
        Device device = {.id = id,
                         .uuid = g_strdup_printf("SIM-%s-%d", name, id),
                         .model = g_strdup(name),
                         .arch = g_strdup("")};
        g_array_append_val(inventory->devices, device);
    }
}

static void add_listed(Inventory *inventory, bool with_integrated)
{
    g_auto(Result) result = {0};
    const json_t *listed = monitor_devices(inventory->monitor, &result);
    if (!listed)
        inventory->problem = g_strdup(result.message);
    for (size_t id = 0; id < json_array_size(listed); id++) {
        const json_t *item = json_array_get(listed, id);
        if (!with_integrated && json_get_bool(item, "integrated"))
            continue;
        Device device = {.id = (int)id,
                         .uuid = g_strdup(json_get_text(item, "uuid")),
                         .mask_entry = g_strdup(json_get_text(item, "mask_entry")),
                         .model = g_strdup(json_get_text(item, "model")),
                         .arch = g_strdup(json_get_text(item, "arch")),
                         .bus_id = g_strdup(json_get_text(item, "bus_id")),
                         .memory_bytes = json_get_int(item, "memory_bytes"),
                         .units = (int)json_get_int(item, "units"),
                         .exclusive = json_get_bool(item, "exclusive")};
        g_array_append_val(inventory->devices, device);
    }
    if (listed && !inventory->devices->len)
        inventory->problem =
            g_strdup_printf("every GPU here is integrated (%s); to use one, name it with `-d 0`",
                            json_get_text(json_array_get(listed, 0), "model"));
}

/* Returns whether the item names devices that exist, and no UUID names more than one. */
static bool mark_wanted(const Inventory *inventory, const Wanted *wanted, bool *marks)
{
    guint64 found = 0;
    for (guint id = 0; id < inventory->devices->len; id++) {
        const char *uuid = inventory_device(inventory, id)->uuid;
        size_t length = wanted->uuid ? strlen(wanted->uuid) + inventory->platform->is_simulated : 0;
        bool matches = wanted->uuid ? g_ascii_strncasecmp(uuid, wanted->uuid, length) == 0
                                    : id >= wanted->first && id <= wanted->last;
        marks[id] |= matches;
        found += matches;
    }
    return found == wanted->last - wanted->first + 1;
}

static bool keep_wanted(Inventory *inventory, const char *list, GError **error)
{
    guint count = inventory->devices->len;
    g_autofree bool *marks = g_new0(bool, count);
    g_auto(GStrv) items = g_strsplit(list, ",", 0);
    for (char **item = items; *item; item++) {
        Wanted wanted;
        if (!parse_item(*item, &wanted, error))
            return false;
        if (!mark_wanted(inventory, &wanted, marks))
            return error_set(
                error,
                "%s has no device '%s'; give a number from 0 to %u, counted inside the "
                "inherited mask, or enough of a UUID to tell it from the others",
                inventory->platform->name, *item, count - 1);
    }
    for (guint id = count; id-- > 0;)
        if (!marks[id])
            g_array_remove_index(inventory->devices, id);
    return true;
}

/* Devices are of one model when nothing that we know of them differs, but for a little memory. */
static bool is_same_model(const Device *a, const Device *b)
{
    return g_str_equal(a->model, b->model) && g_str_equal(a->arch, b->arch) &&
           a->units == b->units && ABS(a->memory_bytes - b->memory_bytes) <= b->memory_bytes / 8;
}

static Inventory *number_models(Inventory *inventory)
{
    Device *devices = (void *)inventory->devices->data;
    for (guint i = 0, models = 0; i < inventory->devices->len; i++) {
        guint first = 0;
        while (!is_same_model(&devices[first], &devices[i]))
            first++;
        devices[i].model_index = first < i ? devices[first].model_index : (int)models++;
    }
    return inventory;
}

Inventory *inventory_take(Loop *loop, const PlatformInfo *platform, const InventoryQuery *query,
                          GError **error)
{
    g_autoptr(Inventory) inventory = g_new(Inventory, 1);
    *inventory =
        (Inventory){.platform = platform, .devices = g_array_new(FALSE, FALSE, sizeof(Device))};
    g_array_set_clear_func(inventory->devices, device_clear);
    if (platform->is_simulated) {
        add_simulated(inventory, query->wanted ? MAX_ID + 1 : query->simulated_count);
    } else {
        inventory->monitor = query->monitor
                                 ? query->monitor
                                 : monitor_start(loop->children, platform->name, query->timeout_ms);
        monitor_await_inventory(inventory->monitor, loop);
        add_listed(inventory, query->wanted || query->with_integrated);
    }
    if (!query->wanted || inventory->problem || keep_wanted(inventory, query->wanted, error))
        return number_models(g_steal_pointer(&inventory));
    loop_stop(loop, "a device was not found");
    loop_drain(loop);
    return NULL;
}

void inventory_close(Inventory *inventory)
{
    if (inventory->monitor)
        monitor_dismiss(inventory->monitor);
}

void inventory_free(Inventory *inventory)
{
    g_clear_pointer(&inventory->monitor, monitor_free);
    g_array_unref(inventory->devices);
    g_free(inventory->problem);
    g_free(inventory);
}

const Device *inventory_device(const Inventory *inventory, guint index)
{
    return &g_array_index(inventory->devices, Device, index);
}
