/* CTest's RESOURCE_GROUPS property: how many GPUs a test needs, and the variables that tell it
 * which it was given. */
#include "orchestrator/project/ctest.h"

#include <string.h>

/* A test sees only its own devices, so their ids count from 0. */
bool ctest_assign_resources(const json_t *groups, Task *task)
{
    GStrv *settings = &task->environment;
    int gpus = 0;
    bool are_all_gpus = true;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        g_autofree char *group = g_strdup_printf("CTEST_RESOURCE_GROUP_%zu", i);
        g_autoptr(GString) types = g_string_new(NULL);
        size_t k;
        json_t *need;
        json_array_foreach (json_object_get(json_array_get(groups, i), "requirements"), k, need) {
            const char *type = json_get_text(need, ".type");
            are_all_gpus &= type && strstr(type, "gpu");
            if (!type || !strstr(type, "gpu"))
                continue;
            g_autofree char *upper = g_ascii_strup(type, -1);
            g_autofree char *name = g_strconcat(group, "_", upper, NULL);
            const char *earlier = types->len ? g_environ_getenv(*settings, name) : NULL;
            g_autofree char *value =
                g_strdup_printf("%s%sid:%d,slots:%" G_GINT64_FORMAT, earlier ? earlier : "",
                                earlier ? ";" : "", gpus++, json_get_int(need, "slots"));
            if (!earlier)
                g_string_append_printf(types, "%s%s", types->len ? "," : "", type);
            *settings = g_environ_setenv(*settings, name, value, TRUE);
        }
        *settings = g_environ_setenv(*settings, group, types->str, TRUE);
    }
    /* With no count, a test knows that it has to find its resources itself. */
    g_autofree char *count = g_strdup_printf("%zu", json_array_size(groups));
    if (gpus)
        *settings = g_environ_setenv(*settings, "CTEST_RESOURCE_GROUP_COUNT", count, TRUE);
    task->devices = MAX(gpus, 1);
    return are_all_gpus;
}
