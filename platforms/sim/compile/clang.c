#include "platforms/sim/compile/clang.h"

#include "base/files.h"
#include "base/text.h"
#include "platforms/build/link.h"
#include "platforms/build/options.h"
#include "platforms/sim/compile/mend.h"
#include "platforms/sim/compile/translate.h"
#include "platforms/sim/compile/unsupported.h"

#include <dlfcn.h>
#include <string.h>

/* The simulator stands in for these, or skips the task when it calls them. */
#define VENDOR_LIBRARIES                                                                           \
    "^(cuda|cudart|cudadevrt|cublas|cublasLt|cudnn|cufft|curand|cusolver|cusparse|nccl|nvrtc|"     \
    "nvToolsExt|nvidia-ml|npp\\w+|amdhip64|hip(blas|blaslt|fft|rand|rtc|solver|sparse)|"           \
    "roc(blas|fft|rand|solver|sparse|tx64)|rccl|MIOpen|(c10|torch)_(cuda|hip))(_static)?$"

/* What one unit has turned out to need, by failing to compile without it. */
typedef struct {
    const ClangJob *job;
    guint number;
    bool has_std; /* the C++ headers that nvcc includes unasked, which take long to read */
    GHashTable
        *copies; /* by the path of a file, a copy in which what only nvcc accepts is mended */
} Unit;

static void add_format(GStrvBuilder *arguments, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void add_format(GStrvBuilder *arguments, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *argument = g_strdup_vprintf(format, values);
    va_end(values);
    g_strv_builder_add(arguments, argument);
}

/* Only the options that bear on the meaning of a source. The others are for the vendor's compiler.
 */
static void add_source_options(GStrvBuilder *arguments, const Unit *unit)
{
    const CompileRequest *request = unit->job->request;
    g_auto(SourceOptions) own = source_options_of(request, request->sources[unit->number]);
    g_strv_builder_addv(arguments, (const char **)own.macros);
    task_flags_add_preprocessing(arguments, request);
    toolchain_add_each(arguments, "-I", request->includes);
    source_options_add_includes(arguments, &own);
    /* Our headers need C++17. */
    g_auto(GStrv) standards = task_flag_values(request, "-std", "--std");
    bool is_newer = strstr(standards[0] ? standards[0] : source_options_standard(&own), "++2");
    g_strv_builder_add(arguments, is_newer ? "-std=gnu++20" : "-std=gnu++17");
}

/* Our headers for the language come before any toolkit that the task names. The toolkit's headers
 * for libraries come last but for our smaller versions of them. */
static void add_headers(GStrvBuilder *arguments, const Unit *unit)
{
    const ClangJob *job = unit->job;
    const char *vendor = IS_CUDA ? "cuda" : "hip";
    add_format(arguments, "-I%s" FILES_HEADERS "/cordon/sim/%s", files_prefix(), vendor);
    g_strv_builder_add_many(arguments, "-include", "cordon/sim/prelude.h", NULL);
    add_source_options(arguments, unit);
    add_format(arguments, "-isystem%s" FILES_HEADERS, files_prefix());
    if (job->toolkit) {
        add_format(arguments, "-idirafter%s/cccl", job->toolkit);
        add_format(arguments, "-idirafter%s", job->toolkit);
    }
    add_format(arguments, "-idirafter%s" FILES_HEADERS "/cordon/sim/%s-libraries", files_prefix(),
               vendor);
    add_format(arguments, "-idirafter%s" FILES_HEADERS "/cordon/sim/host-libraries",
               files_prefix());
    add_format(arguments, "-idirafter%s/absent", job->compilation->scratch);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, unit->copies);
    for (void *path, *copy; g_hash_table_iter_next(&iterator, &path, &copy);) {
        g_strv_builder_add_many(arguments, "-Xclang", "-remap-file", "-Xclang", NULL);
        add_format(arguments, "%s;%s", (const char *)path, (const char *)copy);
    }
}

static char *unit_path(const Unit *unit, const char *extension)
{
    return g_strdup_printf("%s/unit%u.%s", unit->job->compilation->scratch, unit->number,
                           extension);
}

static bool run_pass(const Unit *unit, bool is_host)
{
    const ClangJob *job = unit->job;
    const char *scratch = job->compilation->scratch;
    g_autofree char *source = unit_path(unit, "cu"), *rule = unit_path(unit, "d");
    g_autofree char *output =
        g_strdup_printf(is_host ? HOST_BITCODE : DEVICE_BITCODE, scratch, unit->number);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    /* Clang must not look at a toolkit: the simulator takes no code from one. The SDK's version
     * only chooses the calls that `<<<>>>` is made of. */
    g_strv_builder_add_many(arguments, job->clang, "-x", "cuda", "-nocudainc", "-nocudalib",
                            "--cuda-feature=+ptx85", "-Xclang", "-target-sdk-version=12.0", NULL);
    add_format(arguments, "--cuda-path=%s", scratch);
    add_format(arguments, "--cuda-gpu-arch=sm_%d%s", job->arch,
               job->arch == 90 && g_strcmp0(job->request->arch, "sm_90") != 0 ? "a" : "");
    g_strv_builder_add_many(arguments, "-O1", "-funroll-loops", "-Xclang", "-disable-llvm-passes",
                            "-Xclang", "-disable-lifetime-markers", "-fno-discard-value-names",
                            "-fmath-errno", "-ffp-contract=on", "-fno-threadsafe-statics",
                            "-fno-stack-protector", "-U_FORTIFY_SOURCE", "-Wno-everything",
                            "-Xclang", "-fcuda-allow-variadic-functions",
                            "-fdelayed-template-parsing", "-ferror-limit=50", NULL);
    /* addr2line 2.40 misreads the file names of DWARF 5. */
    g_strv_builder_add_many(arguments, "-gdwarf-4", "-gline-tables-only", NULL);
    /* The image names files from the project root, so that it can be used anywhere. */
    add_format(arguments, "-ffile-prefix-map=%s=.", job->request->root);
    /* Without some file as the device's code, clang would not list the host's stand-ins for it. */
    if (is_host)
        g_strv_builder_add_many(arguments, "--cuda-host-only", "-fPIC", "-Xclang",
                                "-fcuda-include-gpubinary", "-Xclang", source, NULL);
    else
        g_strv_builder_add(arguments, "--cuda-device-only");
    /* For device code, this names the type of each copy: see instrument_copies. */
    g_strv_builder_add_many(arguments, is_host ? "-fno-strict-aliasing" : "-Xclang",
                            is_host ? NULL : "-new-struct-path-tbaa", NULL);
    add_format(arguments, "-DCORDON_SIM_WARP_SIZE=%d", WARP_SIZE);
    add_format(arguments, "-DCORDON_SIM_ARCH=%d", job->arch);
    add_format(arguments, "-DCORDON_SIM_STD=%d", unit->has_std);
    add_headers(arguments, unit);
    g_strv_builder_add_many(arguments, "-MD", "-MF", rule, "-emit-llvm", "-c", source, "-o", output,
                            NULL);
    return toolchain_run(arguments, job->request, job->compilation) &&
           toolchain_collect(NULL, rule, job->compilation);
}

/* Many sources include a vendor's header that their kernels do not need. */
static bool stand_in_for_header(const Unit *unit, const char *log)
{
    g_autofree char *name = text_find("error: '\\K[^']+(?=' file not found)", log);
    const char *text = name ? unsupported_stand_in(name) : NULL;
    if (!text)
        return false;
    g_autofree char *path = g_build_filename(unit->job->compilation->scratch, "absent", name, NULL);
    g_autofree char *directory = g_path_get_dirname(path);
    return !g_file_test(path, G_FILE_TEST_EXISTS) && g_mkdir_with_parents(directory, 0777) == 0 &&
           files_write(path, text, -1, 0666, NULL);
}

/* Returns whether another try is worthwhile. No remedy is applied twice. */
static bool remedy(Unit *unit, const Result *result)
{
    if (result->outcome != OUTCOME_BUILD_ERROR || !result->detail)
        return false;
    bool has_changed =
        !unit->has_std && g_regex_match_simple("error: .*('std'|operator (new|delete))",
                                               result->detail, G_REGEX_RAW, 0);
    unit->has_std |= has_changed;
    g_auto(GStrv) lines = g_strsplit(result->detail, "\n", 0);
    g_autofree char *prefix = unit_path(unit, "");
    Mender mender = {unit->job->request->root, prefix, unit->copies};
    for (char **line = lines; *line && line[1]; line++)
        has_changed |= mend_error(&mender, *line, line[1]);
    return stand_in_for_header(unit, result->detail) || has_changed;
}

static bool compile_unit(const ClangJob *job, guint number, const char *text)
{
    g_autoptr(GHashTable) copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    Unit unit = {job, number, .copies = copies};
    g_autofree char *path = unit_path(&unit, "cu");
    if (!toolchain_write(path, text, job->compilation))
        return false;
    for (int pass = 0; pass <= job->request->is_call;) {
        if (run_pass(&unit, pass))
            pass++;
        else if (remedy(&unit, &job->compilation->result))
            result_clear(&job->compilation->result);
        else
            return false;
    }
    return true;
}

static bool compile_c(const ClangJob *job, guint number)
{
    g_autofree char *output = g_strdup_printf(C_BITCODE, job->compilation->scratch, number);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, job->clang, "-emit-llvm", "-O1", "-Xclang",
                            "-disable-llvm-passes", "-Wno-everything", "-Wno-error", "-gdwarf-4",
                            "-gline-tables-only", NULL);
    add_format(arguments, "-ffile-prefix-map=%s=.", job->request->root);
    if (job->toolkit)
        add_format(arguments, "-idirafter%s", job->toolkit);
    add_format(arguments, "-idirafter%s" FILES_HEADERS "/cordon/sim/host-libraries",
               files_prefix());
    return c_source_compile(arguments, job->request->c_sources[number], output, job->request,
                            job->compilation);
}

bool clang_compile(const ClangJob *job)
{
    g_auto(GStrv) texts = toolchain_units(
        job->request, job->request->is_call ? "cordon/host_function.h" : "cordon/gpu_kernel.h");
    for (guint number = 0; texts[number]; number++)
        if (!compile_unit(job, number, texts[number]))
            return false;
    for (guint number = 0; job->request->c_sources[number]; number++)
        if (!compile_c(job, number))
            return false;
    return true;
}

static bool is_vendors(const char *library)
{
    return g_regex_match_simple(VENDOR_LIBRARIES, library, G_REGEX_RAW, 0);
}

/* The runner has the maths library too, so that an image need not name it. */
static bool runner_provides(const char *symbol)
{
    static void *maths;
    maths = maths ? maths : dlopen("libm.so.6", RTLD_NOW);
    return sim_exports(symbol) || dlsym(maths, symbol);
}

/* The simulator reads no machine code, so it cannot run kernels that nvcc or hipcc compiled. */
static bool has_vendor_kernels(const char *path)
{
    const char *section = IS_CUDA ? ".nvFatBinSegment" : ".hipFatBinSegment";
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    return file && g_mapped_file_get_length(file) &&
           memmem(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), section,
                  strlen(section) + 1);
}

/* Of an archive, only the members that were linked count. They are in the output. */
static bool check_libraries(const ClangJob *job, const char *output, guint first_input)
{
    const GPtrArray *inputs = job->compilation->inputs;
    for (guint i = first_input; i < inputs->len; i++) {
        const char *path = inputs->pdata[i];
        g_autofree char *name = link_library_name(path);
        if (!(name && is_vendors(name)) && has_vendor_kernels(path) &&
            (link_is_shared_library(path) || has_vendor_kernels(output))) {
            result_clear(&job->compilation->result);
            return result_set(&job->compilation->result, OUTCOME_SKIP,
                              "%s: the simulator cannot run the compiled kernels in %s; to "
                              "simulate them, list their sources in `kernels`",
                              job->request->kernel_places[0], path);
        }
    }
    return true;
}

bool clang_link(const ClangJob *job, const char *object, bool uses_cxx, const char *output)
{
    const CompileRequest *request = job->request;
    g_autofree char *options = link_options_argument(job->compilation);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, job->clang, "-shared", "-nodefaultlibs", object, "-o",
                            output, NULL);
    add_format(arguments, "--for-linker=%s", options);
    Link link = {request, job->compilation, output, runner_provides, is_vendors};
    /* Otherwise the runner has all that is needed, and reading libraries takes the linker long. */
    if (link_add_libraries(arguments, &link) || uses_cxx)
        g_strv_builder_add_many(arguments, "-lstdc++", "-lm", "-lgcc_s", NULL);
    g_strv_builder_add_many(arguments, "-lc", "-lgcc", NULL);
    guint first_input = job->compilation->inputs->len;
    bool ok = link_run(arguments, &link);
    return check_libraries(job, output, first_input) && ok;
}
