/* Four lines: a --device or --sim-fault, and three of ROCm's masks. */
#include "orchestrator/device/drill.h"
#include "orchestrator/device/inventory.h"
#include "platforms/hip/module.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check_list(const char *list)
{
    if (!inventory_check_list(list, NULL))
        return;
    const PlatformInfo *platform = PLATFORMS;
    while (!platform->is_simulated)
        platform++;
    Loop *loop = loop_new(0);
    Inventory *inventory = inventory_take(loop, platform, &(InventoryQuery){.wanted = list}, NULL);
    g_assert(inventory ? inventory->devices->len > 0 : strchr(list, '-') != NULL);
    for (guint i = 1; inventory && i < inventory->devices->len; i++)
        g_assert(inventory_device(inventory, i - 1)->id < inventory_device(inventory, i)->id);
    g_clear_pointer(&inventory, inventory_free);
    loop_free(loop);
}

static void check_masks(char *const *values)
{
    static const char *const NAMES[] = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                        "CUDA_VISIBLE_DEVICES"};
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++, values += *values != NULL) {
        g_unsetenv(NAMES[i]);
        if (*values && !g_str_equal(*values, "unset"))
            g_setenv(NAMES[i], *values, TRUE);
    }
    g_free(hip_resolve_masks());
    for (guint ordinal = 0; ordinal < 3; ordinal++) {
        g_autofree char *entry = hip_mask_entry(ordinal);
        g_assert(!strchr(entry, ','));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_auto(GStrv) lines = g_strsplit(*text ? text : "\n", "\n", 0);
    check_list(lines[0]);
    DrillPlan plan;
    g_assert(!drill_parse(lines[0], &plan, NULL) ||
             (plan.device >= 0 && plan.after >= 0 && plan.rate >= 0 && plan.rate <= 1));
    check_masks(lines + 1);
    return 0;
}
