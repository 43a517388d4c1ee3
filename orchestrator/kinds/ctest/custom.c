/* The settings of a build tree that CTest acts on but does not list: the default time limit in
 * DartConfiguration.tcl, and the commands that CTestCustom.cmake has it run around the tests. */
#include "base/text.h"
#include "orchestrator/kinds/ctest/ctest.h"

#include <string.h>

#define PRE_TEST "CTEST_CUSTOM_PRE_TEST"
#define POST_TEST "CTEST_CUSTOM_POST_TEST"

/* Of two names, CTest reads the first that exists. NULL if neither does. */
static char *read_either(const char *directory, const char *name, const char *other, char **path)
{
    char *text = NULL;
    *path = g_build_filename(directory, name, NULL);
    if (g_file_get_contents(*path, &text, NULL, NULL) || !other)
        return text;
    g_free(*path);
    return read_either(directory, other, NULL, path);
}

int64_t ctest_default_timeout_ms(const char *directory)
{
    g_autofree char *path = NULL;
    g_autofree char *text =
        read_either(directory, "CTestConfiguration.ini", "DartConfiguration.tcl", &path);
    g_autofree char *seconds =
        text ? text_find("(?ms).*^[ \\t]*TimeOut:[ \\t]*\\K\\d*", text) : NULL;
    return seconds ? (int64_t)MIN(g_ascii_strtod(seconds, NULL) * 1000, G_MAXINT) : 0;
}

char *ctest_find_hooks_file(const char *directory)
{
    g_autofree char *path = NULL;
    g_autofree char *text = read_either(directory, "CTestCustom.cmake", "CTestCustom.ctest", &path);
    bool may_set_them =
        text && g_regex_match_simple("^[^#\\n]*(_(PRE|POST)_TEST|(?i)include\\s*\\()", text,
                                     G_REGEX_RAW | G_REGEX_MULTILINE, 0);
    return may_set_them ? g_steal_pointer(&path) : NULL;
}

/* The file is a CMake script, so only CTest can evaluate it; but most versions run the commands
 * even when they only list. So the listing is taken in a scratch tree, which reads the real one and
 * turns each command into a test that has the command line as its one argument. Links to the real
 * tree's files keep the script's relative paths working. */
#define LIST_HOOKS(variable)                                                                       \
    "foreach(line $ENV{" variable "})\n"                                                           \
    "  add_test(" variable " /bin/sh \"${line}\")\n"                                               \
    "endforeach()\n"

/* clang-format off */
const char CTEST_HOOKS_SCRIPT[] =
    "case $TMPDIR in */cordon-*) ;; *) echo 'TMPDIR cannot be written' >&2; exit 1 ;; esac\n"
    "cd \"$TMPDIR\" && ln -s \"$CORDON_CTEST_TREE\"/* . && set -C || exit\n"
    "rm -f CTestCustom.* CTestTestfile.cmake CTestConfiguration.ini DartConfiguration.tcl Testing\n"
    "cat >CTestCustom.cmake <<'END' || exit\n"
    "include(\"$ENV{CORDON_CTEST_CUSTOM}\")\n"
    "foreach(name " PRE_TEST " " POST_TEST ")\n"
    "  set(ENV{${name}} \"${${name}}\")\n"
    "  unset(${name})\n"
    "endforeach()\n"
    "END\n"
    "cat >CTestTestfile.cmake <<'END' || exit\n"
    LIST_HOOKS(PRE_TEST)
    "subdirs(\"$ENV{CORDON_CTEST_TREE}\")\n"
    LIST_HOOKS(POST_TEST)
    "END\n";
/* clang-format on */

/* As CMake's ParseArguments: a quote counts only at the start of a word, and a backslash only
 * outside quotes. */
static json_t *split_words(const char *line)
{
    json_t *words = json_array();
    while (*(line += strspn(line, " \t"))) {
        g_autoptr(GString) word = g_string_new(NULL);
        const char *ends = *line == '"' ? "\"" : *line == '\'' ? "'" : " \t";
        bool is_quoted = !ends[1];
        for (line += is_quoted; !strchr(ends, *line); line++) {
            line += !is_quoted && *line == '\\' && line[1];
            g_string_append_c(word, *line);
        }
        line += *line != '\0';
        json_array_append_new(words, json_string(word->str));
    }
    return words;
}

static bool is_named(const json_t *test, const char *name)
{
    return g_strcmp0(json_get_text(test, "name"), name) == 0;
}

static void add_fixture(json_t *properties, const char *role, const char *fixture)
{
    if (!json_object_get(properties, role))
        json_object_set_new(properties, role, json_array());
    json_array_append_new(json_object_get(properties, role), json_string(fixture));
}

/* The names of these fixtures have a semicolon, which keeps them apart from the user's. */
void ctest_link_hooks(const char *directory, const json_t *tests, const json_t *properties)
{
    /* The hooks are listed first and last. */
    if (!is_named(json_array_get(tests, 0), PRE_TEST) &&
        !is_named(json_array_get(tests, json_array_size(tests) - 1), POST_TEST))
        return;
    g_autofree char *last_hook = NULL;
    size_t i;
    json_t *test;
    json_array_foreach (tests, i, test) {
        json_t *own = json_array_get(properties, i);
        bool is_pre = is_named(test, PRE_TEST), is_post = is_named(test, POST_TEST);
        add_fixture(own,
                    is_pre    ? "FIXTURES_SETUP"
                    : is_post ? "FIXTURES_CLEANUP"
                              : "FIXTURES_REQUIRED",
                    ";suite");
        const char *line = json_string_value(json_array_get(json_object_get(test, "command"), 1));
        if (!(is_pre || is_post) || !line)
            continue;
        json_object_set_new(test, "command", split_words(line));
        json_object_set_new(own, "WORKING_DIRECTORY", json_string(directory));
        /* CTest stops at the first command that fails. */
        if (last_hook)
            add_fixture(own, "FIXTURES_REQUIRED", last_hook);
        g_free(last_hook);
        last_hook = g_strdup_printf(";%zu", i);
        add_fixture(own, "FIXTURES_SETUP", last_hook);
    }
}
