/* What the simulator does to a source between the preprocessor and the compiler. */
#include "platforms/sim/compile/rewrite.h"
#include "platforms/sim/compile/unsupported.h"
#include "tests/fuzz/fuzz.h"

static void translate(const char *text, bool is_call)
{
    CompileRequest request = {.root = "/project", .is_call = is_call, .has_checks = !is_call};
    g_autoptr(Tokens) tokens = tokens_new(g_strdup(text));
    g_autofree char *untouched = tokens_join(tokens);
    g_assert(g_str_equal(untouched, text));
    prune(tokens);
    rewrite(tokens, &request);
    g_free(tokens_join(tokens));
    if (!is_call)
        return;
    unsupported_has_vendor_header(tokens);
    g_autoptr(GPtrArray) units = g_ptr_array_new();
    g_ptr_array_add(units, tokens);
    g_auto(Result) result = {0};
    result_set(&result, OUTCOME_BUILD_ERROR, "kernel.cu:2: 'cub' has not been declared");
    unsupported_explain(units, &request, &result);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *source = fuzz_text(data, size);
    g_autofree char *text = g_strconcat("# 1 \"/project/kernel.cu\"\n", source, NULL);
    translate(text, false);
    translate(text, true);
    return 0;
}
