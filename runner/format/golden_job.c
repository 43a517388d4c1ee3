#include "runner/format/golden_job.h"

json_t *golden_job_to_json(const GoldenJob *golden)
{
    return json_pack("{si so so so so sI sI}", "kind", golden->kind, "root",
                     json_text(golden->root), "directory", json_text(golden->directory), "identity",
                     json_text(golden->identity), "cache", json_text(golden->cache), "entry_bytes",
                     (json_int_t)golden->entry_bytes, "timeout_ms", (json_int_t)golden->timeout_ms);
}

void golden_job_from_json(const json_t *object, GoldenJob *golden)
{
    *golden = (GoldenJob){.kind = (GoldenKind)json_get_int(object, "kind"),
                          .root = g_strdup(json_get_text(object, "root")),
                          .directory = g_strdup(json_get_text(object, "directory")),
                          .identity = g_strdup(json_get_text(object, "identity")),
                          .cache = g_strdup(json_get_text(object, "cache")),
                          .entry_bytes = json_get_int(object, "entry_bytes"),
                          .timeout_ms = json_get_int(object, "timeout_ms")};
}

void golden_job_clear(GoldenJob *golden)
{
    g_free(golden->root);
    g_free(golden->directory);
    g_free(golden->identity);
    g_free(golden->cache);
}
