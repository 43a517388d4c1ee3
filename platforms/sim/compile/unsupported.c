#include "platforms/sim/compile/unsupported.h"

#include "base/files.h"
#include "base/text.h"
#include "platforms/sim/module.h"

#include <fnmatch.h>

/* Only names that the vendors ship: a project's own "cuda_config.h" must not get a stand-in. */
#define CUDA_HEADERS                                                                               \
    "(cub|thrust|cute|cutlass|nvtx3|cooperative_groups|crt)/[\\w/.]+|cuda/[\\w/]+|nv/target|"      \
    "(cuda|cuda_(occupancy|"                                                                       \
    "texture_types)|"                                                                              \
    "cublas(_v2|_api|Lt|Xt)?|cudnn|cufft(Xt)?|curand|cusolver(Dn|Sp)|cusparse(_v2|Lt)?|"           \
    "nccl|npp[is]?|nvml|nvrtc|nvToolsExt(Cuda|CudaRt)?|"                                           \
    ""                                                                                             \
    "sm_\\d+_"                                                                                     \
    "intrinsics|"                                                                                  \
    "(texture|surface)_types)\\.h"
#define HIP_HEADERS                                                                                \
    "hip/(hip_(complex|ext|fp[46]|math_constants|profile|texture_types|"                           \
    "version)|hiprtc|library_types)\\.h|"                                                          \
    "(hip(cub|blas|blaslt|fft|rand|sparse|solver)|roc(blas|fft|prim|rand|solver|sparse|wmma)|"     \
    "rccl|"                                                                                        \
    "thrust|ck|miopen)(/[\\w/.]+|\\.h)"

/* How clang says that it does not know a name. */
#define UNKNOWN_NAME                                                                               \
    "undeclared|unknown type name|no (member|template|type) named|namespace name|incomplete type"

/* Valid CUDA or HIP that clang cannot compile for the simulator, by what it says or quotes. */
static const char *const KNOWN_ERRORS[][2] = {
    {"(reference to __global__ function .* in __(global|device)__|call to global function)",
     "a launch from a kernel"},
    {IS_CUDA ? "(?!)" : "invalid (in|out)put constraint '[=+&]*[vsa]'", "AMD's inline assembly"},
};

const char *unsupported_stand_in(const char *name)
{
    static GRegex *vendors;
    if (!vendors)
        vendors = g_regex_new(IS_CUDA ? "^(" CUDA_HEADERS ")$" : "^(" HIP_HEADERS ")$", G_REGEX_RAW,
                              0, NULL);
    if (strstr(name, "..") || !g_regex_match(vendors, name, 0, NULL))
        return NULL;
    /* Libraries bring the narrow types with them, and sources come to rely on it. */
    return g_regex_match_simple("^(cub|mma|cuda/|thrust|cutlass|cute|hipcub|hipblas|roc)|(bf|fp)16",
                                name, G_REGEX_RAW, 0)
               ? "#include <cordon/sim/bf16.h>\n"
               : "";
}

/* The heading in <cordon/sim/lacking.txt> of the first glob that matches either spelling. */
static char *find_lacking(const char *name, const char *with_follower)
{
    static GStrv lines;
    const char *vendor = IS_CUDA ? "cuda" : "hip", *heading = "[";
    if (!lines) {
        g_autofree char *path =
            g_strconcat(files_prefix(), FILES_HEADERS "/cordon/sim/lacking.txt", NULL);
        g_autofree char *text = NULL;
        g_file_get_contents(path, &text, NULL, NULL);
        g_autoptr(GString) expanded = g_string_new(text);
        g_string_replace(expanded, "@", vendor, 0);
        lines = g_strsplit(expanded->str, "\n", 0);
    }
    for (char **line = lines; *line; line++) {
        heading = **line == '[' ? *line : heading;
        if (!g_str_has_prefix(*line, vendor) && !g_str_has_prefix(*line, "both"))
            continue;
        g_auto(GStrv) words = g_strsplit(*line, " ", 0);
        for (char **glob = words + 1; *glob; glob++)
            if (fnmatch(*glob, name, 0) == 0 || fnmatch(*glob, with_follower, 0) == 0)
                return g_strdup_printf("%.*s (%s)", (int)strcspn(heading + 1, "]"), heading + 1,
                                       name + (*name == '.'));
    }
    return NULL;
}

char *unsupported_function(const char *name)
{
    g_autofree char *called = g_strconcat(name, "(", NULL);
    return find_lacking(name, called);
}

/* `quoted` is the line of the source, which clang prints below its complaint. */
static char *find_construct(const char *complaint, const char *quoted)
{
    g_autofree char *both = g_strconcat(complaint, "\n", quoted, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(KNOWN_ERRORS); i++)
        if (g_regex_match_simple(KNOWN_ERRORS[i][0], both, G_REGEX_RAW, 0))
            return g_strdup(KNOWN_ERRORS[i][1]);
    if (!g_regex_match_simple(UNKNOWN_NAME, complaint, G_REGEX_RAW, 0))
        return NULL;
    /* Clang does not say which namespace it misses. */
    g_autofree char *word = strstr(complaint, "namespace name")
                                ? text_find("using\\s+namespace\\s+\\K\\w+", quoted)
                                : text_find("'(struct )?\\K\\w+", complaint);
    if (!word)
        return NULL;
    g_autofree char *pattern = g_strdup_printf("\\b%s\\s*\\K[^\\w\\s]", word);
    g_autofree char *follower = text_find(pattern, quoted);
    g_autofree char *name = g_strconcat(strstr(complaint, "DeviceProp") ? "." : "", word, NULL);
    g_autofree char *with_follower = g_strconcat(name, follower, NULL);
    return find_lacking(name, with_follower);
}

/* Slips of the pen are wrong for any compiler. */
static bool might_be_valid(const char *error)
{
    return strstr(error, "undeclared")
               ? g_regex_match_simple("'(_|cu|CU|hip|HIP)", error, G_REGEX_RAW, 0)
               : !g_regex_match_simple("error: (expected|missing)|file not found", error,
                                       G_REGEX_RAW, 0);
}

bool unsupported_explain(Result *result)
{
    if (result->outcome != OUTCOME_BUILD_ERROR || !result->detail)
        return false;
    g_autoptr(GPtrArray) gaps = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) lines = g_strsplit(result->detail, "\n", 0);
    for (char **line = lines; *line && line[1]; line++) {
        g_autofree char *place = text_find("^\\S.*?:\\d+(?=:\\d+: error: )", *line);
        g_autofree char *construct = place ? find_construct(*line + strlen(place), line[1]) : NULL;
        if (construct)
            sim_add_gap(gaps, place, construct);
        else if (place && !gaps->len)
            break;
    }
    if (!gaps->len)
        return might_be_valid(result->message);
    result_clear(result);
    return sim_skip(result, gaps);
}
