/* Finds the software that confined code may read. Toolkits often lie in the user's home, so this
 * opens the parts of them that hold programs, libraries and headers, and nothing around those. */
#include "runner/sandbox/parts.h"

#include <glob.h>
#include <stdlib.h>

/* /etc is not readable as a whole, because root's code could then read /etc/shadow and the host's
 * keys. Both vendors' drivers read the GPUs' topology from /sys. */
static const char SYSTEM[] =
    "/{usr,bin,sbin,lib,lib32,lib64,sys,nix/store,opt/{rocm*,amdgpu,nvidia,hpcx,intel,rh},"
    "etc/{ld.so.*,alternatives,passwd,group,nsswitch.conf,hosts,localtime,*-release,debian_version,"
    "mime.types,python3*,ssl/{certs,openssl.cnf},clang*,nvidia*,nccl.conf,OpenCL}}";

static const char INSTALLED[] = "/{bin,lib,lib64,libexec,include,nvvm,targets,extras,nsight*,llvm,"
                                "hip,amdgcn,share/hip,.info,version.*,*-linux-gnu}";

static const char SEARCH_PATHS[] = "^(|LD_LIBRARY_|LIBRARY_|C|C_INCLUDE_|CPLUS_INCLUDE_|PYTHON|"
                                   "HIP_CLANG_|(HIP_)?DEVICE_LIB_)PATH$|^CORDON_DEP_";

void software_add_matches(GStrv *list, const char *directory, const char *pattern)
{
    g_autoptr(GString) whole = g_string_new(NULL);
    for (const char *at = directory; *at; at++)
        g_string_append_printf(whole, strchr("*?[{\\", *at) ? "\\%c" : "%c", *at);
    g_string_append(whole, pattern);
    glob_t matches = {0};
    if (glob(whole->str, GLOB_BRACE, NULL, &matches) == 0)
        sandbox_add_paths(list, matches.gl_pathv, NULL);
    globfree(&matches);
}

/* `command` may have options, or a launcher such as ccache. */
static void add_compiler(GStrv *list, const char *command)
{
    g_auto(GStrv) words = g_strsplit(command ? command : "", " ", 0);
    for (char **word = words; *word; word++) {
        g_autofree char *program = **word && **word != '-' ? g_find_program_in_path(*word) : NULL;
        g_autofree char *real = program ? realpath(program, NULL) : NULL;
        g_autofree char *directory = real ? g_path_get_dirname(real) : NULL;
        sandbox_add_path(list, program, NULL);
        if (directory && g_str_has_suffix(directory, "/bin") && !files_below("/usr", directory)) {
            directory[strlen(directory) - strlen("/bin")] = '\0';
            software_add_matches(list, directory, INSTALLED);
        }
    }
}

void software_add(GStrv *list)
{
    static const char *const TOOLKITS[] = {"CUDA_HOME", "CUDA_PATH", "ROCM_PATH",
                                           "ROCM_HOME", "HIP_PATH",  "CONDA_PREFIX"};
    static const char *const COMPILER_VARIABLES[] = {"CC", "CXX", "CORDON_CLANG", "NVCC_CCBIN"};
    software_add_matches(list, "", SYSTEM);
    g_autoptr(GRegex) search_path = g_regex_new(SEARCH_PATHS, G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++) {
        if (!g_regex_match(search_path, *name, 0, NULL))
            continue;
        g_auto(GStrv) directories = g_strsplit(g_getenv(*name), ":", 0);
        for (char **directory = directories; *directory; directory++)
            if (g_path_is_absolute(*directory))
                sandbox_add_path(list, *directory, NULL);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(TOOLKITS); i++)
        if (g_getenv(TOOLKITS[i]))
            software_add_matches(list, g_getenv(TOOLKITS[i]), INSTALLED);
    for (size_t i = 0; i < G_N_ELEMENTS(COMPILER_VARIABLES); i++)
        add_compiler(list, g_getenv(COMPILER_VARIABLES[i]));
    add_compiler(list, "nvcc hipcc ncu gcc clang clang-19 clang-20 clang-21");
}
