#include "runner/numbering.h"

#include "runner/format/channel.h"

/* The devices that a new process sees in PCI order under this mask, which may be NULL for none.
 * Returns NULL if it could not list them. */
static json_t *list_under(const char *platform_name, const Numbering *numbering, const char *mask)
{
    GStrv inherited = g_environ_unsetenv(g_get_environ(), numbering->mask_variable);
    if (mask)
        inherited = g_environ_setenv(inherited, numbering->mask_variable, mask, TRUE);
    g_auto(GStrv) environment =
        g_environ_setenv(inherited, numbering->order_variable, numbering->pci_order, TRUE);
    g_auto(Channel) channel = {0};
    g_autofree char *runner = g_file_read_link("/proc/self/exe", NULL);
    if (!channel_spawn(&channel, (char *[]){runner, "list", (char *)platform_name, NULL},
                       environment, NULL, G_SPAWN_DEFAULT, NULL, NULL))
        return NULL;
    g_autoptr(json_t) inventory = channel_receive(&channel);
    return json_incref(json_object_get(inventory, "devices"));
}

static int position_in(const json_t *listed, const json_t *device)
{
    for (size_t i = 0; i < json_array_size(listed); i++)
        if (json_equal(json_object_get(json_array_get(listed, i), "uuid"),
                       json_object_get(device, "uuid")))
            return (int)i;
    return -1;
}

/* Takes each number from a listing with no mask, and keeps it if a second listing, with those
 * numbers as the mask, shows the same device. The two can differ on a host with MIG. */
static void find_by_listing(const char *platform_name, const Numbering *numbering,
                            const json_t *devices, int *numbers)
{
    g_autoptr(json_t) all = list_under(platform_name, numbering, NULL);
    g_autoptr(GString) mask = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(devices); i++) {
        numbers[i] = position_in(all, json_array_get(devices, i));
        if (numbers[i] >= 0)
            g_string_append_printf(mask, "%s%d", mask->len ? "," : "", numbers[i]);
    }
    g_autoptr(json_t) masked = mask->len ? list_under(platform_name, numbering, mask->str) : NULL;
    int position = 0;
    for (size_t i = 0; i < json_array_size(devices); i++)
        if (numbers[i] >= 0 && position_in(masked, json_array_get(devices, i)) != position++)
            numbers[i] = -1;
}

json_t *numbering_find(const char *platform_name, const Monitor *monitor, const json_t *devices,
                       bool may_have_changed)
{
    size_t count = json_array_size(devices);
    g_autofree int *numbers = g_new0(int, count);
    if (may_have_changed || !monitor->numbering->deduce(numbers))
        find_by_listing(platform_name, monitor->numbering, devices, numbers);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer(numbers[i]));
    return list;
}
