#include "orchestrator/kinds/kernel/arguments.h"

#include "base/text.h"
#include "golden/layout.h"
#include "orchestrator/project/expression.h"
#include "orchestrator/project/fields.h"
#include "runner/format/tensor_map.h"

#include <string.h>

enum { MAX_ELEMENTS = 4096 };

/* The limits of cuTensorMapEncodeTiled. */
enum { TMA_MAX_BOX = 256, TMA_ALIGNMENT = 16 };

static const char REST[] = "...";

static Argument read_argument(Document *document, const Node *node, const Case *c);

static Argument point_into(Document *document, const Node *node, const Case *c, guint index,
                           Number offset)
{
    const Tensor *tensor = case_tensor(c, index);
    int64_t per_byte = tensor->is_packed ? 2 : 1, element = 0;
    if (document->error || number_real(offset) == 0)
        return (Argument){ARGUMENT_TENSOR, .tensor = index};
    int64_t end = (int64_t)(layout_bytes(tensor) / dtype_info(tensor->dtype)->size) * per_byte;
    /* A launch on an empty tensor has no use for the offset. */
    if (!number_integer(offset, &element) || element < 0 || (end && element > end) ||
        element % per_byte)
        document_fail(document, node,
                      "the offset into '%s' is %.17g in case '%s'; make it %s number of elements "
                      "from 0 to %" G_GINT64_FORMAT,
                      tensor->name, number_real(offset), c->name,
                      tensor->is_packed ? "an even" : "a whole", end);
    return (Argument){ARGUMENT_TENSOR, .number.integer = end ? element : 0, .tensor = index};
}

static const char **list_names(const Case *c)
{
    const char **names = g_new0(const char *, c->tensors->len + c->parameters->len + 1);
    for (guint i = 0; i < c->tensors->len; i++)
        names[i] = case_tensor(c, i)->name;
    for (guint i = 0; i < c->parameters->len; i++)
        names[c->tensors->len + i] = g_array_index(c->parameters, Parameter, i).name;
    return names;
}

/* Whether a name that the case does not define is taken for a constant of the sources, and not for
 * a misspelt tensor or parameter. Constants have a capital letter by every convention. */
static bool looks_like_constant(const char *name, const Case *c)
{
    g_autofree const char **names = list_names(c);
    bool is_constant = name[1] && strpbrk(name, G_CSET_A_2_Z ":");
    for (const char **own = names; *own; own++)
        is_constant &= g_ascii_strcasecmp(*own, name) != 0;
    return is_constant;
}

static bool is_value_of_parameter(const char *name, const Case *c)
{
    for (guint i = 0; i < c->parameters->len; i++)
        if (g_strcmp0(g_array_index(c->parameters, Parameter, i).text, name) == 0)
            return true;
    return false;
}

/* `name` is what the node's expression has come to. */
static Argument read_name(Document *document, const Node *node, const Case *c, const char *name)
{
    if (g_str_equal(name, "nullptr") || g_str_equal(name, "NULL"))
        return (Argument){ARGUMENT_NULL};
    if (g_str_equal(name, "stream"))
        return (Argument){ARGUMENT_STREAM};
    if (is_value_of_parameter(name, c) && expression_find_dtype(name, &(DType){0})) {
        document_fail(document, node,
                      "'%s' is the dtype %s, which is no value; make it a template argument",
                      node->text, name);
    } else if (!is_value_of_parameter(name, c) && !looks_like_constant(name, c)) {
        g_autofree const char **names = list_names(c);
        g_autofree char *remedy = text_suggest(names, name);
        document_fail(document, node, "undefined name '%s' in case '%s'; %s%s", name, c->name,
                      remedy,
                      g_str_has_suffix(remedy, "?")
                          ? ""
                          : "; or for a constant of the sources, put its enum or :: before it");
    }
    return (Argument){ARGUMENT_CONSTANT, .constant = g_strdup(name)};
}

/* `::name` and `-NAME` are C++, which the manifest's expressions are not. */
static bool is_marked_constant(const char *text, const Case *c)
{
    bool is_negated = *text == '-' && !g_ascii_isdigit(text[1]);
    return (is_negated || *text == ':') &&
           g_regex_match_simple("^-?(::)?[A-Za-z_]\\w*(::[A-Za-z_]\\w*)*$", text, G_REGEX_RAW, 0) &&
           looks_like_constant(text + is_negated, c);
}

static Argument read_scalar(Document *document, const Node *node, const Case *c)
{
    const char *text = field_text(document, node);
    int tensor = case_tensor_index(c, text);
    if (tensor >= 0)
        return (Argument){ARGUMENT_TENSOR, .tensor = (guint)tensor};
    if (is_marked_constant(text, c))
        return (Argument){ARGUMENT_CONSTANT, .constant = g_strdup(text)};
    Parameter value = field_argument(document, node, c);
    g_autofree char *name = value.text;
    if (!name)
        return (Argument){ARGUMENT_NUMBER, .number = value.value};
    tensor = case_tensor_index(c, name);
    return tensor >= 0 ? point_into(document, node, c, (guint)tensor, value.value)
                       : read_name(document, node, c, name);
}

static void check_tensor_map(Document *document, const Node *map, const Case *c,
                             const Argument *argument)
{
    const Tensor *tensor = case_tensor(c, argument->tensor);
    TensorMap described = tensor_map_describe(argument, tensor, 0);
    size_t size = dtype_info(tensor->dtype)->size, row_bytes = described.box[0] * size;
    for (guint i = 0; tensor_count(tensor) && i < described.rank; i++) {
        uint64_t stride = described.stride_bytes[i];
        if (i ? stride % TMA_ALIGNMENT : stride != size)
            document_fail(
                document, map,
                "TMA needs the last axis of '%s' to be contiguous, and its other strides "
                "to be multiples of 16 bytes; in case '%s', change its shape or `strides`",
                tensor->name, c->name);
        if (described.shape[i] > (uint64_t)UINT32_MAX + 1)
            document_fail(document, map, "an axis of '%s' is longer than TMA's 2^32; split it",
                          tensor->name);
    }
    if (row_bytes % TMA_ALIGNMENT || (argument->swizzle && row_bytes > argument->swizzle))
        document_fail(document, field(map, "box"),
                      "the last side of the box has %zu bytes in case '%s'; make that a multiple "
                      "of 16%s",
                      row_bytes, c->name, argument->swizzle ? ", and at most the `swizzle`" : "");
    if (argument->fills_nan && (!dtype_info(tensor->dtype)->is_float || size == 1))
        document_fail(document, field(map, "fill"), "TMA has no NaN for %s; remove `fill`",
                      dtype_info(tensor->dtype)->name);
}

static Argument read_tensor_map(Document *document, const Node *map, const Case *c)
{
    static const char *const KEYS[] = {"tensor_map", "box", "swizzle", "fill", NULL};
    static const char *const FILLS[] = {"zero", "nan", NULL};
    field_check_keys(document, map, KEYS, "");
    const Node *source = field(map, "tensor_map"), *box = field(map, "box");
    Argument argument = read_scalar(document, source, c);
    if (argument.kind != ARGUMENT_TENSOR || argument.number.integer)
        document_fail(document, source, "`tensor_map` takes a whole tensor; name one");
    if (document->error)
        return argument;
    const Tensor *tensor = case_tensor(c, argument.tensor);
    if (tensor->is_packed || tensor->rank < 1 || tensor->rank > TENSOR_MAP_MAX_RANK)
        document_fail(document, source,
                      "a tensor map takes one to five axes of whole bytes; change '%s'",
                      tensor->name);
    if (field_count(box) != (guint)tensor->rank)
        document_fail(document, box, "'%s' has %d axes, and `box` has %u sides; give one for each",
                      tensor->name, tensor->rank, field_count(box));
    argument.kind = ARGUMENT_TENSOR_MAP;
    argument.items = arguments_new();
    for (guint i = 0; !document->error && i < field_count(box); i++) {
        Argument side = {.number.integer = field_integer(document, field_at(box, i), c,
                                                         "a side of `box`", 1, TMA_MAX_BOX)};
        g_array_append_val(argument.items, side);
    }
    guint swizzle = (guint)field_integer(document, field(map, "swizzle"), c, "`swizzle`", 0, 128);
    if (swizzle && swizzle != 32 && swizzle != 64 && swizzle != 128)
        document_fail(document, field(map, "swizzle"),
                      "`swizzle` is %u; make it 0, 32, 64 or 128 bytes", swizzle);
    argument.swizzle = swizzle;
    argument.fills_nan = field_choice(document, field(map, "fill"), "fill", FILLS, 0);
    if (!document->error)
        check_tensor_map(document, map, c, &argument);
    return argument;
}

static Argument read_struct(Document *document, const Node *map, const Case *c)
{
    Argument argument = {ARGUMENT_STRUCT, .items = arguments_new()};
    guint count = field_limit(document, map, map->keys->len, FIELD_MAX_ENTRIES, "fields");
    for (guint i = 0; i < count; i++) {
        const Node *key = field_key(map, i), *value = field_value(map, i);
        if (g_str_equal(key->text, REST)) {
            argument.zeroes_rest = true;
            if (g_strcmp0(value->text, "0") != 0)
                document_fail(document, key, "the other fields can only be zero; write `...: 0`");
            continue;
        }
        if (value->kind == NODE_NULL)
            document_fail(document, key,
                          "'%s' has no value; write `field: value`, and put an expression that "
                          "holds a comma in quotes",
                          key->text);
        const char *name = field_name(document, key);
        Argument item = read_argument(document, value, c);
        item.field = g_strdup(name);
        item.line = key->line;
        g_array_append_val(argument.items, item);
    }
    return argument;
}

static void read_list(Document *document, const Node *list, guint count, const Case *c,
                      GArray *arguments)
{
    for (guint i = 0; i < count; i++) {
        Argument argument = read_argument(document, field_at(list, i), c);
        g_array_append_val(arguments, argument);
    }
}

static Argument read_argument(Document *document, const Node *node, const Case *c)
{
    Argument argument = {ARGUMENT_LIST};
    if (node->kind == NODE_LIST)
        read_list(document, node,
                  field_limit(document, node, field_count(node), MAX_ELEMENTS, "elements"), c,
                  argument.items = arguments_new());
    else if (node->kind != NODE_MAP)
        argument = read_scalar(document, node, c);
    else if (field(node, "tensor_map") && field(node, "box"))
        argument = read_tensor_map(document, node, c);
    else
        argument = read_struct(document, node, c);
    argument.line = node->line;
    return argument;
}

void arguments_read(Document *document, const Node *list, const Case *c, GArray *arguments)
{
    guint count = field_limit(document, list, field_count(list), FIELD_MAX_ENTRIES, "arguments");
    read_list(document, list, count, c, arguments);
}
