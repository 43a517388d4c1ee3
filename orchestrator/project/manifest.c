/* Reads task.yaml, all but the part that cases.c evaluates. */
#include "base/text.h"
#include "orchestrator/kinds/kernel/cases.h"
#include "orchestrator/kinds/kernel/flags.h"
#include "orchestrator/project/fields.h"
#include "orchestrator/project/paths.h"
#include "orchestrator/project/task.h"
#include "orchestrator/project/units.h"
#include "runner/format/spawn.h"

#include <string.h>

#define KERNEL_KEYS                                                                                \
    "kernels", "cases", "tensors", "launch", "call", "link", "ranks", "golden", "rtol", "atol",    \
        "precision", "compiler", "defines", "include", "flags", "timing", "require_regex",         \
        "forbid_regex"
#define COMMAND_KEYS                                                                               \
    "command", "build", "skip_code", "pass_regex", "fail_regex", "skip_regex", "metrics", "cwd",   \
        "locks", "alone"
#define COMMON_KEYS                                                                                \
    "platforms", "simulate", "runtime", "env", "timeout", "retries", "tags", "devices",            \
        "requires", "uses"

enum { MAX_RETRIES = 100, MAX_RANKS = 64 };

typedef struct {
    Document *document;
    const char *root;
    Task *task;
} Reader;

static const Node *top(const Reader *reader, const char *key)
{
    return field(reader->document->root, key);
}

static char *read_path(const Reader *reader, const Node *node, const char *text, GFileTest kind)
{
    return paths_read_one(reader->document, reader->root, reader->task->directory, node, text,
                          kind);
}

static GStrv read_paths(const Reader *reader, const Node *list, GFileTest kind)
{
    return paths_read(reader->document, reader->root, reader->task->directory, list, kind);
}

/* A map of files is read with the tensors. */
static void read_golden(const Reader *reader, KernelTask *kernels)
{
    const Node *golden = top(reader, "golden");
    if (golden && golden->kind == NODE_MAP) {
        kernels->golden_kind = GOLDEN_FILES;
        kernels->golden = document_place(reader->document, golden);
        return;
    }
    const char *path = field_text(reader->document, golden);
    bool is_kernel = path && platform_vendors_of(path);
    if (!path || !(is_kernel || g_str_has_suffix(path, ".c") || g_str_has_suffix(path, ".py"))) {
        document_fail(
            reader->document, golden,
            "nothing to compare with; set `golden` to a .c, .py, .cu or .hip file, or a map "
            "such as {y: y.npy}");
        return;
    }
    kernels->golden_kind = is_kernel                       ? GOLDEN_KERNEL
                           : g_str_has_suffix(path, ".py") ? GOLDEN_PYTHON
                                                           : GOLDEN_C;
    kernels->golden = read_path(reader, golden, path, G_FILE_TEST_IS_REGULAR);
    if (g_strv_contains((const char *const *)kernels->sources, kernels->golden))
        document_fail(reader->document, golden,
                      "the golden is one of the `kernels`, so the check cannot fail; name another");
}

static void check_pattern(Document *document, const Node *node, const char *pattern)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GRegex) regex = spawn_pattern_new(pattern, &error);
    if (!regex)
        document_fail(document, node, "%s; escape special characters with \\", error->message);
}

static GStrv read_rules(Document *document, const Node *list)
{
    GStrv patterns = field_texts(document, list);
    for (guint i = 0; patterns[i]; i++)
        check_pattern(document, field_at(list, i), patterns[i]);
    return patterns;
}

static void read_timing(Document *document, const Node *node, KernelTask *kernels)
{
    static const char *const KEYS[] = {"margin", NULL};
    bool is_map = node && node->kind == NODE_MAP;
    if (!is_map && !field_flag(document, node, false))
        return;
    kernels->timing_where = document_place(document, node);
    if (is_map)
        field_check_keys(document, node, KEYS, "");
    const Node *margin = is_map ? field(node, "margin") : NULL;
    const char *text = margin ? field_text(document, margin) : "10%";
    char *unit = NULL;
    kernels->margin = g_ascii_strtod(text, &unit);
    unit += strspn(unit, " ");
    /* A bare 5 could mean 5% or 500%. */
    bool is_share = !*unit && kernels->margin < 1;
    kernels->margin /= is_share ? 1 : 100;
    if (!(kernels->margin > 0 && kernels->margin < 1000) || !(is_share || g_str_equal(unit, "%")))
        document_fail(document, margin, "'%s' is not a margin; write one such as 5%%", text);
}

static void read_kernel_task(const Reader *reader)
{
    static const char *const COMPILERS[] = {"auto", "rtc", "nvcc", "hipcc", NULL};
    Document *document = reader->document;
    KernelTask *kernels = reader->task->kernels = g_new0(KernelTask, 1);
    kernels->sources = read_paths(reader, top(reader, "kernels"), G_FILE_TEST_IS_REGULAR);
    kernels->compiler =
        COMPILERS[field_choice(document, top(reader, "compiler"), "compiler", COMPILERS, 0)];
    flags_read(document, reader->root, reader->task->directory, kernels);
    if (!kernels->sources[0])
        document_fail(document, top(reader, "kernels"),
                      "the task has no work; list its `kernels`, or give a `command`");
    const Node *given_ranks = top(reader, "ranks");
    int ranks =
        given_ranks ? (int)field_integer(document, given_ranks, NULL, "ranks", 1, MAX_RANKS) : 0;
    kernels->plans = cases_read(
        document, reader->task->runtime == RUNTIME_GRAPH ? WORK_GRAPH : WORK_STREAM, ranks);
    kernels->libraries = field_texts(document, top(reader, "link"));
    if (kernels->libraries[0] && !top(reader, "call"))
        document_fail(document, top(reader, "link"),
                      "`link` is for a task with a `call`; remove it");
    bool needs_linker = top(reader, "call") || g_strv_length(kernels->sources) > 1;
    if (needs_linker && g_str_equal(kernels->compiler, "rtc"))
        document_fail(document, top(reader, "compiler"),
                      "run-time compilers take one source and no host code; use `compiler: auto`");
    read_golden(reader, kernels);
    read_timing(document, top(reader, "timing"), kernels);
    kernels->required = read_rules(document, top(reader, "require_regex"));
    kernels->forbidden = read_rules(document, top(reader, "forbid_regex"));

    unsigned vendors = 0;
    for (char **source = kernels->sources; *source; source++)
        vendors |= platform_vendors_of(*source);
    reader->task->vendors = vendors ? vendors : VENDOR_CUDA;
    if (reader->task->devices > 1)
        document_fail(document, top(reader, "devices"),
                      "`devices` is for a `command`; kernels on several devices take `ranks`");
    reader->task->devices = MAX(ranks, 1);
}

static GStrv read_argv(Document *document, const Node *list)
{
    if (list && (!field_count(list) || (list->text && strpbrk(list->text, " \t\n"))))
        document_fail(document, list,
                      "a command is a list of words, such as [./test, --quick]; for a shell, write "
                      "[sh, -c, '...']");
    return list ? field_texts(document, list) : NULL;
}

/* A list matches where any of its members does. */
static char *read_pattern(Document *document, const Node *list)
{
    if (!field_count(list))
        return NULL;
    g_auto(GStrv) members = field_texts(document, list);
    /* Each member keeps its own flags and numbers its own groups. */
    g_autofree char *joined = g_strjoinv(")|(?:", members);
    char *pattern = members[1] ? g_strconcat("(?|(?:", joined, "))", NULL) : g_strdup(members[0]);
    check_pattern(document, list, pattern);
    return pattern;
}

static char *read_cwd(const Reader *reader)
{
    const Node *node = top(reader, "cwd");
    const char *text = field_text(reader->document, node);
    char *path = text ? g_canonicalize_filename(text, reader->task->directory) : NULL;
    if (path && !g_file_test(path, G_FILE_TEST_IS_DIR))
        document_fail(reader->document, node,
                      "there is no directory '%s'; give `cwd` a path from the task's directory, "
                      "which exists before the `build` runs",
                      text);
    return path;
}

static GStrv read_locks(Document *document, const Node *list)
{
    GStrv names = field_texts(document, list);
    for (char **name = names; *name; name++)
        if (!**name || strpbrk(*name, ",\n"))
            document_fail(document, list,
                          "'%s' is not the name of one lock; write a list such as [port, database]",
                          *name);
    return names;
}

static void read_command_task(const Reader *reader)
{
    Document *document = reader->document;
    CommandTask *command = reader->task->command = g_new0(CommandTask, 1);
    command->argv = read_argv(document, top(reader, "command"));
    command->build = read_argv(document, top(reader, "build"));
    command->where = document_place(document, top(reader, "command"));
    command->build_where = command->build ? document_place(document, top(reader, "build")) : NULL;
    const Node *code = top(reader, "skip_code");
    command->skip_code = code ? (int)field_integer(document, code, NULL, "skip_code", 1, 255) : -1;
    command->patterns[PATTERN_PASS] = read_pattern(document, top(reader, "pass_regex"));
    command->patterns[PATTERN_FAIL] = read_pattern(document, top(reader, "fail_regex"));
    command->patterns[PATTERN_SKIP] = read_pattern(document, top(reader, "skip_regex"));
    command->limits = metrics_read_limits(document, top(reader, "metrics"));
    command->cwd = read_cwd(reader);
    reader->task->locks = read_locks(document, top(reader, "locks"));
    reader->task->is_serial = field_flag(document, top(reader, "alone"), false);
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

static void read_common(const Reader *reader)
{
    Document *document = reader->document;
    Task *task = reader->task;
    const char *simulated = field_text(document, top(reader, "simulate"));
    if (simulated && platform_check_arch(simulated, NULL))
        task->simulated_arch = g_intern_string(simulated);
    else
        task->is_simulated = field_flag(document, top(reader, "simulate"), true);
    task->runtime = field_choice(document, top(reader, "runtime"), "runtime", RUNTIME_NAMES, 0);
    task->tags = field_texts(document, top(reader, "tags"));
    for (char **tag = task->tags; *tag; tag++)
        if (strchr(*tag, ','))
            document_fail(document, top(reader, "tags"),
                          "'%s' would be one tag, which --tag then misses; write [a, b]", *tag);
    task->uses = field_texts(document, top(reader, "uses"));
    task->uses_where = task->uses[0] ? document_place(document, top(reader, "uses")) : NULL;
    task->environment = read_environment(document, top(reader, "env"));
    task->timeout_ms = read_quantity(document, top(reader, "timeout"), units_parse_duration);
    task->requires = read_requirements(document, top(reader, "requires"));
    const Node *retries = top(reader, "retries"), *devices = top(reader, "devices");
    if (retries)
        task->retries = (int)field_integer(document, retries, NULL, "retries", 0, MAX_RETRIES);
    if (devices)
        task->devices = (int)field_integer(document, devices, NULL, "devices", 1, TASK_MAX_DEVICES);
}

static void read_platforms(const Reader *reader)
{
    static const char *const NAMES[] = {"cuda", "hip", NULL};
    static const Vendor VENDORS[] = {VENDOR_CUDA, VENDOR_HIP};
    const Node *list = top(reader, "platforms");
    if (!list)
        return;
    if (!field_count(list))
        document_fail(reader->document, list, "`platforms` is empty; list cuda, hip or both");
    reader->task->vendors = 0;
    for (guint i = 0; i < field_count(list); i++)
        reader->task->vendors |=
            VENDORS[field_choice(reader->document, field_at(list, i), "platform", NAMES, 0)];
}

static void check_keys(const Reader *reader, bool is_command)
{
    static const char *const ALL[] = {KERNEL_KEYS, COMMAND_KEYS, COMMON_KEYS, NULL};
    static const char *const KERNEL[] = {KERNEL_KEYS, NULL}, *const COMMAND[] = {COMMAND_KEYS,
                                                                                 NULL};
    const Node *root = reader->document->root;
    field_check_keys(reader->document, root, ALL, "");
    for (guint i = 0; root && i < root->keys->len; i++) {
        const Node *key = field_key(root, i);
        if (text_index(is_command ? KERNEL : COMMAND, key->text) >= 0)
            document_fail(reader->document, key, "`%s` is for a task with %s; remove it", key->text,
                          is_command ? "`kernels` and no `command`" : "a `command`");
    }
}

Task *task_load(const char *root, const char *directory, const char *file_name)
{
    g_autofree char *path = g_build_filename(directory, file_name, NULL);
    g_autofree char *name = paths_from_root(root, directory), *shown = paths_from_root(root, path);
    g_autoptr(Document) document = document_load(path, shown);
    if (!g_utf8_validate(path, -1, NULL))
        document_fail(document, NULL, "the path is not UTF-8; rename the directory");
    Task *task = task_new(name, directory);
    task->manifest = g_strdup(path);
    if (problem_is_described_by(document)) {
        task_take_submission(task, problem_read(document, directory));
        task->error = g_strdup(document->error);
        return task;
    }
    Reader reader = {document, root, task};
    bool is_command = top(&reader, "command");
    check_keys(&reader, is_command);
    read_common(&reader);
    if (is_command)
        read_command_task(&reader);
    else
        read_kernel_task(&reader);
    read_platforms(&reader);
    task->error = g_strdup(document->error);
    return task;
}
