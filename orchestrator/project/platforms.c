#include "orchestrator/project/platforms.h"

#include "base/text.h"

#include <sys/wait.h>

static const char *const NO_MASKS[] = {NULL};
static const char *const HIP_MASKS[] = {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
                                        "GPU_DEVICE_ORDINAL", NULL};

/* Ray requires the first, DeepSpeed and SGLang read the second, and vLLM wants the two equal. */
static const char *const HIP_INNER_MASKS[] = {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", NULL};

const char *const PLATFORM_MASKS[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                      "HIP_VISIBLE_DEVICES", NULL};

/* A hang may be a kernel's endless loop or a sick GPU, so it stays a crash and the probe decides.
 */
static const AbortCause HIP_ABORTS[] = {
    {"(Memory access fault|HW Exception) by GPU node.*\\bECC\\b.*", OUTCOME_DEVICE_ERROR},
    {"(Memory access fault|HW Exception) by GPU node.*(hang recovery|GPU Hang).*", OUTCOME_CRASH},
    {"Memory access fault by GPU node.*", OUTCOME_FAULT},
    {"aborting with error ?: \\KHSA_STATUS_ERROR_(MEMORY_|ILLEGAL_INSTRUCTION|EXCEPTION).*",
     OUTCOME_FAULT},
    {NULL},
};

/* Left to itself, Nsight Compute would lock the clocks of a GPU that others use after us. */
static const char *const NCU[] = {
    "ncu",      "--set",     "full", "--clock-control", "none", "--force-overwrite",
    "--export", "{}/report", NULL};
static const char *const ROCPROF[] = {
    "rocprofv3", "--kernel-trace",     "--stats", "--output-format",
    "csv",       "--output-directory", "{}",      "--",
    NULL};

const PlatformInfo PLATFORMS[PLATFORM_COUNT] = {
    {.name = "cuda",
     .has_sanitizer = true,
     .vendor = VENDOR_CUDA,
     .extension = ".cu",
     .arch_example = "sm_90",
     .mask_variable = "CUDA_VISIBLE_DEVICES",
     .other_masks = NO_MASKS,
     .pci_order_setting = "CUDA_DEVICE_ORDER=PCI_BUS_ID",
     .single_stream_setting = "CUDA_DEVICE_MAX_CONNECTIONS=1",
     .early_runners = 3,
     .profiler = NCU},
    {.name = "hip",
     .vendor = VENDOR_HIP,
     .extension = ".hip",
     .arch_example = "gfx90a",
     .mask_variable = "ROCR_VISIBLE_DEVICES",
     .other_masks = HIP_MASKS,
     .inner_masks = HIP_INNER_MASKS,
     .abort_variable = "HIP_SKIP_ABORT_ON_GPU_ERROR",
     .aborts = HIP_ABORTS,
     .profiler = ROCPROF},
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

unsigned platform_vendors_of(const char *source)
{
    unsigned vendors = 0;
    for (int i = 0; i < PLATFORM_COUNT; i++)
        vendors |= g_str_has_suffix(source, PLATFORMS[i].extension) ? PLATFORMS[i].vendor : 0;
    return vendors;
}

GStrv platform_profiler(const PlatformInfo *platform, const char *directory)
{
    GStrv words = g_strdupv((GStrv)platform->profiler);
    for (char **word = words; *word; word++) {
        g_autofree char *pattern = *word;
        *word = g_str_has_prefix(pattern, "{}") ? g_strconcat(directory, pattern + 2, NULL)
                                                : g_steal_pointer(&pattern);
    }
    return words;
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

void platform_explain_abort(const PlatformInfo *platform, int wait_status, const char *output,
                            Result *result)
{
    /* A shell turns its child's signal into an exit status. */
    int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status) - 128;
    if (result->outcome != OUTCOME_CRASH || signal != SIGABRT || !output)
        return;
    for (const AbortCause *cause = platform->aborts; cause && cause->pattern; cause++) {
        g_autofree char *line = text_find(cause->pattern, output);
        if (!line)
            continue;
        g_autofree char *doing = text_find("cordon: aborted in \\K.*", output);
        result_set(result, cause->outcome, "%s%s%s", doing ? doing : "", doing ? ": " : "", line);
        return;
    }
}
