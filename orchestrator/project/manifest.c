#include "orchestrator/project/manifest.h"

#include "orchestrator/project/units.h"
#include "runner/format/spawn.h"

#include <string.h>

const char *const MANIFEST_COMMON_KEYS[] = {"platforms", "simulate", "runtime", "env",
                                            "timeout",   "retries",  "tags",    "devices",
                                            "requires",  "uses",     NULL};

enum { MAX_RETRIES = 100 };

void manifest_check_pattern(Document *document, const Node *node, const char *pattern)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GRegex) regex = spawn_pattern_new(pattern, &error);
    if (!regex)
        document_fail(document, node, "%s; escape special characters with \\", error->message);
}

static int64_t read_quantity(Document *document, const Node *node,
                             bool (*parse)(const char *, int64_t *, GError **))
{
    int64_t value = 0;
    g_autoptr(GError) error = NULL;
    if (node && !parse(field_text(document, node), &value, &error))
        document_fail(document, node, "%s", error->message);
    return value;
}

static Requirements *read_requirements(Document *document, const Node *map)
{
    static const char *const KEYS[] = {"arch", "memory", "programs", "env", NULL};
    if (!map)
        return NULL;
    field_check_keys(document, map, KEYS, "{arch: sm_80, memory: 16GB, programs: [python3]}");
    Requirements *requires = g_new(Requirements, 1);
    *requires = (Requirements){field_texts(document, field(map, "arch")),
                               read_quantity(document, field(map, "memory"), units_parse_size),
                               field_texts(document, field(map, "programs")),
                               field_texts(document, field(map, "env"))};
    g_autoptr(GError) error = NULL;
    for (char **arch = requires->archs; *arch && !error; arch++)
        if (!platform_check_arch(*arch, &error))
            document_fail(document, field(map, "arch"), "%s", error->message);
    return requires;
}

static GStrv read_environment(Document *document, const Node *map)
{
    guint count = field_map_size(document, map, "{NAME: value}");
    GStrv settings = g_new0(char *, count + 1);
    for (guint i = 0; i < count; i++) {
        const char *name = field_name(document, field_key(map, i));
        if (g_str_has_suffix(name, "_VISIBLE_DEVICES"))
            document_fail(document, field_key(map, i),
                          "cordon sets %s to the devices that it leased; remove it", name);
        settings[i] = g_strconcat(name, "=", field_text(document, field_value(map, i)), NULL);
    }
    return settings;
}

void manifest_read_common(const Manifest *manifest)
{
    Document *document = manifest->document;
    Task *task = manifest->task;
    const char *simulated = field_text(document, manifest_field(manifest, "simulate"));
    if (simulated && platform_check_arch(simulated, NULL))
        task->simulated_arch = g_intern_string(simulated);
    else
        task->is_simulated = field_flag(document, manifest_field(manifest, "simulate"), true);
    task->runtime =
        field_choice(document, manifest_field(manifest, "runtime"), "runtime", RUNTIME_NAMES, 0);
    task->tags = field_texts(document, manifest_field(manifest, "tags"));
    for (char **tag = task->tags; *tag; tag++)
        if (strchr(*tag, ','))
            document_fail(document, manifest_field(manifest, "tags"),
                          "'%s' would be one tag, which --tag then misses; write [a, b]", *tag);
    task->uses = field_texts(document, manifest_field(manifest, "uses"));
    task->uses_where =
        task->uses[0] ? document_place(document, manifest_field(manifest, "uses")) : NULL;
    task->environment = read_environment(document, manifest_field(manifest, "env"));
    task->timeout_ms =
        read_quantity(document, manifest_field(manifest, "timeout"), units_parse_duration);
    task->requires = read_requirements(document, manifest_field(manifest, "requires"));
    const Node *retries = manifest_field(manifest, "retries"),
               *devices = manifest_field(manifest, "devices");
    if (retries)
        task->retries = (int)field_integer(document, retries, NULL, "retries", 0, MAX_RETRIES);
    if (devices)
        task->devices = (int)field_integer(document, devices, NULL, "devices", 1, TASK_MAX_DEVICES);
}

void manifest_read_platforms(const Manifest *manifest)
{
    static const char *const NAMES[] = {"cuda", "hip", NULL};
    static const Vendor VENDORS[] = {VENDOR_CUDA, VENDOR_HIP};
    const Node *list = manifest_field(manifest, "platforms");
    if (!list)
        return;
    if (!field_count(list))
        document_fail(manifest->document, list, "`platforms` is empty; list cuda, hip or both");
    manifest->task->vendors = 0;
    for (guint i = 0; i < field_count(list); i++)
        manifest->task->vendors |=
            VENDORS[field_choice(manifest->document, field_at(list, i), "platform", NAMES, 0)];
}
