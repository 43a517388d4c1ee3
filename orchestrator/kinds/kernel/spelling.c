#include "orchestrator/kinds/kernel/spelling.h"

#include "orchestrator/project/expression.h"

/* The types for CUDA and, where it differs, for HIP. The integers are spelled without <stdint.h>,
 * which a source need not include. */
static const char *const TYPES[DTYPE_COUNT][2] = {
    [DTYPE_F64] = {"double"},
    [DTYPE_F32] = {"float"},
    [DTYPE_F16] = {"__half"},
    [DTYPE_BF16] = {"__nv_bfloat16", "__hip_bfloat16"},
    [DTYPE_F8E4M3] = {"__nv_fp8_e4m3", "__hip_fp8_e4m3"},
    [DTYPE_F8E5M2] = {"__nv_fp8_e5m2", "__hip_fp8_e5m2"},
    [DTYPE_I8] = {"signed char"},
    [DTYPE_I16] = {"short"},
    [DTYPE_I32] = {"int"},
    [DTYPE_I64] = {"long"},
    [DTYPE_U8] = {"unsigned char"},
    [DTYPE_U16] = {"unsigned short"},
    [DTYPE_U32] = {"unsigned"},
    [DTYPE_U64] = {"unsigned long"},
    [DTYPE_BOOL] = {"bool"},
};

char *spelling_of_parameter(const Parameter *parameter, bool is_hip)
{
    DType dtype;
    if (parameter->text && expression_find_dtype(parameter->text, &dtype))
        return g_strdup(TYPES[dtype][is_hip && TYPES[dtype][1]]);
    if (parameter->text)
        return g_strdup(parameter->text);
    if (parameter->is_boolean)
        return g_strdup(parameter->value.integer ? "true" : "false");
    return parameter->value.is_real
               ? g_strdup_printf("%#.17g", parameter->value.real)
               : g_strdup_printf("%" G_GINT64_FORMAT, parameter->value.integer);
}

char *spelling_substitute(const char *text, const Case *c, bool is_hip)
{
    GString *spelled = g_string_new(NULL);
    bool is_in_template = false;
    for (size_t length; *text; text += length) {
        length = MAX(expression_name_length(text), 1);
        is_in_template |= *text == '<';
        g_autofree char *word = g_strndup(text, length);
        const Parameter *parameter = case_parameter(c, word);
        /* In `ops::n`, `n` is a member of `ops`, whatever the parameters are. */
        if (!parameter ||
            (!parameter->text && (!is_in_template || g_str_has_suffix(spelled->str, "::")))) {
            g_string_append(spelled, word);
            continue;
        }
        g_autofree char *value = spelling_of_parameter(parameter, is_hip);
        g_string_append_printf(spelled, *value == '-' ? "(%s)" : "%s", value);
    }
    return g_string_free(spelled, FALSE);
}
