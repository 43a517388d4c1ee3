#include "platforms/sim/module.h"

#include <dlfcn.h>
#include <string.h>

enum { MAX_GAPS_IN_MESSAGE = 8 };

static const char *construct_of(const char *gap)
{
    const char *colon = strstr(gap, ": ");
    return colon ? colon + 2 : gap;
}

void sim_add_gap(GPtrArray *gaps, const char *place, const char *construct)
{
    for (guint i = 0; i < gaps->len; i++)
        if (g_str_equal(construct_of(gaps->pdata[i]), construct))
            return;
    g_ptr_array_add(gaps, g_strdup_printf("%s: %s", place, construct));
}

bool sim_skip(Result *result, const GPtrArray *gaps)
{
    const char *first = gaps->pdata[0];
    g_autoptr(GString) text = g_string_new_len(first, construct_of(first) - first);
    g_string_append_printf(text, "the simulator cannot run %s", construct_of(first));
    for (guint i = 1; i < MIN(gaps->len, MAX_GAPS_IN_MESSAGE); i++) {
        const char *gap = gaps->pdata[i], *construct = construct_of(gap);
        g_string_append_printf(text, "%s %s at %.*s", i == 1 ? "; it also lacks" : ",", construct,
                               (int)(construct - gap) - 2, gap);
    }
    if (gaps->len > MAX_GAPS_IN_MESSAGE) {
        g_string_append_printf(text, ", and %u more", gaps->len - MAX_GAPS_IN_MESSAGE);
        for (guint i = 0; i < gaps->len; i++)
            result_add_detail(result, "%s", (const char *)gaps->pdata[i]);
    }
    return result_set(result, OUTCOME_SKIP, "%s", text->str);
}

static void *open_self(int flags)
{
    Dl_info module = {0};
    dladdr(&sim_toolchain, &module);
    return dlopen(module.dli_fname, RTLD_NOW | RTLD_NOLOAD | flags);
}

bool sim_exports(const char *name)
{
    return dlsym(open_self(0), name) != NULL;
}

/* Until now its names were its own, for a compile worker may load several platforms. */
bool sim_publish(Result *result)
{
    return open_self(RTLD_GLOBAL) ||
           result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s; reinstall cordon", dlerror());
}
