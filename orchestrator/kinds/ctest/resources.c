/* CTest's RESOURCE_GROUPS property: how many GPUs a test needs, and the variables that tell it
 * which it was given. */
#include "orchestrator/kinds/ctest/ctest.h"

#include <string.h>

#define GROUP_PREFIX "CTEST_RESOURCE_GROUP_"

/* Projects name their own resource types. ROCm's libraries name them after the architecture.
 * A type becomes part of a variable's name. */
static bool is_gpu_type(const char *type)
{
    return type && !strchr(type, '=') && g_regex_match_simple("gpu|^gfx\\d", type, 0, 0);
}

/* Sets the variables of one group, and counts its GPUs. Returns false if it needs anything else. */
static bool assign_group(const json_t *group, size_t number, int *gpus, GStrv *settings)
{
    g_autofree char *group_name = g_strdup_printf(GROUP_PREFIX "%zu", number);
    g_autoptr(GString) types = g_string_new(NULL);
    g_autoptr(json_t) allocations = json_object();
    bool are_all_gpus = true;
    size_t i;
    json_t *need;
    json_array_foreach (json_object_get(group, "requirements"), i, need) {
        const char *type = json_get_text(need, ".type");
        are_all_gpus &= is_gpu_type(type);
        if (!is_gpu_type(type))
            continue;
        const char *earlier = json_get_text(allocations, type);
        if (!earlier)
            g_string_append_printf(types, "%s%s", types->len ? "," : "", type);
        g_autofree char *value =
            g_strdup_printf("%s%sid:%d,slots:%" G_GINT64_FORMAT, earlier ? earlier : "",
                            earlier ? ";" : "", (*gpus)++, json_get_int(need, "slots"));
        json_object_set_new(allocations, type, json_string(value));
        g_autofree char *upper = g_ascii_strup(type, -1);
        g_autofree char *name = g_strconcat(group_name, "_", upper, NULL);
        *settings = g_environ_setenv(*settings, name, value, TRUE);
    }
    /* CTest never sets an empty list, and tests that find one look up a variable with no name. */
    if (types->len)
        *settings = g_environ_setenv(*settings, group_name, types->str, TRUE);
    return are_all_gpus;
}

bool ctest_assign_resources(const json_t *groups, Task *task)
{
    int gpus = 0;
    bool are_all_gpus = true;
    for (size_t i = 0; i < json_array_size(groups); i++)
        are_all_gpus &= assign_group(json_array_get(groups, i), i, &gpus, &task->environment);
    /* With no count, a test knows that it has to find its resources itself. */
    g_autofree char *count = g_strdup_printf("%zu", json_array_size(groups));
    if (gpus)
        task->environment = g_environ_setenv(task->environment, GROUP_PREFIX "COUNT", count, TRUE);
    task->devices = MAX(gpus, 1);
    return are_all_gpus;
}
