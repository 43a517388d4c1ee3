#include "orchestrator/kinds/kernel/tensors.h"

#include "orchestrator/kinds/kernel/demands.h"
#include "orchestrator/kinds/kernel/initial.h"
#include "orchestrator/kinds/kernel/tolerances.h"
#include "orchestrator/project/expression.h"
#include "orchestrator/project/fields.h"

static const double MAX_TENSOR_BYTES = 0x1p40;

static void read_dtype(Document *document, const Node *map, const Case *c, Tensor *tensor)
{
    const Node *node = field(map, "dtype");
    if (!node) {
        document_fail(document, map, "the tensor has no `dtype`; give one, such as f32");
        return;
    }
    Node named = *node;
    bool is_expression = expression_uses_parameter(field_text(document, node), c);
    g_autofree char *name = is_expression ? field_parameter(document, node, c).text : NULL;
    named.text = name ? name : named.text;
    const char *text = field_text(document, &named);
    /* These have no other spellings: in CUDA, int4 and uint4 are vectors of four words. */
    tensor->is_packed = g_str_equal(text, "i4") || g_str_equal(text, "u4");
    if (tensor->is_packed) {
        tensor->dtype = *text == 'i' ? DTYPE_I8 : DTYPE_U8;
    } else if (!dtype_from_spelling(text, &tensor->dtype)) {
        const char *names[DTYPE_COUNT + 3] = {[DTYPE_COUNT] = "i4", "u4"};
        for (int i = 0; i < DTYPE_COUNT; i++)
            names[i] = dtype_info((DType)i)->name;
        field_choice(document, &named, "dtype", names, 0);
    }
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

/* Whether an axis steps into the elements that the axes with smaller strides span. */
static bool overlaps(const Tensor *tensor, int axis)
{
    double last = 0;
    for (int other = 0; other < tensor->rank; other++)
        if (other != axis && tensor->strides[other] <= tensor->strides[axis])
            last += (double)(tensor->shape[other] - 1) * (double)tensor->strides[other];
    return tensor->shape[axis] > 1 && (double)tensor->strides[axis] <= last;
}

static void read_strides(Document *document, const Node *list, const Case *c, Tensor *tensor)
{
    if (list && field_count(list) != (guint)tensor->rank)
        document_fail(document, list,
                      "'%s' has %d dimensions and %u strides; give one for each, in elements",
                      tensor->name, tensor->rank, field_count(list));
    if (!list || document->error)
        return;
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->strides[axis] =
            field_integer(document, field_at(list, (guint)axis), c, "a stride", 0, INT64_MAX);
    for (int axis = 0; tensor_count(tensor) && axis < tensor->rank; axis++) {
        if (overlaps(tensor, axis))
            document_fail(document, list,
                          "these strides make elements of '%s' overlap in case '%s'; raise that of "
                          "axis %d, or to broadcast it, give it the length 1",
                          tensor->name, c->name, axis);
        if ((double)tensor->shape[axis] * (double)tensor->strides[axis] *
                (double)dtype_info(tensor->dtype)->size >
            MAX_TENSOR_BYTES)
            document_fail(document, list,
                          "overflow: '%s' spans more than 1 TiB in case '%s'; lower its strides",
                          tensor->name, c->name);
    }
    tensor->has_strides = !document->error;
}

static void read_tensor(Document *document, const Node *key, const Node *map, Case *c)
{
    static const char *const KEYS[] = {"dtype",         "shape", "role",         "init",
                                       "rtol",          "atol",  "precision",    "allow_unchanged",
                                       "strides",       "nmse",  "max_mismatch", "equal_nan",
                                       "deterministic", "align", "range",        NULL};
    static const char *const ROLES[] = {[ROLE_IN] = "in",
                                        [ROLE_OUT] = "out",
                                        [ROLE_INOUT] = "inout",
                                        [ROLE_SCRATCH] = "scratch",
                                        NULL};
    field_check_keys(document, map, KEYS, "{dtype: f32, shape: [n]}");
    Tensor tensor = {.name = g_strdup(field_name(document, key)),
                     .where = document_place(document, key),
                     .role = field_choice(document, field(map, "role"), "role", ROLES, ROLE_IN)};
    if (case_parameter(c, tensor.name))
        document_fail(document, key, "'%s' is also a parameter of case '%s'; rename one",
                      tensor.name, c->name);
    read_dtype(document, map, c, &tensor);
    read_shape(document, map, c, &tensor);
    read_strides(document, field(map, "strides"), c, &tensor);
    tensor.init = initial_read(document, field(map, "init"), c, &tensor);
    tolerances_read(document, map, c, &tensor);
    demands_read(document, map, c, &tensor);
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
            tensor->want_file = initial_read_file_name(document, file, c);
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
