/* ROCm has two layers of masks. ROCR_VISIBLE_DEVICES filters the host's GPUs, and an inner mask
 * then picks from what is left. */
#include "platforms/hip/module.h"

#define OUTER "ROCR_VISIBLE_DEVICES"

/* Of these inner masks, the first that is set is the one that counts. */
static const char *const INNER[] = {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
                                    "GPU_DEVICE_ORDINAL"};

char *hip_resolve_masks(void)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (g_getenv(OUTER))
        g_string_printf(text, OUTER "='%s'", g_getenv(OUTER));
    g_autofree char *inner = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(INNER); i++) {
        if (!inner && (inner = g_strdup(g_getenv(INNER[i]))))
            g_string_append_printf(text, "%s%s='%s'", text->len ? " and " : "", INNER[i], inner);
        g_unsetenv(INNER[i]);
    }
    /* A launcher that gives every variable the same list means it to apply once. Applied twice, a
     * list such as "2" would hide every GPU. An empty list needs care too, since some runtimes take
     * it to mean all GPUs. */
    if (inner && g_strcmp0(inner, g_getenv(OUTER)) != 0)
        g_setenv(INNER[0], *inner ? inner : "-1", TRUE);
    return text->len ? g_strdup(text->str) : NULL;
}

/* Returns the entry at a position of a mask, not counting repeats. With no mask it is the position
 * itself. */
static char *entry_at(const char *variable, guint position)
{
    g_auto(GStrv) entries = g_strsplit(g_getenv(variable) ? g_getenv(variable) : "", ",", 0);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **entry = entries; *entry; entry++)
        if (g_hash_table_add(seen, g_strstrip(*entry)) && g_hash_table_size(seen) > position)
            return g_strdup(*entry);
    return g_strdup_printf("%u", position);
}

char *hip_mask_entry(guint ordinal)
{
    g_autofree char *inner = entry_at(INNER[0], ordinal);
    guint64 position = 0;
    return g_ascii_string_to_unsigned(inner, 10, 0, G_MAXINT, &position, NULL)
               ? entry_at(OUTER, (guint)position)
               : g_steal_pointer(&inner);
}
