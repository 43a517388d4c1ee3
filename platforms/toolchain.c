#include "platforms/toolchain.h"

#include "base/declarations.h"
#include "base/files.h"
#include "base/host.h"
#include "base/secrets.h"
#include "base/text.h"
#include "platforms/build/options.h"
#include "platforms/build/prologue.h"
#include "platforms/build/undefined.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/wait.h>

enum { LOG_LIMIT_BYTES = 16 * 1024 };

/* What compilers say when the machine is at fault, not the sources. */
#define HOST_ERRORS                                                                                \
    HOST_DISK_IS_FULL                                                                              \
    "|cannot execute 'cc1|cannot find -l|"                                                         \
    "unable to find library -l|unsupported GNU version|Unsupported gpu architecture|"              \
    "Failed to preprocess host compiler properties|cannot find ROCm device library|"               \
    "cannot find HIP runtime|invalid target ID|invalid value for --gpu-architecture"

void compile_request_clear(CompileRequest *request)
{
    g_free(request->toolchain);
    g_free(request->root);
    g_free(request->compiler);
    g_free(request->arch);
    g_strfreev(request->sources);
    g_strfreev(request->includes);
    g_strfreev(request->defines);
    g_strfreev(request->flags);
    g_strfreev(request->kernels);
    g_strfreev(request->kernel_places);
    g_strfreev(request->c_sources);
    g_strfreev(request->kernel_uses);
    g_strfreev(request->refused_constants);
    g_strfreev(request->libraries);
    g_strfreev(request->library_files);
    json_decref(request->source_options);
    g_free(request->torch_python);
    g_strfreev(request->torch_libraries);
    json_decref(request->sandbox);
    g_strfreev(request->task_libraries);
    *request = (CompileRequest){0};
}

char *toolchain_find(const char *variable, const char *usual)
{
    const char *named = g_getenv(variable);
    char *whole = g_find_program_in_path(named && *named ? named : usual);
    g_auto(GStrv) words = NULL;
    if (whole || !named || !g_shell_parse_argv(named, NULL, &words, NULL))
        return whole;
    /* The variable is a command, such as "ccache gcc -m64". The compiler is the last word before
     * the options. A launcher before it is left out, since cordon has its own cache. */
    char **word = words;
    while (word[1] && word[1][0] != '-')
        word++;
    g_autofree char *program = g_find_program_in_path(*word);
    if (!program || !word[1])
        return g_steal_pointer(&program);
    GString *command = g_string_new(NULL);
    for (const char *next = program; next; next = *++word) {
        g_autofree char *quoted = g_shell_quote(next);
        g_string_append_printf(command, "%s ", quoted);
    }
    return g_string_free(command, FALSE);
}

/* Replaces a first argument that is a command from toolchain_find by its words. Such a command
 * begins with a quote, which an absolute path never does. */
static GStrv expand_command(char *const *argv)
{
    g_autoptr(GStrvBuilder) expanded = g_strv_builder_new();
    g_auto(GStrv) words = NULL;
    if (argv[0][0] == '\'' && g_shell_parse_argv(argv[0], NULL, &words, NULL)) {
        g_strv_builder_addv(expanded, (const char **)words);
        argv++;
    }
    g_strv_builder_addv(expanded, (const char **)argv);
    return g_strv_builder_end(expanded);
}

/* Returns what the program printed, or NULL. */
static char *capture(char **argv, int *wait_status, GError **error)
{
    /* The logs are searched for English words. */
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", TRUE);
    g_autofree char *out = NULL, *err = NULL;
    g_auto(GStrv) words = expand_command(argv);
    if (!g_spawn_sync(NULL, words, environment, G_SPAWN_DEFAULT, NULL, NULL, &out, &err,
                      wait_status, error))
        return NULL;
    return g_strconcat(err, out, NULL);
}

const char *toolchain_ask(char **argv)
{
    static GHashTable *answers;
    if (!answers)
        answers = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *question = g_strjoinv("\n", argv);
    if (!g_hash_table_contains(answers, question)) {
        char *text = capture(argv, NULL, NULL);
        g_hash_table_insert(answers, g_strdup(question), text ? text : "");
    }
    return g_hash_table_lookup(answers, question);
}

/* A script in a compiler's place can add options of its own, which `--version` does not show. So
 * its text counts, and so do the macros that it defines, for it may read options from elsewhere. */
static char *describe_wrapper(const char *program)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(program, FALSE, NULL);
    size_t size = file ? g_mapped_file_get_length(file) : 0;
    if (size < 2 || memcmp(g_mapped_file_get_contents(file), "#!", 2) != 0)
        return g_strdup("");
    g_autoptr(GString) text = g_string_new_len(g_mapped_file_get_contents(file), (gssize)size);
    g_string_append(text,
                    toolchain_ask((char *[]){(char *)program, "-dM", "-E", "-x", "c", "-", NULL}));
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
}

const char *toolchain_version(const char *command)
{
    g_auto(GStrv) words = expand_command((char *[]){(char *)command, NULL});
    GStatBuf info = {0};
    g_stat(words[0], &info);
    g_autofree char *wrapper = describe_wrapper(words[0]);
    /* The options are digested, because callers search this text for the compiler's name. */
    g_autofree char *options = g_strjoinv("\n", words + 1);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, options, -1);
    g_autofree char *version =
        g_strdup_printf("%s %ld%s%s", toolchain_ask((char *[]){(char *)command, "--version", NULL}),
                        (long)info.st_size, wrapper, words[1] ? digest : "");
    return g_intern_string(version);
}

void toolchain_add_each(GStrvBuilder *arguments, const char *prefix, char *const *values)
{
    for (; *values; values++) {
        g_autofree char *argument = g_strconcat(prefix, *values, NULL);
        g_strv_builder_add(arguments, argument);
    }
}

void toolchain_add_response_word(GString *text, const char *prefix, const char *value)
{
    g_string_append(text, prefix);
    for (; *value; value++)
        g_string_append_printf(text, g_ascii_isalnum(*value) ? "%c" : "\\%c", *value);
    g_string_append_c(text, '\n');
}

/* EDG front ends write file(12); editors and CI expect file:12. */
static char *tidy_log(const char *log, const char *root)
{
    /* Secrets go first, for the log is about to be cut. */
    g_autofree char *hidden = secrets_hide(log), *valid = g_utf8_make_valid(hidden, -1);
    g_autoptr(GString) text = g_string_new(valid);
    g_autofree char *root_prefix = g_strconcat(root, "/", NULL);
    if (root[1])
        g_string_replace(text, root_prefix, "", 0);
    g_autoptr(GRegex) place = g_regex_new("^(\\S.*?)\\((\\d+)\\): ", G_REGEX_MULTILINE, 0, NULL);
    return g_regex_replace(place, text->str, -1, 0, "\\1:\\2: ", 0, NULL);
}

bool toolchain_fail(const char *log, const CompileRequest *request, Compilation *compilation)
{
    g_autofree char *text = tidy_log(log, request->root);
    g_autoptr(GRegex) error_line = g_regex_new(
        "^\\S.*(\\berror\\b *(#[\\w-]+)?:|\\bfatal *:|undefined reference|multiple "
        "definition|cannot find -l|undefined symbol|recompile with -fPIC|file format not "
        "recognized|file not recognized|file too short).*$",
        G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *first = g_regex_match(error_line, text, 0, &match)
                                 ? g_match_info_fetch(match, 0)
                                 : g_strdup_printf("%s does not compile", request->sources[0]);
    /* Lines that quote the source are indented. */
    bool is_host = g_regex_match_simple("^(?=\\S).*(" HOST_ERRORS ")", text, G_REGEX_MULTILINE, 0);
    g_autofree char *undefined = undefined_symbol(first);
    if (undefined && !is_host && undefined_report(text, request, &compilation->result)) {
        compilation->lacks_symbols = true;
        return false;
    }
    result_clear(&compilation->result);
    result_add_detail(&compilation->result, "%.*s", LOG_LIMIT_BYTES, text);
    return result_set(&compilation->result,
                      is_host ? OUTCOME_ENVIRONMENT_ERROR : OUTCOME_BUILD_ERROR, "%.1000s", first);
}

/* Compiler drivers report a killed child in words, and then exit normally. */
static bool was_killed(int wait_status, const char *log)
{
    return WIFSIGNALED(wait_status) || WEXITSTATUS(wait_status) == 128 + SIGKILL ||
           g_regex_match_simple(HOST_MEMORY_IS_FULL, log, G_REGEX_RAW, 0);
}

char *toolchain_try(char **argv, Compilation *compilation, bool *has_succeeded)
{
    g_autoptr(GError) error = NULL;
    int status = 0;
    char *log = capture(argv, &status, &error);
    if (!log)
        result_set(&compilation->result, OUTCOME_ENVIRONMENT_ERROR, "%s", error->message);
    *has_succeeded = log && status == 0;
    compilation->killed = log && status != 0 && was_killed(status, log);
    return log;
}

bool toolchain_run(GStrvBuilder *arguments, const CompileRequest *request, Compilation *compilation)
{
    g_auto(GStrv) argv = g_strv_builder_end(arguments);
    bool ok = false;
    g_autofree char *log = toolchain_try(argv, compilation, &ok);
    return ok || (log && toolchain_fail(log, request, compilation));
}

/* Make's syntax: `target: a b\ c \` and so on, with `$` doubled. */
static void add_prerequisites(const char *rule, GPtrArray *inputs)
{
    const char *colon = strstr(rule, ": ");
    g_autoptr(GString) word = g_string_new(NULL);
    for (const char *at = colon ? colon + 1 : ""; *at; at++) {
        bool escaped =
            (*at == '\\' && at[1] && strchr(" #", at[1])) || (*at == '$' && at[1] == '$');
        at += escaped;
        if (escaped || !(g_ascii_isspace(*at) || (*at == '\\' && at[1] == '\n'))) {
            g_string_append_c(word, *at);
        } else if (word->len) {
            g_ptr_array_add(inputs, g_strdup(word->str));
            g_string_truncate(word, 0);
        }
    }
}

static GBytes *read_output(const char *path, Compilation *compilation)
{
    g_autoptr(GError) error = NULL;
    GBytes *content = files_read(path, &error);
    if (!content)
        result_set(&compilation->result, OUTCOME_BUILD_ERROR,
                   "the compiler wrote no output; check `flags` (%s)", error->message);
    return content;
}

bool toolchain_collect(const char *image_path, const char *rule_path, Compilation *compilation)
{
    g_autoptr(GBytes) rule = rule_path ? read_output(rule_path, compilation) : NULL;
    if (rule)
        add_prerequisites(g_bytes_get_data(rule, NULL), compilation->inputs);
    return (rule || !rule_path) &&
           (!image_path || (compilation->image = read_output(image_path, compilation)));
}

bool toolchain_write(const char *path, const char *text, Compilation *compilation)
{
    g_autoptr(GError) error = NULL;
    return files_write(path, text, -1, 0666, &error) ||
           result_set(&compilation->result, OUTCOME_ENVIRONMENT_ERROR, "%s", error->message);
}

/* A dtype parameter puts one of these types into a define or a kernel's template arguments, and a
 * generic source need not have included its header. */
static void include_types(GString *unit, const CompileRequest *request, char *const *uses)
{
    static const char *const HEADERS[][3] = {{"__half", "cuda_fp16.h", "hip/hip_fp16.h"},
                                             {"__nv_bfloat16", "cuda_bf16.h", NULL},
                                             {"__nv_fp8_e", "cuda_fp8.h", NULL},
                                             {"__hip_bfloat16", NULL, "hip/hip_bf16.h"},
                                             {"__hip_fp8_e", NULL, "hip/hip_fp8.h"}};
    g_autofree char *text = g_strjoinv(" ", (char **)uses);
    for (size_t i = 0; i < G_N_ELEMENTS(HEADERS); i++) {
        const char *header = HEADERS[i][g_str_has_prefix(request->toolchain, "hip") ? 2 : 1];
        if (header && strstr(text, HEADERS[i][0]))
            g_string_append_printf(unit, "#include <%s>\n", header);
    }
}

/* `homes` has a source's position for each kernel. */
static char *write_unit(const CompileRequest *request, const char *kernel_header, const int *homes,
                        char *const *prologues, int source)
{
    GString *unit = g_string_new(NULL);
    for (char **define = request->defines; *define; define++) {
        int name_length = (int)strcspn(*define, "=");
        const char *value = (*define)[name_length] ? *define + name_length + 1 : "1";
        g_string_append_printf(unit, "#define %.*s %s\n", name_length, *define, value);
    }
    g_autofree char *path = g_canonicalize_filename(request->sources[source], request->root);
    include_types(unit, request, request->defines);
    g_auto(SourceOptions) options = source_options_of(request, request->sources[source]);
    for (char **header = options.headers; *header; header++) {
        g_autofree char *whole = g_canonicalize_filename(*header, request->root);
        g_string_append_printf(unit, "#include \"%s\"\n",
                               g_file_test(whole, G_FILE_TEST_EXISTS) ? whole : *header);
    }
    g_string_append_printf(unit, "#include \"%s\"\n", path);
    include_types(unit, request, request->kernels);
    g_string_append_printf(unit, "#include <%s>\n", kernel_header);
    for (int i = 0; request->kernels[i]; i++)
        if (homes[i] == source)
            g_string_append(unit, prologues[i]);
    return g_string_free(unit, FALSE);
}

/* The first source whose text defines the name, or else mentions it. A wrong guess is an error from
 * the compiler, never another kernel. */
static int find_home(char *const *sources, const char *kernel)
{
    g_autofree char *bare = declarations_bare_name(kernel);
    g_autofree char *name = g_regex_escape_string(bare, -1);
    g_autofree char *mention = g_strdup_printf("\\b%s\\b", name);
    g_autofree char *definition = g_strconcat(mention, "\\s*\\([^;{}]*\\)\\s*\\{", NULL);
    int mentioned_in = -1;
    for (int i = 0; sources[i]; i++) {
        g_autofree char *text = NULL;
        if (!g_file_get_contents(sources[i], &text, NULL, NULL))
            continue;
        if (g_regex_match_simple(definition, text, G_REGEX_RAW, 0))
            return i;
        if (mentioned_in < 0 && g_regex_match_simple(mention, text, G_REGEX_RAW, 0))
            mentioned_in = i;
    }
    return MAX(mentioned_in, 0);
}

GStrv toolchain_units(const CompileRequest *request, const char *kernel_header)
{
    g_autofree int *homes = g_new0(int, g_strv_length(request->kernels) + 1);
    for (int i = 0; request->sources[1] && request->kernels[i]; i++)
        homes[i] = find_home(request->sources, request->kernels[i]);
    g_auto(GStrv) prologues = prologue_write_all(request);
    GStrv units = g_new0(char *, g_strv_length(request->sources) + 1);
    for (int i = 0; request->sources[i]; i++)
        units[i] = write_unit(request, kernel_header, homes, prologues, i);
    return units;
}
