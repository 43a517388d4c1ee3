/* The devices, and ROCm's two layers of masks. Keys beyond standin.h's: `model`, `target`,
 * `unique_id`, `bus`, `function`, `integrated`, `unsupported`; and for the host `version` and
 * `init_error`. */
#include "tests/standins/hip/runtime.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
static GPtrArray *visible;

const char *standin_hip_group(int ordinal)
{
    return visible->pdata[ordinal];
}

const char *standin_opened(void)
{
    return standin_hip_group(0);
}

/* An entry that matches no device, or several, selects none. */
static char *select_one(const GPtrArray *groups, const char *entry)
{
    char *selected = NULL;
    int matches = 0;
    for (guint i = 0; i < groups->len; i++) {
        g_autofree char *number = g_strdup_printf("%u", i);
        g_autofree char *id = standin_text(groups->pdata[i], "unique_id");
        bool is_named = id && g_str_has_prefix(entry, "GPU-") && g_str_has_prefix(id, entry + 4);
        if (is_named || g_str_equal(entry, number)) {
            selected = groups->pdata[i];
            matches++;
        }
    }
    return matches == 1 ? selected : NULL;
}

static void apply_mask(const char *mask)
{
    g_auto(GStrv) entries = g_strsplit(mask, ",", 0);
    g_autoptr(GPtrArray) before = visible;
    visible = g_ptr_array_new_with_free_func(g_free);
    for (char **entry = entries; *entry && select_one(before, *entry); entry++)
        if (!g_ptr_array_find_with_equal_func(visible, select_one(before, *entry), g_str_equal,
                                              NULL))
            g_ptr_array_add(visible, g_strdup(select_one(before, *entry)));
}

hipError_t hipInit(unsigned flags)
{
    g_auto(GStrv) all = standin_devices();
    visible = g_ptr_array_new_with_free_func(g_free);
    for (char **group = all; *group; group++)
        g_ptr_array_add(visible, g_strdup(*group));
    if (g_getenv("ROCR_VISIBLE_DEVICES"))
        apply_mask(g_getenv("ROCR_VISIBLE_DEVICES"));
    /* As in ROCm 6.3, an empty inner mask is none at all, and GPU_DEVICE_ORDINAL is not read. */
    const char *inner = g_getenv("HIP_VISIBLE_DEVICES");
    inner = inner && *inner ? inner : g_getenv("CUDA_VISIBLE_DEVICES");
    if (inner && *inner)
        apply_mask(inner);
    for (guint i = visible->len; i-- > 0;)
        if (standin_number(visible->pdata[i], "unsupported"))
            g_ptr_array_remove_index(visible, i);
    return visible->len ? (hipError_t)standin_number("host", "init_error") : hipErrorNoDevice;
}

hipError_t hipRuntimeGetVersion(int *version)
{
    *version = standin_number("host", "version");
    return hipSuccess;
}

const char *hipGetErrorName(hipError_t error)
{
    return "hipError";
}

const char *hipGetErrorString(hipError_t error)
{
    return "stand-in error";
}

hipError_t hipGetDeviceCount(int *count)
{
    *count = (int)visible->len;
    return hipSuccess;
}

/* Like the real one, it leaves `integrated` unset. */
hipError_t hipGetDeviceProperties(Properties *properties, int device)
{
    const char *group = standin_hip_group(device);
    g_autofree char *model = standin_text(group, "model"), *target = standin_text(group, "target");
    *properties = (Properties){.totalGlobalMem = (size_t)standin_number(group, "memory_mib") << 20};
    g_strlcpy(properties->name, model, sizeof properties->name);
    g_strlcpy(properties->gcnArchName, target, sizeof properties->gcnArchName);
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device)
{
    if (attribute == hipDeviceAttributeIntegrated)
        *value = standin_number(standin_hip_group(device), "integrated");
    else if (attribute == hipDeviceAttributeL2CacheSize)
        *value = STANDIN_L2_BYTES;
    else if (attribute == hipDeviceAttributeMultiprocessorCount)
        *value = STANDIN_UNITS;
    else
        return hipErrorInvalidValue;
    return hipSuccess;
}

/* Sixteen characters, with no NUL after them. */
hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device)
{
    g_autofree char *id = standin_text(standin_hip_group(device), "unique_id");
    *uuid = (hipUUID){"XX"};
    if (id && *id)
        memcpy(uuid->bytes, id, sizeof uuid->bytes);
    return hipSuccess;
}

hipError_t hipDeviceGetPCIBusId(char *text, int size, int device)
{
    const char *group = standin_hip_group(device);
    g_snprintf(text, (gulong)size, "0001:%02x:02.%x", standin_number(group, "bus"),
               standin_number(group, "function"));
    return hipSuccess;
}

hipError_t hipSetDevice(int device)
{
    return (hipError_t)standin_open(standin_hip_group(device));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
