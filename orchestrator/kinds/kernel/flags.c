#include "orchestrator/kinds/kernel/flags.h"

#include "orchestrator/project/fields.h"
#include "orchestrator/project/paths.h"

#include <string.h>

typedef enum {
    VALUE_INCLUDE,   /* joins the task's `include`, which the cache and the simulators need too */
    VALUE_MACRO,     /* is joined to its flag, the one form that every compiler takes */
    VALUE_DIRECTORY, /* is a directory, from the task's */
    VALUE_HEADER,    /* is a file from the task's directory, or else on the include path */
} ValueKind;

typedef struct {
    const char *spelling;
    ValueKind kind;
} KnownFlag;

/* The long names are nvcc's. */
static const KnownFlag KNOWN_FLAGS[] = {
    {"-I", VALUE_INCLUDE},
    {"--include-path", VALUE_INCLUDE},
    {"-D", VALUE_MACRO},
    {"-isystem", VALUE_DIRECTORY},
    {"--system-include", VALUE_DIRECTORY},
    {"-iquote", VALUE_DIRECTORY},
    {"-idirafter", VALUE_DIRECTORY},
    {"-L", VALUE_DIRECTORY},
    {"--library-path", VALUE_DIRECTORY},
    {"-include", VALUE_HEADER},
    {"--pre-include", VALUE_HEADER},
    {"-imacros", VALUE_HEADER},
};

typedef struct {
    Document *document;
    const Node *node;
    const char *root, *directory;
    GStrvBuilder *flags, *includes;
} FlagReader;

static const KnownFlag *find_flag(const char *word)
{
    for (size_t i = 0; i < G_N_ELEMENTS(KNOWN_FLAGS); i++)
        if (g_str_has_prefix(word, KNOWN_FLAGS[i].spelling) &&
            word[strlen(KNOWN_FLAGS[i].spelling)] != '-')
            return &KNOWN_FLAGS[i];
    return NULL;
}

static bool exists_in(const char *directory, const char *name)
{
    g_autofree char *path = g_canonicalize_filename(name, directory);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

/* An absolute path may be of a toolkit that only some hosts have, so it is not checked. A header
 * that is not beside the task is left to the compiler, unless that would find it from the root. */
static bool is_left_to_compiler(const FlagReader *reader, ValueKind kind, const char *value)
{
    return kind == VALUE_MACRO || (kind != VALUE_INCLUDE && g_path_is_absolute(value)) ||
           (kind == VALUE_HEADER && !exists_in(reader->directory, value) &&
            !exists_in(reader->root, value));
}

static void add_flag(const FlagReader *reader, const KnownFlag *flag, const char *value)
{
    GFileTest test = flag->kind == VALUE_HEADER ? G_FILE_TEST_IS_REGULAR : G_FILE_TEST_IS_DIR;
    g_autofree char *path = is_left_to_compiler(reader, flag->kind, value)
                                ? g_strdup(value)
                                : paths_read_one(reader->document, reader->root, reader->directory,
                                                 reader->node, value, test);
    bool is_long = flag->spelling[1] == '-';
    g_autofree char *joined = g_strconcat(flag->spelling, is_long ? "=" : "", path, NULL);
    if (flag->kind == VALUE_INCLUDE)
        g_strv_builder_add(reader->includes, path);
    else if (is_long || !flag->spelling[2])
        g_strv_builder_add(reader->flags, joined);
    else
        g_strv_builder_add_many(reader->flags, flag->spelling, path, NULL);
}

void flags_read(Document *document, const char *root, const char *directory, KernelTask *kernels)
{
    const Node *list = field(document->root, "flags");
    g_auto(GStrv) given = field_texts(document, list);
    g_auto(GStrv) listed =
        paths_read(document, root, directory, field(document->root, "include"), G_FILE_TEST_IS_DIR);
    if (list && list->text) {
        g_clear_pointer(&given, g_strfreev);
        if (!g_shell_parse_argv(list->text, NULL, &given, NULL))
            document_fail(
                document, list,
                "`flags` is empty or has an open quote; write a list such as [-O3, -lineinfo]");
    }
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new(), includes = g_strv_builder_new();
    g_strv_builder_addv(includes, (const char **)listed);
    FlagReader reader = {document, list, root, directory, flags, includes};
    for (char **word = given; word && *word; word++) {
        const KnownFlag *flag = find_flag(*word);
        if (!flag) {
            g_strv_builder_add(flags, *word);
            continue;
        }
        /* A value is joined to its flag, by `=` too, or follows it. */
        const char *rest = *word + strlen(flag->spelling);
        add_flag(&reader, flag, *rest || !word[1] ? rest + (*rest == '=') : *++word);
    }
    kernels->flags = g_strv_builder_end(flags);
    kernels->includes = g_strv_builder_end(includes);
}
