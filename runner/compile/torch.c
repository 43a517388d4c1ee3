#include "runner/compile/torch.h"

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "base/torch.h"

static bool has_file(const Torch *torch, const char *name)
{
    g_autofree char *path = g_build_filename(torch->directory, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* Returns the first match in one of the package's files, or NULL. */
static char *find_in(const Torch *torch, const char *name, const char *pattern)
{
    g_autofree char *path = g_build_filename(torch->directory, name, NULL), *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text_find(pattern, text) : NULL;
}

static void add(json_t *options, const char *key, const char *prefix, const char *value)
{
    g_autofree char *joined = g_strconcat(prefix, value, NULL);
    json_array_append_new(json_object_get(options, key), json_text(joined));
}

/* What torch.utils.cpp_extension would pass, except for the macros that turn off the operators of
 * `half`. Many projects undefine those again, and a task can define them. */
static json_t *describe_options(const Torch *torch)
{
    json_t *options = json_pack("{s[ss] s[] s[s] s[sss]}", "macros",
                                "-DTORCH_EXTENSION_NAME=cordon", "-DTORCH_API_INCLUDE_EXTENSION_H",
                                "system_includes", "cuda", "--expt-relaxed-constexpr", "hip",
                                "-DUSE_ROCM=1", "-DHIPBLAS_V2", "-DCUDA_HAS_FP16=1");
    add(options, "system_includes", files_prefix(), FILES_HEADERS "/cordon/torch");
    add(options, "system_includes", torch->directory, "/include");
    add(options, "system_includes", torch->directory, "/include/torch/csrc/api/include");
    add(options, "system_includes", torch->python_headers, "");
    /* Only releases that may have the old ABI of libstdc++ state it. */
    g_autofree char *abi =
        find_in(torch, "share/cmake/Torch/TorchConfig.cmake", "-D_GLIBCXX_USE_CXX11_ABI=\\d");
    if (abi)
        add(options, "macros", abi, "");
    /* A build for the CPU alone has CUDA's headers, but for this generated one. */
    if (!has_file(torch, "include/c10/cuda/impl/cuda_cmake_macros.h"))
        add(options, "macros", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", "");
    g_autofree char *standard = find_in(torch, "utils/cpp_extension.py", "'-std=\\Kc\\+\\+2\\d");
    if (standard)
        json_object_set_new(options, "standard", json_text(standard));
    return options;
}

/* The project's own options come after PyTorch's, and so win. */
static void merge(json_t *options, json_t *own)
{
    const char *key;
    json_t *value;
    json_object_foreach (own, key, value) {
        if (json_is_array(json_object_get(options, key)))
            json_array_extend(json_object_get(options, key), value);
        else if (!json_object_get(options, key))
            json_object_set(options, key, value);
    }
}

static GStrv list_libraries(const Torch *torch)
{
    static const char *const NAMES[] = {"lib/libc10.so",      "lib/libtorch_cpu.so",
                                        "lib/libc10_cuda.so", "lib/libtorch_cuda.so",
                                        "lib/libc10_hip.so",  "lib/libtorch_hip.so"};
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        g_autofree char *path = g_build_filename(torch->directory, NAMES[i], NULL);
        if (has_file(torch, NAMES[i]))
            g_strv_builder_add(paths, path);
    }
    return g_strv_builder_end(paths);
}

bool torch_extend_request(CompileRequest *request, Result *result)
{
    if (!request->torch_python)
        return true;
    const Torch *torch = torch_locate(request->torch_python);
    if (!torch->directory || !has_file(torch, "include/torch/library.h") ||
        !has_file(torch, "lib/libc10.so"))
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "`framework: torch` needs PyTorch with its headers, and %s has none; "
                          "install it, or name an interpreter that has it in CORDON_PYTHON",
                          request->torch_python);
    g_autoptr(json_t) common = describe_options(torch);
    if (!request->source_options)
        request->source_options = json_object();
    for (char **source = request->sources; *source; source++) {
        json_t *options = json_deep_copy(common);
        merge(options, json_object_get(request->source_options, *source));
        json_object_set_new(request->source_options, *source, options);
    }
    request->torch_libraries = list_libraries(torch);
    return true;
}
