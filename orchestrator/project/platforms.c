#include "orchestrator/project/platforms.h"

static const char *const NO_MASKS[] = {NULL};
static const char *const HIP_MASKS[] = {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
                                        "GPU_DEVICE_ORDINAL", NULL};

const PlatformInfo PLATFORMS[PLATFORM_COUNT] = {
    {.name = "cuda",
     .vendor = VENDOR_CUDA,
     .extension = ".cu",
     .arch_example = "sm_90",
     .mask_variable = "CUDA_VISIBLE_DEVICES",
     .other_masks = NO_MASKS,
     .single_stream_setting = "CUDA_DEVICE_MAX_CONNECTIONS=1",
     .early_runners = 3},
    {.name = "hip",
     .vendor = VENDOR_HIP,
     .extension = ".hip",
     .arch_example = "gfx90a",
     .mask_variable = "ROCR_VISIBLE_DEVICES",
     .other_masks = HIP_MASKS},
    {.name = "cudasim", .vendor = VENDOR_CUDA, .is_simulated = true, .extension = ".cu"},
    {.name = "hipsim", .vendor = VENDOR_HIP, .is_simulated = true, .extension = ".hip"},
};

const char *const *platform_names(void)
{
    static const char *names[PLATFORM_COUNT + 1];
    for (int i = 0; i < PLATFORM_COUNT; i++)
        names[i] = PLATFORMS[i].name;
    return names;
}

bool platform_check_arch(const char *arch, GError **error)
{
    return g_regex_match_simple("^(sm_\\d+[a-z]?|gfx\\d[0-9a-f]+)$", arch, 0, 0) ||
           error_set(error, "'%s' is not an architecture; write one such as sm_80 or gfx90a", arch);
}

bool platform_has_arch(const PlatformInfo *platform, const char *arch)
{
    const char *example = platform->arch_example;
    return example && strncmp(arch, example, strcspn(example, G_CSET_DIGITS)) == 0;
}
