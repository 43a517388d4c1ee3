#include "platforms/sim/compile/unsupported.h"

#include "base/files.h"
#include "platforms/sim/module.h"

#define CUDA_HEADERS                                                                               \
    "(cub|thrust|cuda|cute|cutlass|nvtx3|cooperative_groups|crt)/[\\w/.]+|"                        \
    "(cuda|cuda_\\w+|cuComplex|cublas\\w*|cudnn\\w*|cufft\\w*|curand\\w*|cusolver\\w*|"            \
    "cusparse\\w*|"                                                                                \
    "nccl|npp\\w*|nvml|nvrtc|nvToolsExt\\w*|mma|builtin_types|driver_\\w+|vector_(types|"          \
    "functions)|"                                                                                  \
    "device_(launch_parameters|functions|atomic_functions|types)|math_functions|sm_\\d+_\\w+|"     \
    "(texture|surface)_\\w+)\\.h"
#define HIP_HEADERS                                                                                \
    "(hip|hip(cub|blas|blaslt|fft|rand|sparse|solver)|roc\\w+|rccl|thrust|ck|miopen)(/[\\w/"       \
    ".]+|\\.h)"

/* Each pattern is matched at the start of a word, against the text from there on. */
static const struct {
    const char *pattern, *construct;
} CONSTRUCTS[] = {
    {"(nvcuda|wmma|rocwmma|cute|cutlass)\\b|__builtin_amdgcn_(mfma|wmma)", "tensor cores"},
    {"(cub|hipcub|rocprim)\\s*(::|;)|CUB_", "CUB"},
    {"thrust\\s*(::|;)", "Thrust"},
    {"cuda\\s*::", "libcu++"},
    {"(cuda|hip)LaunchCooperativeKernel|this_multi_grid", "a grid-wide sync"},
    {"this_cluster|cluster_group|__cluster|__threadfence_cluster|__is(Cluster|Cta)Shared|"
     "cudaLaunch(KernelEx|Config|Attribute)",
     "thread block clusters"},
    {"barrier_(arrive|wait)\\b|__barrier_sync", "split or named barriers"},
    {"(reduce|(in|ex)clusive_scan)_(store|update)|invoke_one", "this part of cooperative groups"},
    {"__nv_fp[46]|__nv_\\w*(e8m0|e2m[13]|e3m2)|(make_)?(double|u?long(long)?)4_(16|32)a",
     "this number type"},
    {"memcpy_async|__pipeline_|__cvta_|__mbarrier_", "asynchronous copies or shared addresses"},
    {"(tex|surf)([123]D|Cubemap)|texture\\s*<|(cuda|hip)(\\w*(Texture|Surface|Array|Channel)|"
     "Resource)",
     "textures or surfaces"},
    {"(cuda|hip)(Graph|Stream(Begin|End|Is)Capture|StreamCapture)", "the graph API"},
    {"(cu|hip|roc)(blas|dnn|fft|rand|solver|sparse)|(CU|HIP)(BLAS|DNN|FFT|RAND|SOLVER|SPARSE)_|"
     "nccl|"
     "nvtx|nvml|nvrtc|npp[is]|(make_)?(cu|hip)(Float|Double)?Complex|CU[a-z]{3}|cu[A-Z][a-z]",
     "a vendor's library"},
    {"__builtin_amdgcn_|__builtin_nontemporal_|__hip_atomic_|__hip_fp8\\w+fnuz|__is(Global|Shared|"
     "Local|Constant)|"
     "__v(abs|neg|avg|hadd|sad|set|cmp|i)\\w*[24(]|__dp2a_|__hcmadd|__h\\w+2_mask|cyl_bessel_i|"
     "__nv_(bswap|atomic_|cvt_\\w+x2)|__f(add|mul|fma)2_r|__fmaf_ieee|__\\w+2u?char_rz|"
     "h2?tanh_approx|r?normf?\\s*\\(|__isGridConstant|__brkpt|__prof_trigger",
     "this intrinsic"},
    {"(cuda|hip)(Ipc|DevAttr|DeviceAttribute|MemPool|MemAdvise|MemLocation|MemRange|Memcpy(3D|Peer)"
     "|Malloc(3D|FromPool)|"
     "Memset[23]D|Extent|"
     "PitchedPtr|Host(Un)?[Rr]egister|Pointer|FuncGet|FuncAttributes|Occupancy|Module|ChooseDevice|"
     "Device(Can|Enable|Disable|Get(Limit|PCI|Default))|DeviceSetSharedMem|Stream(Attach|Attr|[GS]"
     "et)|"
     "TriggerProgrammatic|GridDependency)|"
     "cuda(Library|Logs|UserObject|\\w*External|\\w*MemPool|Mem\\w+Batch|Ctx|InitDevice|"
     "SetValidDevices|EventRecordWithFlags|HostGetFlags|FuncSetSharedMem|"
     "Stream(Copy|IsCapt|Update)|Get(DeviceFlags|DriverEntry|FuncBySymbol|Kernel)|"
     "DeviceGet(By|Cache|Graph|P2P|SharedMem))",
     "this part of the runtime API"},
};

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
    return g_regex_match_simple("^(cub|mma|cuda/|thrust|cutlass|cute|hipcub|hipblas|roc)", name, 0,
                                0)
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

static bool explain_word(const Token *token, const char *place, Result *result)
{
    g_autofree char *text = g_strndup(token->start, strcspn(token->start, "\n"));
    for (size_t i = 0; i < G_N_ELEMENTS(CONSTRUCTS); i++) {
        if (g_regex_match_simple(CONSTRUCTS[i].pattern, text, G_REGEX_ANCHORED | G_REGEX_RAW, 0)) {
            g_autofree char *construct =
                g_strdup_printf("%s (%.*s)", CONSTRUCTS[i].construct, token->length, token->start);
            result_clear(result);
            return !sim_skip(result, place, construct);
        }
    }
    return false;
}

static void explain_unit(const Tokens *tokens, const CompileRequest *request, const char *place,
                         Result *result)
{
    long line = strtol(strrchr(place, ':') + 1, NULL, 10);
    for (int i = 1; i < tokens->last; i++) {
        const Token *token = &tokens->at[i];
        if (!token->is_word || token->line != line)
            continue;
        /* A name that is the user's own, or ours, is not what the compiler misses. */
        g_autofree char *word = g_strndup(token->start, (size_t)token->length);
        g_autofree char *here = unsupported_place(token, request);
        if (g_str_equal(here, place) &&
            (strstr(result->message + strlen(place), word) ||
             strstr(result->message, "expected namespace name")) &&
            explain_word(token, place, result))
            return;
    }
}

void unsupported_explain(const GPtrArray *units, const CompileRequest *request, Result *result)
{
    g_autofree char *place = capture("^(.*?:\\d+):", result->message);
    if (result->outcome != OUTCOME_BUILD_ERROR || !place)
        return;
    /* The project brings the vendor's header, which needs the vendor's compiler. */
    g_autofree char *file = g_strndup(place, (size_t)(strrchr(place, ':') - place));
    g_autofree char *header = vendor_header_in(file);
    if (header) {
        result_clear(result);
        sim_skip(result, place, header);
        return;
    }
    for (guint i = 0; i < units->len && result->outcome == OUTCOME_BUILD_ERROR; i++)
        explain_unit(units->pdata[i], request, place, result);
}
