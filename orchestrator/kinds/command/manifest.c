/* Reads a command task's manifest. */
#include "orchestrator/kinds/command/command.h"

#include <string.h>

const char *const COMMAND_KEYS[] = {"command",    "build",      "skip_code", "pass_regex",
                                    "fail_regex", "skip_regex", "metrics",   "cwd",
                                    "locks",      "alone",      NULL};

void command_free(void *data)
{
    CommandTask *command = data;
    g_strfreev(command->argv);
    g_strfreev(command->build);
    g_free(command->cwd);
    for (int i = 0; i < PATTERN_COUNT; i++)
        g_free(command->patterns[i]);
    g_clear_pointer(&command->limits, g_array_unref);
    g_free(command->where);
    g_free(command->build_where);
    g_free(command);
}

/* `command: [make, check]` builds too, so any file of a build system counts. */
static bool has_build_files(const char *directory)
{
    static const char *const FILES[] = {
        "Makefile",    "makefile",    "GNUmakefile", "CMakeLists.txt",
        "build.ninja", "meson.build", NULL};
    bool has_any = false;
    for (const char *const *name = FILES; !has_any && *name; name++) {
        g_autofree char *path = g_build_filename(directory, *name, NULL);
        has_any = g_file_test(path, G_FILE_TEST_EXISTS);
    }
    return has_any;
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
    manifest_check_pattern(document, list, pattern);
    return pattern;
}

static char *read_cwd(const Manifest *manifest)
{
    const Node *node = manifest_field(manifest, "cwd");
    const char *text = field_text(manifest->document, node);
    const char *from =
        document_inherits(manifest->document, node) ? manifest->root : manifest->task->directory;
    char *path = text ? g_canonicalize_filename(text, from) : NULL;
    if (path && !g_file_test(path, G_FILE_TEST_IS_DIR))
        document_fail(manifest->document, node,
                      "there is no directory '%s'; give `cwd` a path from the %s, "
                      "which exists before the `build` runs",
                      text, from == manifest->root ? "project root" : "task's directory");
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

void command_read_program(const Manifest *manifest, const char *key)
{
    Document *document = manifest->document;
    CommandTask *command = command_of(manifest->task);
    command->argv = read_argv(document, manifest_field(manifest, key));
    command->build = read_argv(document, manifest_field(manifest, "build"));
    command->where = document_place(document, manifest_field(manifest, key));
    command->build_where =
        command->build ? document_place(document, manifest_field(manifest, "build")) : NULL;
    command->cwd = read_cwd(manifest);
    manifest->task->locks = read_locks(document, manifest_field(manifest, "locks"));
    manifest->task->runs_alone = field_flag(document, manifest_field(manifest, "alone"), false);
    manifest->task->builds_in_place =
        manifest->task->uses_where &&
        (command->build || has_build_files(manifest->task->directory));
}

void command_load(const Manifest *manifest)
{
    Document *document = manifest->document;
    CommandTask *command = manifest->task->data = g_new0(CommandTask, 1);
    manifest->task->free_data = command_free;
    command_read_program(manifest, "command");
    const Node *code = manifest_field(manifest, "skip_code");
    command->skip_code = code ? (int)field_integer(document, code, NULL, "skip_code", 1, 255) : -1;
    command->patterns[PATTERN_PASS] =
        read_pattern(document, manifest_field(manifest, "pass_regex"));
    command->patterns[PATTERN_FAIL] =
        read_pattern(document, manifest_field(manifest, "fail_regex"));
    command->patterns[PATTERN_SKIP] =
        read_pattern(document, manifest_field(manifest, "skip_regex"));
    command->limits = metrics_read_limits(document, manifest_field(manifest, "metrics"));
}
