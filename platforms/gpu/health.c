#include "platforms/gpu/health.h"

#include <inttypes.h>

void health_add(Health *health, Evidence evidence, char *phrase)
{
    health->evidence = MAX(health->evidence, evidence);
    GPtrArray *phrases = evidence == EVIDENCE_NONE ? health->notes : health->findings;
    if (g_ptr_array_find_with_equal_func(phrases, phrase, g_str_equal, NULL))
        g_free(phrase);
    else
        g_ptr_array_add(phrases, phrase);
}

void health_compare_ecc(Health *health, uint64_t *known, uint64_t count)
{
    /* A contained error raises the counter too, so a rise after one is no further evidence. */
    Evidence evidence =
        health->evidence == EVIDENCE_CONTAINED ? EVIDENCE_CONTAINED : EVIDENCE_HARDWARE;
    if (count > *known)
        health_add(health, evidence,
                   g_strdup_printf("uncorrectable ECC errors rose from %" PRIu64 " to %" PRIu64,
                                   *known, count));
    *known = count;
}

void health_add_holder(Health *health, unsigned pid, uint64_t bytes)
{
    g_ptr_array_add(health->holders,
                    bytes == UINT64_MAX
                        ? g_strdup_printf("process %u", pid)
                        : g_strdup_printf("process %u (%" PRIu64 " MiB)", pid, bytes >> 20));
}

GpuProcess *health_add_process(GArray *processes, unsigned pid, const char *gpu)
{
    GpuProcess process = {.pid = pid, .devices = g_array_new(FALSE, FALSE, sizeof(guint))};
    g_strlcpy(process.gpu, gpu, sizeof process.gpu);
    g_array_append_val(processes, process);
    return &g_array_index(processes, GpuProcess, processes->len - 1);
}
