#include "orchestrator/kinds/kernel/tolerances.h"

#include "base/text.h"
#include "orchestrator/project/fields.h"

#include <string.h>

/* A task's tolerance leaves its integer tensors exact; only their own loosens them. */
static const Node *find_tolerance(Document *document, const Node *map, const char *key,
                                  const DTypeInfo *info)
{
    const Node *node = field(map, key);
    return node || !info->is_float ? node : field(document->root, key);
}

static double read_tolerance(Document *document, const Node *node, const char *key, const Case *c,
                             double usual)
{
    double value = node ? number_real(field_number(document, node, c)) : usual;
    if (value < 0)
        document_fail(document, node, "`%s` is negative; make it zero or more", key);
    return value;
}

/* A share is a number below 1, or a percentage. */
static double read_share(Document *document, const Node *node, const Case *c)
{
    const char *text = field_text(document, node);
    if (!text)
        return 0;
    bool is_percentage = g_str_has_suffix(text, "%");
    Node number = *node;
    g_autofree char *digits = g_strndup(text, strlen(text) - is_percentage);
    number.text = digits;
    double share =
        read_tolerance(document, &number, "max_mismatch", c, 0) / (is_percentage ? 100 : 1);
    if (share >= 1)
        document_fail(document, node,
                      "with this `max_mismatch` every element may differ; write a share below 1, "
                      "such as 0.001 or 0.1%%");
    return share;
}

/* Takes a truth value as field_flag does, or else a condition. */
static bool read_condition(Document *document, const Node *node, const Case *c)
{
    static const char *const WORDS[] = {"yes", "no", "on", "off", NULL};
    g_autofree char *word = node ? g_ascii_strdown(field_text(document, node), -1) : NULL;
    bool is_word = node && text_index(WORDS, word) >= 0 && !case_parameter(c, node->text);
    return is_word ? field_flag(document, node, false)
                   : number_real(field_number(document, node, c)) != 0;
}

/* The rules that are about the tensor as a whole. `has_bounds` says that the manifest also states
 * something about its single elements. */
static void read_whole_rules(Document *document, const Node *map, const Case *c, bool has_bounds,
                             Tensor *tensor)
{
    const DTypeInfo *info = dtype_info(tensor->dtype);
    const Node *nmse = find_tolerance(document, map, "nmse", info);
    const Node *share = field(map, "max_mismatch");
    tensor->has_own_tolerance = share || field(map, "nmse") || field(map, "rtol") ||
                                field(map, "atol") || field(map, "precision");
    /* A quantised output is what this is mostly for, so the task's applies to integers too. */
    share = share ? share : field(document->root, "max_mismatch");
    tensor->has_nmse = nmse;
    tensor->nmse = read_tolerance(document, nmse, "nmse", c, 0);
    tensor->max_mismatch = read_share(document, share, c);
    tensor->skips_elements = nmse && !has_bounds && !share;
    tensor->equal_nan =
        read_condition(document, find_tolerance(document, map, "equal_nan", info), c) &&
        info->is_float;
    const Node *own = field(map, "deterministic");
    tensor->is_deterministic =
        read_condition(document, own ? own : field(document->root, "deterministic"), c) &&
        tensor_is_compared(tensor);
    if (own && !tensor_is_compared(tensor))
        document_fail(
            document, own,
            "'%s' is not compared, so it cannot be `deterministic`; give it the role `out` or "
            "`inout`, or remove the key",
            tensor->name);
}

void tolerances_read(Document *document, const Node *map, const Case *c, Tensor *tensor)
{
    /* TF32 has as many digits as f16. */
    static const char *const PRECISIONS[] = {"f64", "f32", "tf32", "f16", "bf16", NULL};
    static const DType PRECISION_DTYPES[] = {DTYPE_F64, DTYPE_F32, DTYPE_F16, DTYPE_F16,
                                             DTYPE_BF16};
    const DTypeInfo *info = dtype_info(tensor->dtype);
    const Node *rtol = find_tolerance(document, map, "rtol", info);
    const Node *atol = find_tolerance(document, map, "atol", info);
    const Node *precision = find_tolerance(document, map, "precision", info);
    tensor->rtol = read_tolerance(document, rtol, "rtol", c, info->rtol);
    tensor->atol = read_tolerance(document, atol, "atol", c, info->atol);
    tensor->rule = atol || !info->is_float ? TOLERANCE_STATED
                   : rtol                  ? TOLERANCE_STATED_RTOL
                                           : TOLERANCE_DEFAULT;
    tensor->precision =
        PRECISION_DTYPES[field_choice(document, precision, "precision", PRECISIONS, 0)];
    if (field(map, "precision") && tensor->rule != TOLERANCE_DEFAULT)
        document_fail(document, precision,
                      "`precision` chooses among the default tolerances of floats, which '%s' does "
                      "not use; remove it, or `rtol` and `atol`",
                      tensor->name);
    tensor->allow_unchanged = read_condition(document, field(map, "allow_unchanged"), c);
    read_whole_rules(document, map, c, rtol || atol || precision, tensor);
}
