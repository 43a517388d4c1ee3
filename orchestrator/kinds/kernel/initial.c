#include "orchestrator/kinds/kernel/initial.h"

#include "base/text.h"
#include "orchestrator/project/fields.h"

#include <limits.h>

typedef struct {
    Document *document;
    const Case *c;
    const Tensor *tensor;
} InitReader;

static Number check_element(const InitReader *reader, const Node *node, Number number)
{
    const Tensor *tensor = reader->tensor;
    double real = number_real(number);
    if (!number_store(number, tensor->dtype, &(uint64_t){0}) ||
        (tensor->is_packed &&
         (real < (double)tensor_min(tensor) || real > (double)tensor_max(tensor))))
        document_fail(reader->document, node, "%s cannot hold %.17g; change the value or the dtype",
                      !tensor->is_packed          ? dtype_info(tensor->dtype)->name
                      : tensor->dtype == DTYPE_I8 ? "i4"
                                                  : "u4",
                      real);
    return number;
}

static Number read_element(const InitReader *reader, const Node *node)
{
    return check_element(reader, node, field_number(reader->document, node, reader->c));
}

static Init default_init(const Tensor *tensor)
{
    if (tensor->role == ROLE_OUT || tensor->role == ROLE_SCRATCH)
        return (Init){.kind = INIT_POISON};
    if (dtype_info(tensor->dtype)->is_float)
        return (Init){.kind = INIT_NORMAL};
    return (Init){INIT_UNIFORM,
                  {.integer = MAX(tensor_min(tensor), -100)},
                  {.integer = MIN(tensor_max(tensor), 100)}};
}

char *initial_read_file_name(Document *document, const Node *node, const Case *c)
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

static Init read_uniform(const InitReader *reader, const Node *range)
{
    Init init = {INIT_UNIFORM, read_element(reader, field_at(range, 0)),
                 read_element(reader, field_at(range, 1))};
    bool are_integers = !init.low.is_real && !init.high.is_real;
    if (are_integers ? init.low.integer > init.high.integer
                     : number_real(init.low) > number_real(init.high))
        document_fail(reader->document, range, "the range is empty; put the lower bound first");
    return init;
}

/* `pair` is NULL for the standard normal distribution. */
static Init read_normal(const InitReader *reader, const Node *node, const Node *pair)
{
    if (!dtype_info(reader->tensor->dtype)->is_float)
        document_fail(reader->document, node,
                      "`normal` is for floats; for integers write {uniform: [low, high]}");
    if (!pair)
        return (Init){.kind = INIT_NORMAL};
    Init init = {INIT_SCALED_NORMAL, read_element(reader, field_at(pair, 0)),
                 read_element(reader, field_at(pair, 1))};
    if (number_real(init.high) <= 0)
        document_fail(reader->document, pair,
                      "the standard deviation is not above 0; write {normal: [mean, deviation]}");
    return init;
}

/* `map` is NULL for 0, 1, 2 and so on. */
static Init read_range(const InitReader *reader, const Node *node, const Node *map)
{
    static const char *const KEYS[] = {"start", "step", NULL};
    field_check_keys(reader->document, map, KEYS, "{start: 0, step: 4}");
    const Node *step = field(map, "step");
    Init init = {INIT_RANGE, read_element(reader, field(map, "start")), {.integer = 1}};
    if (step && dtype_info(reader->tensor->dtype)->is_float)
        init.high = field_number(reader->document, step, reader->c);
    else if (step)
        init.high.integer =
            field_integer(reader->document, step, reader->c, "step", INT64_MIN, INT64_MAX);
    double steps = (double)MAX(tensor_count(reader->tensor) - 1, 0);
    check_element(reader, node,
                  (Number){true, .real = number_real(init.low) + steps * number_real(init.high)});
    return init;
}

static Init read_permutation(const InitReader *reader, const Node *node)
{
    const Tensor *tensor = reader->tensor;
    if (dtype_info(tensor->dtype)->is_float)
        document_fail(reader->document, node,
                      "a `permutation` holds indices; give the tensor an integer dtype");
    int64_t length = tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
    check_element(reader, node, (Number){.integer = MAX(length - 1, 0)});
    return (Init){.kind = INIT_PERMUTATION};
}

static Init read_word(const InitReader *reader, const Node *node)
{
    static const char *const WORDS[] = {"zeros", "normal", "range", "permutation", NULL};
    switch (text_index(WORDS, node->text)) {
    case 0:
        break;
    case 1:
        return read_normal(reader, node, NULL);
    case 2:
        return read_range(reader, node, NULL);
    case 3:
        return read_permutation(reader, node);
    default:
        document_fail(reader->document, node,
                      "unknown `init`; write zeros, normal, range, permutation, {uniform: [low, "
                      "high]}, {constant: value} or {file: x.npy}");
    }
    return (Init){.kind = INIT_CONSTANT};
}

Init initial_read(Document *document, const Node *node, const Case *c, const Tensor *tensor)
{
    static const char *const KEYS[] = {"uniform", "normal", "range", "constant", "file", NULL};
    InitReader reader = {document, c, tensor};
    if (!node)
        return default_init(tensor);
    if (node->kind != NODE_MAP)
        return read_word(&reader, node);
    field_check_keys(document, node, KEYS, "");
    const Node *only = node->keys->len == 1 ? node : NULL;
    if (field(only, "file"))
        return (Init){INIT_FILE, .file = initial_read_file_name(document, field(only, "file"), c)};
    if (field(only, "constant"))
        return (Init){INIT_CONSTANT, read_element(&reader, field(only, "constant"))};
    if (field(only, "range"))
        return read_range(&reader, node, field(only, "range"));
    if (field_count(field(only, "uniform")) == 2)
        return read_uniform(&reader, field(only, "uniform"));
    if (field_count(field(only, "normal")) == 2)
        return read_normal(&reader, node, field(only, "normal"));
    document_fail(document, node,
                  "unclear `init`; write {uniform: [low, high]}, {normal: [mean, deviation]}, "
                  "{range: {start: 0, step: 1}}, {constant: value} or {file: x.npy}");
    return default_init(tensor);
}
