/* The simulator's toolchain: sources to bitcode (clang.c), bitcode to PTX and host code
 * (translate.c), and those to an image (image.h). */
#include "base/files.h"
#include "base/text.h"
#include "base/toolkit.h"
#include "platforms/sim/compile/clang.h"
#include "platforms/sim/compile/translate.h"
#include "platforms/sim/compile/unsupported.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CLANG_VARIABLE "CORDON_CLANG"

enum { LEAST_CLANG = 19, DEFAULT_ARCH = 90 };

static char *find_clang(void)
{
    static const char *const NAMES[] = {"clang-19", "clang-20", "clang-21", "clang"};
    char *found = NULL;
    for (size_t i = 0; !found && i < G_N_ELEMENTS(NAMES); i++)
        found = toolchain_find(CLANG_VARIABLE, NAMES[i]);
    return found;
}

/* The toolkit is used for the headers of libraries alone, such as CUB and cuBLAS. */
static char *find_toolkit_headers(void)
{
    if (!IS_CUDA)
        return NULL;
    g_auto(Toolkit) toolkit = toolkit_locate(&(ToolkitNames)TOOLKIT_CUDA);
    g_autofree char *headers =
        toolkit.directory ? g_build_filename(toolkit.directory, "include", NULL) : NULL;
    return headers ? realpath(headers, NULL) : NULL;
}

static bool refuse_clang(Result *result)
{
    return result_set(
        result, OUTCOME_ENVIRONMENT_ERROR,
        "the simulator needs clang %d or later; install clang-%d, or set " CLANG_VARIABLE,
        LEAST_CLANG, LEAST_CLANG);
}

/* Starting clang takes as long as all the rest of a run whose kernels are cached. So clang's own
 * program is known by its size and time, and only a wrapper is asked for its version. */
static char *identify(const CompileRequest *request, Result *result)
{
    g_autofree char *clang = find_clang(), *toolkit = find_toolkit_headers();
    if (!clang) {
        refuse_clang(result);
        return NULL;
    }
    g_autofree char *program = realpath(clang, NULL);
    g_autoptr(GMappedFile) file = program ? g_mapped_file_new(program, FALSE, NULL) : NULL;
    struct stat info;
    if (file && stat(program, &info) == 0 && info.st_size > SELFMAG &&
        g_str_has_prefix(strrchr(program, '/'), "/clang") &&
        memcmp(g_mapped_file_get_contents(file), ELFMAG, SELFMAG) == 0)
        return g_strdup_printf("%s %ld %ld %s", program, (long)info.st_size, (long)info.st_mtime,
                               toolkit ? toolkit : "");
    return g_strconcat(toolchain_version(clang), toolkit, NULL);
}

/* Another vendor's architecture is for the other simulator. Returns 0 for one that is unknown. */
static int choose_arch(const CompileRequest *request, Result *result)
{
    const char *arch = request->arch ? request->arch : "";
    if (!g_str_has_prefix(arch, IS_CUDA ? "sm_" : "gfx"))
        return DEFAULT_ARCH;
    if (g_regex_match_simple("^(sm_(6[01]|7[05]|8[0679]|90a?)|gfx90a)$", arch, 0, 0))
        return IS_CUDA ? (int)g_ascii_strtoll(arch + strlen("sm_"), NULL, 10) : DEFAULT_ARCH;
    result_set(result, OUTCOME_SKIP, "%s: the simulator cannot run %s; set `simulate` to %s",
               request->kernel_places[0], arch,
               IS_CUDA ? "sm_60, sm_61, sm_70, sm_75, sm_80, sm_86, sm_87, sm_89, sm_90 or sm_90a"
                       : "gfx90a");
    return 0;
}

static bool translate_in_child(const ClangJob *job)
{
    Compilation *compilation = job->compilation;
    g_autofree char *log_path = g_build_filename(compilation->scratch, "translate.log", NULL);
    g_auto(Fd) log = open(log_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    pid_t child = log < 0 ? -1 : fork();
    if (child == 0) {
        dup2(log, STDERR_FILENO);
        translate(job->request, compilation->scratch, job->toolkit);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return result_set(&compilation->result, OUTCOME_ENVIRONMENT_ERROR,
                          "cannot translate for the simulator: %s", g_strerror(errno));
    if (status == 0)
        return true;
    g_autofree char *text = NULL;
    g_file_get_contents(log_path, &text, NULL, NULL);
    compilation->killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    g_autofree char *fatal = text ? text_find("LLVM ERROR: \\K.*", text) : NULL;
    if (!fatal && (!WIFSIGNALED(status) || compilation->killed))
        return toolchain_fail(text ? text : "", job->request, compilation);
    g_autofree char *ending = text_wait_status(status);
    if (fatal && g_regex_match_simple("IO failure|out of memory", fatal, G_REGEX_RAW, 0))
        return result_set(&compilation->result, OUTCOME_ENVIRONMENT_ERROR, "LLVM: %s", fatal);
    return result_set(
        &compilation->result, OUTCOME_SKIP,
        "%s: the simulator cannot run this, because LLVM cannot make PTX of it: %.300s",
        job->request->kernel_places[0], fatal ? fatal : ending);
}

static GBytes *take_file(const char *path, Compilation *compilation)
{
    return toolchain_collect(path, NULL, compilation) ? g_steal_pointer(&compilation->image) : NULL;
}

static GBytes *link_host(const ClangJob *job, const json_t *description)
{
    const char *scratch = job->compilation->scratch;
    g_autofree char *object = g_strdup_printf(OBJECT_FILE, scratch);
    g_autofree char *library = g_build_filename(scratch, "host.so", NULL);
    return clang_link(job, object, json_get_bool(description, "uses_cxx"), library)
               ? take_file(library, job->compilation)
               : NULL;
}

/* A launch has no host code, which is where the worker finds a call's signature. */
static GBytes *list_signatures(const json_t *description)
{
    g_auto(GStrv) signatures = json_dup_strv(description, "signatures");
    GString *all = g_string_new(NULL);
    for (char **signature = signatures; *signature; signature++)
        g_string_append_len(all, *signature, (gssize)strlen(*signature) + 1);
    return g_string_free_to_bytes(all);
}

static bool pack(const ClangJob *job)
{
    Compilation *compilation = job->compilation;
    g_autofree char *description_path = g_strdup_printf(DESCRIPTION_FILE, compilation->scratch);
    g_autofree char *ptx_path = g_strdup_printf(PTX_FILE, compilation->scratch);
    g_autoptr(json_t) description = json_load_file(description_path, 0, NULL);
    g_autoptr(GBytes) ptx = take_file(ptx_path, compilation);
    g_autoptr(GBytes) host =
        job->request->is_call ? link_host(job, description) : list_signatures(description);
    if (!ptx || !host)
        return false;
    g_auto(GStrv) entries = json_dup_strv(description, "entries");
    for (int i = 0; job->request->kernels[i]; i++)
        g_ptr_array_add(compilation->symbols, job->request->is_call
                                                  ? g_strdup_printf("cordon_kernel_%d", i)
                                                  : g_strdup(entries[i]));
    json_object_del(description, "signatures");
    json_object_set_new(description, "checks", json_boolean(job->request->has_checks));
    json_object_set_new(description, "arch", json_integer(job->arch));
    SimImage image = {description};
    image.ptx = g_bytes_get_data(ptx, &image.ptx_bytes);
    image.host = g_bytes_get_data(host, &image.host_bytes);
    compilation->image = sim_image_pack(&image);
    return true;
}

static bool compile(const CompileRequest *request, Compilation *compilation)
{
    g_autofree char *clang = find_clang(), *toolkit = find_toolkit_headers();
    if (!clang || llvm_major_version(toolchain_version(clang)) < LEAST_CLANG)
        return refuse_clang(&compilation->result);
    ClangJob job = {request, compilation, clang, toolkit,
                    choose_arch(request, &compilation->result)};
    if (!job.arch || !llvm_load(toolchain_version(clang), &compilation->result))
        return false;
    if (clang_compile(&job) && translate_in_child(&job) && pack(&job))
        return true;
    compilation->is_disputable = unsupported_explain(&compilation->result);
    return false;
}

static void preload(void)
{
    g_autofree char *clang = find_clang();
    g_auto(Result) reported_later = {0};
    if (clang && llvm_major_version(toolchain_version(clang)) >= LEAST_CLANG)
        llvm_load(toolchain_version(clang), &reported_later);
}

const Toolchain sim_toolchain = {.identify = identify,
                                 .preload = preload,
                                 .compile = compile,
                                 .vendor_toolchain = IS_CUDA ? "cuda" : "hip",
                                 .vendor_arch = IS_CUDA ? "sm_90" : "gfx90a"};
