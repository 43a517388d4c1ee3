#include "orchestrator/project/compile_options.h"

#include "base/files.h"
#include "orchestrator/project/paths.h"

#include <stdlib.h>
#include <string.h>

/* Response files may name further ones. */
enum { MAX_RESPONSE_FILES = 64, MAX_RESPONSE_BYTES = 1 << 20 };

typedef enum {
    USE_DROP,
    USE_DEFINE,
    USE_UNDEFINE,
    USE_INCLUDE,
    USE_SYSTEM_INCLUDE,
    USE_HEADER,
    USE_STANDARD,
    USE_RELOCATABLE,
    USE_HOST_OPTIONS, /* nvcc hands the value to the host compiler */
    USE_RESPONSE_FILE,
} OptionUse;

/* The options that take a value, which follows them or is joined by `=`. */
typedef struct {
    const char *names; /* between spaces */
    OptionUse use;
    bool may_be_joined; /* with no `=`, as in -DNAME */
} ValueOption;

static const ValueOption VALUE_OPTIONS[] = {
    {"-o --output-file -x --x -arch --gpu-architecture -code --gpu-code -gencode --generate-code "
     "--offload-arch --amdgpu-target --cuda-gpu-arch --Werror -Xcudafe -diag-suppress "
     "--diag-suppress -diag-error --diag-error -diag-warn --diag-warn -t --threads -keep-dir "
     "--keep-dir -odir --output-directory -Xfatbin -compress-mode --compress-mode -Xlinker "
     "--linker-options --optimize --dependency-output --dependency-target-name -include-pch",
     USE_DROP},
    {"-MF -MT -MQ", USE_DROP, true},
    {"-D --define-macro", USE_DEFINE, true},
    {"-U --undefine-macro", USE_UNDEFINE, true},
    {"-I --include-path -iquote", USE_INCLUDE, true},
    {"-isystem --system-include -idirafter", USE_SYSTEM_INCLUDE, true},
    {"-include --pre-include -imacros", USE_HEADER},
    {"-std --std", USE_STANDARD},
    {"-rdc --relocatable-device-code", USE_RELOCATABLE},
    {"-Xcompiler --compiler-options", USE_HOST_OPTIONS},
    {"-optf --options-file", USE_RESPONSE_FILE},
};

/* Options with no value that ask for relocatable device code. */
#define RELOCATABLE "^(-dc|--device-c|-fgpu-rdc)$"

/* Options with no value that choose outputs, debug information or warnings. */
#define DROPPED                                                                                    \
    "^(-c|--compile|-M(M?D|P)|--generate-(nonsystem-)?dependencies-with-compile|-g\\w*(-\\d)?|"    \
    "--debug|-W.*|--W.*|-w|--disable-warnings|-pedantic(-errors)?|-pipe|-pthread|--?keep|"         \
    "--?save-temps|--?src-in-ptx|--?res(ource)?-usage|-v|--verbose|--?forward-unknown-.*|"         \
    "--?(d?lto|dlink-time-opt)|-flto(=.*)?|-f(PI[CE]|pi[ce]|openmp.*|visibility.*|sanitize.*|"     \
    "(color-)?diagnostics.*)|--coverage)$"

/* The host compiler's options that change what a program means, or which intrinsics it may use. */
#define FOR_HOST                                                                                   \
    "^(-m(arch=.*|tune=.*|cpu=.*|(no-)?(avx|sse|ssse|fma|f16c|bmi|amx|popcnt|lzcnt)[\\w.-]*)|"     \
    "-f(no-)?((un)?signed-char|wrapv|strict-aliasing|fast-math|finite-math-only|fp-contract=.*|"   \
    "short-enums|ms-extensions|permissive))$"

typedef struct {
    const CompileCommand *command;
    const char *root;
    const char *vendor; /* whose compiler reads the words; NULL for a host compiler */
    json_t *options;
    GStrvBuilder *inputs;
    int *response_files; /* how many have been read */
    GError **error;
} Reader;

static bool matches(const char *pattern, const char *word)
{
    return g_regex_match_simple(pattern, word, G_REGEX_RAW, 0);
}

static bool is_nvcc(const Reader *reader)
{
    return g_strcmp0(reader->vendor, "cuda") == 0;
}

const char *compile_options_vendor(char *const *words)
{
    /* A launcher such as ccache may come before the compiler. */
    for (char *const *word = words; *word && **word != '-'; word++)
        if (matches("(^|/)(nvcc|hipcc)[^/]*$", *word))
            return matches("nvcc[^/]*$", *word) ? "cuda" : "hip";
    for (char *const *word = words; *word; word++)
        if (g_str_equal(*word, "-xhip") || (g_str_equal(*word, "-x") && !g_strcmp0(word[1], "hip")))
            return "hip";
    return NULL;
}

static void add(const Reader *reader, const char *key, const char *value)
{
    if (!json_object_get(reader->options, key))
        json_object_set_new(reader->options, key, json_array());
    json_array_append_new(json_object_get(reader->options, key), json_text(value));
}

/* Below the project root a path is kept relative, so that a cache serves any checkout. */
static char *find_path(const Reader *reader, const char *text)
{
    g_autofree char *joined = g_path_is_absolute(text)
                                  ? g_strdup(text)
                                  : g_build_filename(reader->command->directory, text, NULL);
    g_autofree char *real = realpath(joined, NULL), *plain = g_canonicalize_filename(joined, "/");
    return paths_from_root(reader->root, real ? real : plain);
}

/* nvcc splits a value at commas, except those that are escaped or within double quotes. */
static GStrv split_value(const Reader *reader, const char *value)
{
    g_autoptr(GStrvBuilder) parts = g_strv_builder_new();
    g_autoptr(GString) part = g_string_new(NULL);
    bool is_quoted = false;
    for (const char *at = value; *at; at++) {
        is_quoted ^= *at == '"';
        if (is_nvcc(reader) && *at == ',' && !is_quoted) {
            g_strv_builder_add(parts, part->str);
            g_string_truncate(part, 0);
            continue;
        }
        at += is_nvcc(reader) && *at == '\\' && at[1] == ',';
        g_string_append_c(part, *at);
    }
    g_strv_builder_add(parts, part->str);
    return g_strv_builder_end(parts);
}

static bool read_words(const Reader *reader, char *const *words);

static bool read_text(const Reader *reader, const char *text)
{
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) error = NULL;
    if (g_shell_parse_argv(text, NULL, &words, &error))
        return read_words(reader, words);
    return error->code == G_SHELL_ERROR_EMPTY_STRING ||
           error_set(reader->error, "has options with an open quote; configure the project again");
}

static bool read_response_file(const Reader *reader, const char *name)
{
    g_autofree char *shown = find_path(reader, name), *text = NULL;
    g_autofree char *path = g_canonicalize_filename(shown, reader->root);
    struct stat info;
    bool is_file = stat(path, &info) == 0 && S_ISREG(info.st_mode);
    if (++*reader->response_files > MAX_RESPONSE_FILES ||
        (is_file && info.st_size > MAX_RESPONSE_BYTES))
        return error_set(reader->error,
                         "has over %d response files, or one of over 1 MiB; check that %s does not "
                         "name itself",
                         MAX_RESPONSE_FILES, shown);
    if (!is_file || !g_file_get_contents(path, &text, NULL, NULL))
        /* CMake writes a C++20 source's module map only as it builds that source. */
        return g_str_has_suffix(path, ".modmap") ||
               error_set(reader->error,
                         "takes options from %s, which cannot be read; configure the project again",
                         shown);
    g_strv_builder_add(reader->inputs, path);
    return read_text(reader, g_strdelimit(text, "\r", ' '));
}

static void add_path(const Reader *reader, OptionUse use, const char *value)
{
    g_autofree char *path = find_path(reader, value);
    g_autofree char *absolute = g_canonicalize_filename(path, reader->root);
    /* A header that is not in the command's directory is looked for on the include path. */
    if (use == USE_HEADER)
        add(reader, "headers", g_file_test(absolute, G_FILE_TEST_EXISTS) ? path : value);
    else
        add(reader, use == USE_INCLUDE ? "includes" : "system_includes", path);
}

static bool take_value(const Reader *reader, OptionUse use, const char *value)
{
    Reader host = *reader;
    host.vendor = NULL;
    g_autofree char *macro = g_strconcat(use == USE_DEFINE ? "-D" : "-U", value, NULL);
    switch (use) {
    case USE_DROP:
        break;
    case USE_DEFINE:
    case USE_UNDEFINE:
        add(reader, "macros", macro);
        break;
    case USE_INCLUDE:
    case USE_SYSTEM_INCLUDE:
    case USE_HEADER:
        add_path(reader, use, value);
        break;
    case USE_STANDARD:
        json_object_set_new(reader->options, "standard", json_text(value));
        break;
    case USE_RELOCATABLE:
        json_object_set_new(reader->options, "relocatable", json_boolean(*value == 't'));
        break;
    case USE_HOST_OPTIONS:
        return read_text(&host, value);
    case USE_RESPONSE_FILE:
        return read_response_file(reader, value);
    }
    return true;
}

/* Sets `*value` to what is joined to the option, or to NULL if the value is the next word. */
static const ValueOption *find_option(const char *word, const char **value)
{
    for (size_t i = 0; i < G_N_ELEMENTS(VALUE_OPTIONS); i++) {
        const ValueOption *option = &VALUE_OPTIONS[i];
        for (const char *name = option->names; *name; name += strspn(name, " ")) {
            size_t length = strcspn(name, " ");
            const char *rest = strncmp(word, name, length) == 0 ? word + length : NULL;
            name += length;
            if (!rest || (*rest && *rest != '=' && !option->may_be_joined))
                continue;
            *value = *rest ? rest + (*rest == '=') : NULL;
            return option;
        }
    }
    return NULL;
}

/* An option that cordon does not know may change the code, so the vendor's compiler still gets it.
 * nvcc hands those that begin with -f or -m to the host compiler, but for a few of its own. */
static void take_flag(const Reader *reader, const char *word)
{
    bool is_for_host = !reader->vendor || (is_nvcc(reader) && matches("^-[fmO]", word) &&
                                           !matches("^-(fmad|ftz|maxrregcount|Ofc)", word));
    if (matches(RELOCATABLE, word))
        json_object_set_new(reader->options, "relocatable", json_true());
    else if (is_for_host && matches(FOR_HOST, word))
        add(reader, "host", word);
    else if (!is_for_host && !matches(DROPPED, word))
        add(reader, reader->vendor, word);
}

static bool is_the_source(const Reader *reader, const char *word)
{
    g_autofree char *own = find_path(reader, reader->command->file);
    g_autofree char *path = *word == '-' ? NULL : find_path(reader, word);
    return g_strcmp0(own, path) == 0;
}

/* These hand the next word to another tool, so that word is no option of the compiler's own. */
static bool is_for_other_tool(const char *word)
{
    return matches("^(-X\\w+|--\\w+-options|-mllvm)$", word);
}

static bool read_words(const Reader *reader, char *const *words)
{
    bool ok = true;
    for (char *const *word = words; ok && *word; word++) {
        /* CMake passes a precompiled header as `-Xclang -include -Xclang FILE`. */
        bool is_wrapped = g_str_equal(*word, "-Xclang") && word[1] && word[2] &&
                          g_str_has_prefix(word[1], "-include");
        const char *value = NULL;
        const ValueOption *option = find_option(word[is_wrapped], &value);
        word += is_wrapped ? 2 : 0;
        if (option) {
            g_auto(GStrv) parts = split_value(reader, value ? value : word[1] ? *++word : "");
            for (char **part = parts; ok && *part; part++)
                ok = !**part || take_value(reader, option->use, *part);
        } else if (g_str_equal(*word, "-Werror")) {
            word += is_nvcc(reader) && word[1] && *word[1] != '-';
        } else if (**word == '@') {
            ok = read_response_file(reader, *word + 1);
        } else if (is_for_other_tool(*word) && word[1]) {
            for (int i = 0; reader->vendor && i < 2; i++)
                add(reader, reader->vendor, word[i]);
            word++;
        } else if (**word && !is_the_source(reader, *word)) {
            take_flag(reader, *word);
        }
    }
    return ok;
}

json_t *compile_options_read(const CompileCommand *command, const char *root, GStrvBuilder *inputs,
                             GError **error)
{
    g_autoptr(json_t) options = json_object();
    Reader reader = {command,   root, compile_options_vendor(command->words), options, inputs,
                     &(int){0}, error};
    char *const *words = command->words;
    while (*words && **words != '-' && **words != '@')
        words++;
    return read_words(&reader, words) ? g_steal_pointer(&options) : NULL;
}
