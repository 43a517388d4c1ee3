#include "platforms/sim/compile/unsupported.h"

#include "base/files.h"
#include "platforms/sim/module.h"

/* Only names that the vendors ship: a project's own "cuda_config.h" must not get a stand-in. */
#define CUDA_HEADERS                                                                               \
    "(cub|thrust|cute|cutlass|nvtx3|cooperative_groups|crt)/[\\w/.]+|cuda/[\\w/]+|nv/target|"      \
    "(cuda|cuda_(awbarrier(_primitives)?|device_runtime_api|fp[46]|occupancy|"                     \
    "pipeline(_primitives)?|profiler_api|runtime_api|texture_types)|cuComplex|"                    \
    "cublas(_v2|_api|Lt|Xt)?|cudnn|cufft(Xt)?|curand(_kernel)?|cusolver(Dn|Sp)|cusparse(_v2|Lt)?|" \
    "nccl|npp[is]?|nvml|nvrtc|nvToolsExt(Cuda|CudaRt)?|mma|(builtin|library)_types|"               \
    "driver_(functions|types)|vector_(types|functions)|"                                           \
    "device_(launch_parameters|functions|atomic_functions|types)|math_functions|sm_\\d+_"          \
    "intrinsics|"                                                                                  \
    "(texture|surface)_types)\\.h"
#define HIP_HEADERS                                                                                \
    "hip/(hip_(runtime_api|common|complex|ext|fp[46]|math_constants|profile|texture_types|"        \
    "vector_types|version)|hiprtc|(device|math)_functions|(driver|library)_types)\\.h|"            \
    "(hip(cub|blas|blaslt|fft|rand|sparse|solver)|roc(blas|fft|prim|rand|solver|sparse|wmma)|"     \
    "rccl|"                                                                                        \
    "thrust|ck|miopen)(/[\\w/.]+|\\.h)"

/* How g++ and clang++ say that they do not know a name. */
#define UNKNOWN_NAME                                                                               \
    "not (been )?declared|undeclared|does not name a|unknown type name|no (member|template|type) " \
    "named|not a member of|namespace.name|incomplete type|no arguments to"

char *unsupported_place(const Token *token, const CompileRequest *request)
{
    g_autofree char *file = g_strcompress(token->file);
    const char *below = files_below(request->root, file);
    return g_strdup_printf("%s:%d", below ? below : file, token->line);
}

static char *capture(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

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
                                name, 0, 0)
               ? "#include <cordon/sim/bf16.h>\n"
               : "";
}

static char *vendor_header_in(const char *path)
{
    const char *name = g_strrstr(path, "include/");
    name = name ? name + strlen("include/") : "";
    name += g_str_has_prefix(name, "cccl/") ? strlen("cccl/") : 0;
    return unsupported_stand_in(name) ? g_strdup(name) : NULL;
}

bool unsupported_has_vendor_header(const Tokens *tokens)
{
    for (const Token *token = tokens->at + 1; token < tokens->at + tokens->last; token++) {
        g_autofree char *name =
            token->is_users || token->file == token[-1].file ? NULL : vendor_header_in(token->file);
        if (name)
            return true;
    }
    return false;
}

/* The heading in <cordon/sim/lacking.txt> of the first glob that matches either spelling. */
static char *find_lacking(const char *name, const char *with_follower)
{
    const char *vendor = IS_CUDA ? "cuda" : "hip", *heading = "[";
    g_autofree char *path =
        g_strconcat(files_prefix(), FILES_HEADERS "/cordon/sim/lacking.txt", NULL);
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    g_autoptr(GString) expanded = g_string_new(text);
    g_string_replace(expanded, "@", vendor, 0);
    g_auto(GStrv) lines = g_strsplit(expanded->str, "\n", 0);
    for (char **line = lines; *line; line++) {
        heading = **line == '[' ? *line : heading;
        if (!g_str_has_prefix(*line, vendor) && !g_str_has_prefix(*line, "both"))
            continue;
        g_auto(GStrv) words = g_strsplit(*line, " ", 0);
        for (char **glob = words + 1; *glob; glob++)
            if (g_pattern_match_simple(*glob, name) || g_pattern_match_simple(*glob, with_follower))
                return g_strndup(heading + 1, strcspn(heading + 1, "]"));
    }
    return NULL;
}

/* Clang does not say which namespace it misses. */
static char *describe_lacking(const Token *token, const char *complaint)
{
    g_autofree char *word = g_strndup(token->start, (size_t)token->length);
    g_autofree char *quoted = g_strdup_printf("[' :]\\Q%s\\E[' ]|expected namespace name", word);
    if (!g_regex_match_simple(quoted, complaint, G_REGEX_RAW, 0))
        return NULL;
    g_autofree char *name = g_strconcat(strstr(complaint, "DeviceProp") ? "." : "", word, NULL);
    g_autofree char *with_follower = g_strdup_printf("%s%.1s", name, token[1].start);
    g_autofree char *heading = find_lacking(name, with_follower);
    return heading ? g_strdup_printf("%s (%s)", heading, word) : NULL;
}

static char *find_construct(const Tokens *tokens, const CompileRequest *request, const char *place,
                            const char *complaint)
{
    long line = strtol(strrchr(place, ':') + 1, NULL, 10);
    char *construct = NULL;
    for (const Token *token = tokens->at; !construct && token < tokens->at + tokens->last;
         token++) {
        g_autofree char *here =
            token->is_word && token->line == line ? unsupported_place(token, request) : NULL;
        if (g_strcmp0(here, place) == 0)
            construct = describe_lacking(token, complaint);
    }
    return construct;
}

/* Before g++ misses the type of a kernel's first parameter, it takes the kernel for a variable. */
static char *find_cause(const Result *result)
{
    char *cause = strstr(result->message, "declared void") && result->detail
                      ? capture("(?m)^(\\S.*: error: (?!.*declared void).*)$", result->detail)
                      : NULL;
    return cause ? cause : g_strdup(result->message);
}

/* Slips of the pen are wrong for any compiler. But the simulator compiles host code as device code,
 * so a file that tells them apart may hide a name from it. */
static bool might_be_valid(const char *file, const char *complaint)
{
    g_autofree char *text = NULL;
    if (g_file_get_contents(file, &text, NULL, NULL) &&
        strstr(text, IS_CUDA ? "__CUDA_ARCH__" : "__HIP_DEVICE_COMPILE__"))
        return true;
    bool is_unknown_name = g_regex_match_simple("not (been )?declared|undeclared", complaint, 0, 0);
    return is_unknown_name ? g_regex_match_simple("'(_|cu|CU|hip|HIP)", complaint, 0, 0)
                           : !g_regex_match_simple("error: (expected|#error|stray|missing)|No such "
                                                   "file|file not found",
                                                   complaint, 0, 0);
}

bool unsupported_explain(const GPtrArray *units, const CompileRequest *request, Result *result)
{
    g_autofree char *cause = result->outcome == OUTCOME_BUILD_ERROR ? find_cause(result) : NULL;
    g_autofree char *place = cause ? capture("^(.*?:\\d+):", cause) : NULL;
    if (!place)
        return false;
    /* The project may bring the vendor's header, which needs the vendor's compiler. */
    g_autofree char *file = g_strndup(place, (size_t)(strrchr(place, ':') - place));
    g_autofree char *construct = vendor_header_in(file);
    const char *complaint = cause + strlen(place);
    bool is_unknown_name = g_regex_match_simple(UNKNOWN_NAME, complaint, 0, 0);
    for (guint i = 0; is_unknown_name && !construct && i < units->len; i++)
        construct = find_construct(units->pdata[i], request, place, complaint);
    if (!construct)
        return might_be_valid(file, complaint);
    result_clear(result);
    return sim_skip(result, place, construct);
}

bool unsupported_check_attributes(const Tokens *tokens, const CompileRequest *request,
                                  Result *result)
{
    for (const Token *token = tokens->at; token < tokens->at + tokens->last; token++) {
        if (token_is(token, "ext_vector_type") || token_is(token, "__ext_vector_type__")) {
            g_autofree char *place = unsupported_place(token, request);
            return sim_skip(result, place,
                            "Clang's vectors (ext_vector_type) unless CXX is clang++");
        }
    }
    return true;
}
