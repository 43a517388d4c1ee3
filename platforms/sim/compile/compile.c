/* Kernel sources to a shared object, with the host's C++ compiler: preprocess, rewrite, compile. */
#include "base/files.h"
#include "platforms/sim/compile/rewrite.h"
#include "platforms/sim/compile/unsupported.h"
#include "platforms/sim/module.h"

#include <stdlib.h>

typedef struct {
    const CompileRequest *request;
    Compilation *compilation;
    char *compiler;
    bool is_clang;
    bool has_hooks;   /* every access calls the runtime */
    GPtrArray *units; /* the Tokens of each source */
    bool has_std;     /* the prelude has the C++ headers that nvcc includes unasked */
} Build;

static bool is_debugged(void)
{
    return g_getenv(GDB_VARIABLE) && *g_getenv(GDB_VARIABLE);
}

static char *identify(const CompileRequest *request, Result *result)
{
    g_autofree char *compiler = toolchain_find("CXX", "c++");
    if (!compiler) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "the simulator needs a C++ compiler; install g++, or set CXX");
        return NULL;
    }
    /* An image for gdb is built differently, and names its sources by their full paths. */
    return g_strconcat(toolchain_version(compiler), is_debugged() ? request->root : "", NULL);
}

static void add_format(GStrvBuilder *arguments, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void add_format(GStrvBuilder *arguments, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *argument = g_strdup_vprintf(format, values);
    va_end(values);
    g_strv_builder_add(arguments, argument);
}

/* The flags that bear on the meaning of a source, with nvcc's long names for them. The others are
 * for the vendor's compiler. A value may be joined to its flag, by `=` too, or follow it. */
static void add_task_flags(GStrvBuilder *arguments, char **flags)
{
    static const char *const SPELLINGS[][2] = {{"-D", "--define-macro"},
                                               {"-U", "--undefine-macro"},
                                               {"-I", "--include-path"},
                                               {"-isystem", "--system-include"},
                                               {"-include", "--pre-include"}};
    for (char **flag = flags; *flag; flag++) {
        for (size_t i = 0; i < 2 * G_N_ELEMENTS(SPELLINGS); i++) {
            const char *spelling = SPELLINGS[i / 2][i % 2];
            if (!g_str_has_prefix(*flag, spelling))
                continue;
            const char *joined = *flag + strlen(spelling);
            const char *value = *joined ? joined + (*joined == '=') : flag[1] ? *++flag : "";
            g_strv_builder_add_many(arguments, SPELLINGS[i / 2][0], value, NULL);
            break;
        }
    }
}

static GStrvBuilder *start_arguments(const Build *build)
{
    const char *root = build->request->root;
    GStrvBuilder *arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, build->compiler, "-w", "-fPIC", NULL);
    /* Our headers need C++17. */
    g_autofree char *flags = g_strjoinv(" ", build->request->flags);
    bool is_newer = g_regex_match_simple("-std[= ]\\w+\\+\\+2", flags, 0, 0);
    g_strv_builder_add(arguments, is_newer ? "-std=gnu++20" : "-std=gnu++17");
    /* The image names files from the project root, so that it can be used anywhere. */
    if (!is_debugged())
        add_format(arguments, "-ffile-prefix-map=%s=.", root);
    return arguments;
}

static char *unit_path(const Build *build, guint unit, const char *extension)
{
    return g_strdup_printf("%s/unit%u.%s", build->compilation->scratch, unit, extension);
}

static bool run_preprocessor(const Build *build, guint unit, bool only_lists)
{
    const char *scratch = build->compilation->scratch, *vendor = IS_CUDA ? "cuda" : "hip";
    g_autoptr(GStrvBuilder) arguments = start_arguments(build);
    g_strv_builder_add_many(arguments, "-include", "cordon/sim/prelude.h", NULL);
    add_task_flags(arguments, build->request->flags);
    add_format(arguments, "-isystem%s" FILES_HEADERS "/cordon/sim/%s", files_prefix(), vendor);
    add_format(arguments, "-isystem%s" FILES_HEADERS, files_prefix());
    add_format(arguments, "-isystem%s/absent", scratch);
    toolchain_add_each(arguments, "-I", build->request->includes);
    add_format(arguments, "-DCORDON_SIM_WARP_SIZE=%d", WARP_SIZE);
    add_format(arguments, "-DCORDON_SIM_CHECKS=%d", build->request->has_checks);
    add_format(arguments, "-DCORDON_SIM_HOOKS=%d", build->has_hooks);
    add_format(arguments, "-DCORDON_SIM_STD=%d", build->has_std);
    if (!build->is_clang)
        g_strv_builder_add(arguments, "-ftrack-macro-expansion=0");
    g_autofree char *source = unit_path(build, unit, "cc");
    g_autofree char *rule = unit_path(build, unit, only_lists ? "names" : "d");
    g_autofree char *output = unit_path(build, unit, "ii");
    g_strv_builder_add_many(arguments, "-U_FORTIFY_SOURCE", "-MF", rule, source, NULL);
    /* With no system directories, the rule names each header from there as the source does. */
    if (only_lists)
        g_strv_builder_add_many(arguments, "-nostdinc", "-M", "-MG", NULL);
    else
        g_strv_builder_add_many(arguments, "-E", "-MD", "-o", output, NULL);
    return toolchain_run(arguments, build->request, build->compilation);
}

/* Many sources include a vendor's header that their kernels do not need, and the real one would not
 * compile. Returns whether there are new stand-ins for such headers. */
static bool stand_in_for_headers(const Build *build, guint unit)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    Compilation listing = {.scratch = build->compilation->scratch, .inputs = names};
    Build lister = *build;
    lister.compilation = &listing;
    g_autofree char *rule = unit_path(build, unit, "names");
    bool is_listed =
        run_preprocessor(&lister, unit, true) && toolchain_collect(NULL, rule, &listing);
    bool has_written = false;
    for (guint i = 0; is_listed && i < names->len; i++) {
        const char *text = unsupported_stand_in(names->pdata[i]);
        g_autofree char *path = g_build_filename(listing.scratch, "absent", names->pdata[i], NULL);
        g_autofree char *directory = g_path_get_dirname(path);
        if (text && !g_file_test(path, G_FILE_TEST_EXISTS) &&
            g_mkdir_with_parents(directory, 0777) == 0)
            has_written |= toolchain_write(path, text, &listing);
    }
    result_clear(&listing.result);
    return has_written;
}

static Tokens *preprocess_unit(const Build *build, guint unit)
{
    g_autofree char *path = unit_path(build, unit, "ii");
    g_autoptr(GError) error = NULL;
    char *text = NULL;
    if (run_preprocessor(build, unit, false) && !g_file_get_contents(path, &text, NULL, &error))
        result_set(&build->compilation->result, OUTCOME_ENVIRONMENT_ERROR, "%s", error->message);
    g_autoptr(Tokens) tokens = text ? tokens_new(text) : NULL;
    if ((tokens && !unsupported_has_vendor_header(tokens)) || !stand_in_for_headers(build, unit))
        return g_steal_pointer(&tokens);
    result_clear(&build->compilation->result);
    return preprocess_unit(build, unit);
}

static bool preprocess(Build *build)
{
    g_ptr_array_set_size(build->units, 0);
    for (guint unit = 0; build->request->sources[unit]; unit++) {
        Tokens *tokens = preprocess_unit(build, unit);
        if (!tokens)
            return false;
        g_ptr_array_add(build->units, tokens);
    }
    return true;
}

static bool mentions(const Build *build, bool in_users_text, const char *word)
{
    for (guint unit = 0; unit < build->units->len; unit++) {
        const Tokens *tokens = build->units->pdata[unit];
        for (const Token *token = tokens->at; token < tokens->at + tokens->last; token++)
            if (token_is(token, word) && (token->is_users || !in_users_text))
                return true;
    }
    return false;
}

/* Only the preprocessed text shows what the prelude must hold, so this may take two rounds. */
static bool translate(Build *build)
{
    if (!preprocess(build))
        return false;
    build->has_std = mentions(build, true, "std") || mentions(build, true, "new");
    /* A loop that waits on volatile memory gives way only in a hook. */
    bool needs_hooks = !build->has_hooks && mentions(build, true, "volatile");
    build->has_hooks |= needs_hooks;
    if ((build->has_std || needs_hooks) && !preprocess(build))
        return false;
    for (guint unit = 0; unit < build->units->len; unit++) {
        Tokens *tokens = build->units->pdata[unit];
        if (!build->is_clang &&
            !unsupported_check_attributes(tokens, build->request, &build->compilation->result))
            return false;
        prune(tokens);
        rewrite(tokens, build->request);
        g_autofree char *path = unit_path(build, unit, "ii"), *text = tokens_join(tokens);
        g_autofree char *rule = unit_path(build, unit, "d");
        if (!toolchain_write(path, text, build->compilation) ||
            !toolchain_collect(NULL, rule, build->compilation))
            return false;
    }
    return true;
}

static void add_hooks(GStrvBuilder *arguments, const Build *build)
{
    g_strv_builder_add_many(arguments, "-fsanitize=thread,alignment,return", "-fno-builtin-memcpy",
                            "-fno-builtin-memmove", "-fno-builtin-memset",
                            "-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset",
                            "-Wl,--wrap=__ubsan_handle_type_mismatch_v1",
                            "-Wl,--wrap=__ubsan_handle_missing_return", NULL);
    if (build->is_clang)
        g_strv_builder_add_many(arguments, "-fno-sanitize-link-runtime", "-mllvm",
                                "-tsan-distinguish-volatile", "-mllvm",
                                "-tsan-instrument-func-entry-exit=0", "-mllvm",
                                "-tsan-instrument-read-before-write", NULL);
    else
        g_strv_builder_add_many(arguments, "--param=tsan-distinguish-volatile=1",
                                "--param=tsan-instrument-func-entry-exit=0", NULL);
}

static bool link_image(const Build *build)
{
    g_autofree char *image = unit_path(build, 0, "so");
    g_autoptr(GStrvBuilder) arguments = start_arguments(build);
    /* Level 1 neither merges nor copies much, so each access keeps its line. addr2line
     * 2.40 misreads the file names of DWARF 5. */
    g_strv_builder_add_many(
        arguments, is_debugged() ? "-O0" : "-O1", "-gdwarf-4", is_debugged() ? "-g2" : "-g1",
        "-pipe", "-fvisibility=hidden", "-fno-strict-aliasing", "-fno-math-errno",
        "-ffp-contract=off", "-fno-plt", "-fno-stack-protector", "-fstack-clash-protection",
        "-fno-threadsafe-statics", "-Wno-narrowing", "-ffunction-sections", "-fdata-sections",
        "-shared", "-nodefaultlibs",
        "-Wl,--gc-sections,--wrap=__assert_fail,--wrap=malloc,--wrap=free", "-o", image, NULL);
    for (guint unit = 0; unit < build->units->len; unit++) {
        g_autofree char *source = unit_path(build, unit, "ii");
        g_strv_builder_add(arguments, source);
    }
    for (int i = 0; build->request->kernels[i]; i++)
        add_format(arguments, "-Wl,--undefined=cordon_signature_%d", i);
    /* Lanes that name no mask are put in order by their addresses in the code. */
    if (!build->is_clang)
        g_strv_builder_add_many(arguments, "-fno-gnu-unique", "-fno-reorder-blocks", NULL);
    if (build->has_std)
        g_strv_builder_add_many(arguments,
                                "-Wl,--wrap=_Znwm,--wrap=_Znam,--wrap=_ZdlPv,--wrap=_ZdaPv",
                                "-Wl,--wrap=_ZdlPvm,--wrap=_ZdaPvm", NULL);
    if (build->has_hooks)
        add_hooks(arguments, build);
    else if (!is_debugged())
        g_strv_builder_add_many(arguments, "-O2", "-fpeel-loops",
                                build->is_clang ? NULL : "-funswitch-loops", NULL);
    /* Otherwise the runner has all that is needed, and reading libraries takes the linker long. */
    if (mentions(build, false, "std") || mentions(build, true, "throw") ||
        mentions(build, true, "try") || mentions(build, true, "virtual") ||
        mentions(build, true, "delete"))
        g_strv_builder_add_many(arguments, "-lstdc++", "-lm", "-lc", "-lgcc_s", NULL);
    else
        g_strv_builder_add(arguments, "-fno-exceptions");
    g_strv_builder_add(arguments, "-lgcc");
    return toolchain_run(arguments, build->request, build->compilation) &&
           toolchain_collect(image, NULL, build->compilation);
}

static bool compile(const CompileRequest *request, Compilation *compilation)
{
    if (request->libraries && request->libraries[0]) {
        g_autofree char *library = g_strconcat("the library ", request->libraries[0], NULL);
        return sim_skip(&compilation->result, request->kernel_places[0], library);
    }
    g_autofree char *compiler = toolchain_find("CXX", "c++");
    g_autoptr(GPtrArray) units = g_ptr_array_new_with_free_func((GDestroyNotify)tokens_free);
    Build build = {request,
                   compilation,
                   compiler,
                   strstr(toolchain_version(compiler), "clang"),
                   .has_hooks = request->has_checks,
                   .units = units};
    g_auto(GStrv) texts = toolchain_units(request, request->is_call ? "cordon/host_function.h"
                                                                    : "cordon/sim/kernel.h");
    for (guint unit = 0; texts[unit]; unit++) {
        g_autofree char *path = unit_path(&build, unit, "cc");
        if (!toolchain_write(path, texts[unit], compilation))
            return false;
    }
    for (int i = 0; request->kernels[i]; i++)
        g_ptr_array_add(compilation->symbols, g_strdup_printf("cordon_kernel_%d", i));
    if (translate(&build) && link_image(&build))
        return true;
    compilation->is_disputable = unsupported_explain(units, request, &compilation->result);
    return false;
}

const Toolchain sim_toolchain = {.identify = identify,
                                 .compile = compile,
                                 .judge = IS_CUDA ? "cuda" : "hip",
                                 .judge_arch = IS_CUDA ? "sm_90" : "gfx90a"};
