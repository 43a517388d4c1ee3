#include "orchestrator/kinds/kernel/tensors.h"

#include "base/text.h"
#include "orchestrator/project/expression.h"
#include "orchestrator/project/fields.h"

#include <limits.h>
#include <string.h>

static const double MAX_TENSOR_BYTES = 0x1p40;

static DType read_dtype(Document *document, const Node *tensor, const Case *c)
{
    const Node *node = field(tensor, "dtype");
    DType dtype = DTYPE_F32;
    if (!node) {
        document_fail(document, tensor, "the tensor has no `dtype`; give one, such as f32");
        return dtype;
    }
    Node named = *node;
    bool is_expression = expression_uses_parameter(field_text(document, node), c);
    g_autofree char *name = is_expression ? field_parameter(document, node, c).text : NULL;
    named.text = name ? name : named.text;
    if (!dtype_from_spelling(field_text(document, &named), &dtype)) {
        const char *names[DTYPE_COUNT + 1] = {0};
        for (int i = 0; i < DTYPE_COUNT; i++)
            names[i] = dtype_info((DType)i)->name;
        field_choice(document, &named, "dtype", names, 0);
    }
    return dtype;
}

static void read_shape(Document *document, const Node *map, const Case *c, Tensor *tensor)
{
    const Node *shape = field(map, "shape");
    if (!shape)
        document_fail(document, map, "the tensor has no `shape`; give one, such as [n]");
    tensor->rank =
        (int)field_limit(document, shape, field_count(shape), TENSOR_MAX_RANK, "dimensions");
    double bytes = (double)dtype_info(tensor->dtype)->size;
    for (int axis = 0; axis < tensor->rank; axis++) {
        tensor->shape[axis] =
            field_integer(document, field_at(shape, (guint)axis), c, "a dimension", 0, INT64_MAX);
        bytes *= (double)MAX(tensor->shape[axis], 1);
    }
    if (bytes > MAX_TENSOR_BYTES) {
        document_fail(document, shape,
                      "overflow: '%s' takes more than 1 TiB in case '%s'; make it smaller",
                      tensor->name, c->name);
        tensor->rank = 0;
    }
}

static Number read_element(Document *document, const Node *node, const Case *c, DType dtype)
{
    Number number = field_number(document, node, c);
    if (!number_store(number, dtype, &(uint64_t){0}))
        document_fail(document, node, "%s cannot hold %.17g; change the value or the dtype",
                      dtype_info(dtype)->name, number_real(number));
    return number;
}

static Init default_init(const Tensor *tensor)
{
    const DTypeInfo *info = dtype_info(tensor->dtype);
    if (tensor->role == ROLE_OUT || tensor->role == ROLE_SCRATCH)
        return (Init){.kind = INIT_POISON};
    if (info->is_float)
        return (Init){.kind = INIT_NORMAL};
    return (Init){
        INIT_UNIFORM, {.integer = MAX(info->min, -100)}, {.integer = MIN(info->max, 100)}};
}

static char *read_file_name(Document *document, const Node *node, const Case *c)
{
    GString *name = g_string_new(field_text(document, node));
    const Parameter *rank = case_parameter(c, "rank");
    g_autofree char *number = rank ? g_strdup_printf("%g", number_real(rank->value)) : NULL;
    if (name->len < PATH_MAX && !document->error) {
        g_string_replace(name, "{rank}", number ? number : "{rank}", 0);
        g_string_replace(name, "{case}", c->name, 0);
    }
    if (!name->len || name->len >= PATH_MAX)
        document_fail(document, node,
                      "this is no path; name a .npy file, from the task's directory");
    return g_string_free(name, FALSE);
}

static Init read_init(Document *document, const Node *node, const Case *c, const Tensor *tensor)
{
    static const char *const WORDS[] = {"zeros", "normal", NULL};
    static const char *const KEYS[] = {"uniform", "constant", "file", NULL};
    if (!node)
        return default_init(tensor);
    if (node->kind != NODE_MAP) {
        int word = text_index(WORDS, node->text);
        if (word < 0 || (word == 1 && !dtype_info(tensor->dtype)->is_float))
            document_fail(document, node,
                          "unknown `init`; write zeros, {uniform: [low, high]}, {constant: value}, "
                          "{file: x.npy} or, for floats, normal");
        return (Init){.kind = word == 1 ? INIT_NORMAL : INIT_CONSTANT};
    }
    field_check_keys(document, node, KEYS, "");
    const Node *range = field(node, "uniform"), *constant = field(node, "constant");
    const Node *file = field(node, "file");
    if (node->keys->len != 1 || (!constant && !file && field_count(range) != 2)) {
        document_fail(
            document, node,
            "unclear `init`; write {uniform: [low, high]}, {constant: value} or {file: x.npy}");
        return default_init(tensor);
    }
    if (file)
        return (Init){.kind = INIT_FILE, .file = read_file_name(document, file, c)};
    if (constant)
        return (Init){.kind = INIT_CONSTANT, read_element(document, constant, c, tensor->dtype)};
    Init init = {INIT_UNIFORM, read_element(document, field_at(range, 0), c, tensor->dtype),
                 read_element(document, field_at(range, 1), c, tensor->dtype)};
    bool are_integers = !init.low.is_real && !init.high.is_real;
    if (are_integers ? init.low.integer > init.high.integer
                     : number_real(init.low) > number_real(init.high))
        document_fail(document, range, "the range is empty; put the lower bound first");
    return init;
}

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

static void read_tolerances(Document *document, const Node *map, const Case *c, Tensor *tensor)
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
    const Node *unchanged = field(map, "allow_unchanged");
    tensor->allow_unchanged = unchanged && number_real(field_number(document, unchanged, c)) != 0;
}

static void read_tensor(Document *document, const Node *key, const Node *map, Case *c)
{
    static const char *const KEYS[] = {
        "dtype", "shape", "role", "init", "rtol", "atol", "precision", "allow_unchanged", NULL};
    static const char *const ROLES[] = {[ROLE_IN] = "in",
                                        [ROLE_OUT] = "out",
                                        [ROLE_INOUT] = "inout",
                                        [ROLE_SCRATCH] = "scratch",
                                        NULL};
    field_check_keys(document, map, KEYS, "{dtype: f32, shape: [n]}");
    Tensor tensor = {.name = g_strdup(field_name(document, key)),
                     .where = document_place(document, key),
                     .dtype = read_dtype(document, map, c),
                     .role = field_choice(document, field(map, "role"), "role", ROLES, ROLE_IN)};
    if (case_parameter(c, tensor.name))
        document_fail(document, key, "'%s' is also a parameter of case '%s'; rename one",
                      tensor.name, c->name);
    read_shape(document, map, c, &tensor);
    tensor.init = read_init(document, field(map, "init"), c, &tensor);
    read_tolerances(document, map, c, &tensor);
    g_array_append_val(c->tensors, tensor);
}

static void read_tensors(Document *document, Case *c)
{
    const Node *map = field(document->root, "tensors");
    guint count =
        field_limit(document, map, field_map_size(document, map, "x: {dtype: f32, shape: [n]}"),
                    FIELD_MAX_ENTRIES, "tensors");
    for (guint i = 0; i < count; i++)
        read_tensor(document, field_key(map, i), field_value(map, i), c);
}

static void read_golden_files(Document *document, Case *c)
{
    const Node *map = field(document->root, "golden");
    if (!map || map->kind != NODE_MAP || document->error)
        return;
    g_autofree const char **names = case_tensor_names(c);
    field_check_keys(document, map, names, "");
    for (guint i = 0; i < c->tensors->len; i++) {
        Tensor *tensor = &g_array_index(c->tensors, Tensor, i);
        const Node *file = field(map, tensor->name);
        if (file && !tensor_is_compared(tensor))
            document_fail(
                document, file,
                "'%s' is not compared; give it the role `out` or `inout`, or for an input "
                "write `init: {file: ...}`",
                tensor->name);
        else if (file)
            tensor->want_file = read_file_name(document, file, c);
        else if (tensor_is_compared(tensor))
            document_fail(document, map,
                          "no file for the output '%s'; name one, or give it the role `scratch`",
                          tensor->name);
    }
}

void tensors_read(Document *document, Case *c)
{
    read_tensors(document, c);
    read_golden_files(document, c);
}
