#include "orchestrator/project/cases.h"

#include "base/text.h"
#include "orchestrator/project/expression.h"
#include "orchestrator/project/fields.h"

#include <string.h>

enum { MAX_CASES = 1000, MAX_ENTRIES = 256 /* of parameters, tensors and launches, each */ };
static const double MAX_TENSOR_BYTES = 0x1p40;

static guint limited(Document *document, const Node *node, guint count, guint limit,
                     const char *what)
{
    if (count > limit)
        document_fail(document, node, "more than %u %s; split the task", limit, what);
    return document->error ? 0 : count;
}

static void read_parameters(Document *document, const Node *map, Case *c)
{
    guint count = limited(document, map, field_map_size(document, map, "{n: 1000}"), MAX_ENTRIES,
                          "parameters");
    for (guint i = 0; i < count; i++) {
        Parameter parameter = {g_strdup(field_name(document, field_key(map, i))),
                               field_number(document, field_value(map, i), c)};
        if (case_parameter(c, parameter.name))
            document_fail(document, field_key(map, i), "`ranks` defines '%s'; remove it here",
                          parameter.name);
        g_array_append_val(c->parameters, parameter);
    }
}

static DType read_dtype(Document *document, const Node *tensor)
{
    const Node *node = field(tensor, "dtype");
    DType dtype = DTYPE_F32;
    if (!node) {
        document_fail(document, tensor, "a tensor needs a `dtype`, such as f32");
    } else if (!dtype_from_name(field_text(document, node), &dtype)) {
        const char *names[DTYPE_COUNT + 1] = {0};
        for (int i = 0; i < DTYPE_COUNT; i++)
            names[i] = dtype_info((DType)i)->name;
        field_choice(document, node, "dtype", names, 0);
    }
    return dtype;
}

static void read_shape(Document *document, const Node *map, const Case *c, Tensor *tensor)
{
    const Node *shape = field(map, "shape");
    if (!shape)
        document_fail(document, map, "a tensor needs a `shape`, such as [n]");
    tensor->rank = (int)limited(document, shape, field_count(shape), TENSOR_MAX_RANK, "dimensions");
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
    if (!name->len)
        document_fail(document, node, "name a .npy file, by its path from the task's directory");
    const Parameter *rank = case_parameter(c, "rank");
    g_autofree char *number = rank ? g_strdup_printf("%g", number_real(rank->value)) : NULL;
    if (number)
        g_string_replace(name, "{rank}", number, 0);
    g_string_replace(name, "{case}", c->name, 0);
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
                          "`init` is zeros, {uniform: [low, high]}, {constant: value}, "
                          "{file: x.npy} or, for floats, normal");
        return (Init){.kind = word == 1 ? INIT_NORMAL : INIT_CONSTANT};
    }
    field_check_keys(document, node, KEYS, "");
    const Node *range = field(node, "uniform"), *constant = field(node, "constant");
    const Node *file = field(node, "file");
    if (node->keys->len != 1 || (!constant && !file && field_count(range) != 2)) {
        document_fail(document, node,
                      "write {uniform: [low, high]}, {constant: value} or {file: x.npy}");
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
static double read_tolerance(Document *document, const Node *map, const char *key, const Case *c,
                             const DTypeInfo *info, double usual)
{
    const Node *node = field(map, key);
    if (!node && info->is_float)
        node = field(document->root, key);
    double value = node ? number_real(field_number(document, node, c)) : usual;
    if (value < 0)
        document_fail(document, node, "`%s` is negative; make it zero or more", key);
    return value;
}

static void read_tensor(Document *document, const Node *key, const Node *map, Case *c)
{
    static const char *const KEYS[] = {"dtype", "shape", "role", "init", "rtol", "atol", NULL};
    static const char *const ROLES[] = {[ROLE_IN] = "in",
                                        [ROLE_OUT] = "out",
                                        [ROLE_INOUT] = "inout",
                                        [ROLE_SCRATCH] = "scratch",
                                        NULL};
    field_check_keys(document, map, KEYS, "{dtype: f32, shape: [n]}");
    Tensor tensor = {.name = g_strdup(field_name(document, key)),
                     .where = document_place(document, key),
                     .dtype = read_dtype(document, map),
                     .role = field_choice(document, field(map, "role"), "role", ROLES, ROLE_IN)};
    if (case_parameter(c, tensor.name))
        document_fail(document, key, "'%s' is also a parameter of case '%s'; rename one",
                      tensor.name, c->name);
    const DTypeInfo *info = dtype_info(tensor.dtype);
    read_shape(document, map, c, &tensor);
    tensor.init = read_init(document, field(map, "init"), c, &tensor);
    tensor.rtol = read_tolerance(document, map, "rtol", c, info, info->rtol);
    tensor.atol = read_tolerance(document, map, "atol", c, info, info->atol);
    g_array_append_val(c->tensors, tensor);
}

static void read_tensors(Document *document, Case *c)
{
    const Node *map = field(document->root, "tensors");
    guint count =
        limited(document, map, field_map_size(document, map, "x: {dtype: f32, shape: [n]}"),
                MAX_ENTRIES, "tensors");
    bool any_compared = false;
    for (guint i = 0; i < count; i++) {
        read_tensor(document, field_key(map, i), field_value(map, i), c);
        any_compared |= tensor_is_compared(case_tensor(c, i)) && tensor_count(case_tensor(c, i));
    }
    if (!any_compared)
        document_fail(document, map,
                      "nothing to compare in case '%s'; give a tensor that has elements the role "
                      "`out` or `inout`",
                      c->name);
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

static void read_extent(Document *document, const Node *launch, const char *key, const Case *c,
                        uint32_t *extent)
{
    const Node *list = field(launch, key);
    if (field_count(list) < 1 || field_count(list) > 3)
        document_fail(document, list ? list : launch,
                      "`%s` takes one to three expressions, such as 256 or [16, 16]", key);
    for (guint i = 0; i < MIN(field_count(list), 3); i++)
        extent[i] = (uint32_t)field_integer(document, field_at(list, i), c, key, 1, INT32_MAX);
}

static Argument read_argument(Document *document, const Node *node, const Case *c)
{
    const char *text = field_text(document, node);
    int tensor = case_tensor_index(c, text);
    if (tensor >= 0)
        return (Argument){.kind = ARGUMENT_TENSOR, .tensor = (guint)tensor};
    if (g_str_equal(text, "nullptr"))
        return (Argument){.kind = ARGUMENT_NULL};
    bool is_one_name = !text[strspn(text, EXPRESSION_NAME_CHARACTERS)] && !g_ascii_isdigit(*text);
    if (is_one_name && !expression_evaluate(text, c, &(Number){0}, NULL)) {
        g_autofree const char **tensors = case_tensor_names(c);
        g_autofree const char **parameters = case_parameter_names(c);
        g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
        g_strv_builder_addv(builder, tensors);
        g_strv_builder_addv(builder, parameters);
        g_auto(GStrv) names = g_strv_builder_end(builder);
        g_autofree char *remedy = text_suggest((const char *const *)names, text);
        document_fail(document, node, "undefined name '%s' in case '%s'; %s", text, c->name,
                      remedy);
    }
    return (Argument){.kind = ARGUMENT_NUMBER, .number = field_number(document, node, c)};
}

static Launch *read_callee(Document *document, const Node *map, const char *key, Plan *plan)
{
    const char *name = field_text(document, field(map, key));
    if (!name || !*name || name[strspn(name, EXPRESSION_NAME_CHARACTERS ":<>,()*+-/%& ")])
        document_fail(document, map, "give a `%s`: a C++ name such as ops::gemm<32>", key);
    g_autofree char *where = document_place(document, map);
    Launch *launch = plan_add_launch(plan, name, where);
    const Node *arguments = field(map, "args");
    guint count = limited(document, arguments, field_count(arguments), MAX_ENTRIES, "arguments");
    for (guint i = 0; i < count; i++) {
        Argument argument = read_argument(document, field_at(arguments, i), &plan->data);
        g_array_append_val(launch->arguments, argument);
    }
    return launch;
}

static void read_launch(Document *document, const Node *map, Plan *plan)
{
    static const char *const KEYS[] = {"kernel", "grid", "block", "shared", "args", NULL};
    field_check_keys(document, map, KEYS, "{kernel: axpy, grid: 4, block: 256, args: [n, x]}");
    const Case *c = &plan->data;
    Launch *launch = read_callee(document, map, "kernel", plan);
    read_extent(document, map, "grid", c, launch->grid);
    read_extent(document, map, "block", c, launch->block);
    launch->shared_bytes =
        (uint32_t)field_integer(document, field(map, "shared"), c, "shared", 0, INT32_MAX);
}

static void read_work(Document *document, WorkKind kind, Plan *plan)
{
    static const char *const CALL_KEYS[] = {"function", "args", NULL};
    const Node *launches = field(document->root, "launch"), *call = field(document->root, "call");
    plan->kind = call ? WORK_CALL : kind;
    if (call && (launches || kind == WORK_GRAPH))
        document_fail(document, call, "a `call` launches what it likes; remove %s",
                      launches ? "it or `launch`" : "`runtime: graph`");
    if (!call && !field_count(launches))
        document_fail(document, launches, "the task launches nothing; add a `launch` or a `call`");
    if (call) {
        field_check_keys(document, call, CALL_KEYS, "{function: solve, args: [n, x, y]}");
        read_callee(document, call, "function", plan);
    }
    guint count = limited(document, launches, field_count(launches), MAX_ENTRIES, "launches");
    for (guint i = 0; i < count; i++)
        read_launch(document, field_at(launches, i), plan);
}

/* A value that names a parameter is evaluated; any other is C++ text. */
static char *read_define(Document *document, const Node *name, const Node *value, const Case *c)
{
    const char *text = field_text(document, value);
    field_name(document, name);
    if (strpbrk(text, "\r\n") || g_str_has_suffix(text, "\\"))
        document_fail(document, value, "a define must fit on one line; move it to a header");
    if (value->kind == NODE_NULL)
        return g_strdup(name->text);
    if (!expression_uses_parameter(text, c))
        return g_strconcat(name->text, "=", text, NULL);
    Number number = field_number(document, value, c);
    return number.is_real ? g_strdup_printf("%s=%#.17g", name->text, number.real)
                          : g_strdup_printf("%s=%" G_GINT64_FORMAT, name->text, number.integer);
}

static GStrv read_defines(Document *document, const Case *c)
{
    const Node *defines = field(document->root, "defines");
    bool is_map = defines && defines->kind == NODE_MAP;
    guint count = limited(document, defines, is_map ? defines->keys->len : field_count(defines),
                          MAX_ENTRIES, "defines");
    GStrv list = g_new0(char *, count + 1);
    for (guint i = 0; i < count; i++) {
        if (is_map) {
            list[i] = read_define(document, field_key(defines, i), field_value(defines, i), c);
            continue;
        }
        const Node *item = field_at(defines, i);
        const char *text = field_text(document, item), *equals = strchrnul(text, '=');
        g_autofree char *name = g_strndup(text, (size_t)(equals - text));
        Node value = {*equals ? NODE_TEXT : NODE_NULL, item->line,
                      .text = (char *)equals + (*equals != '\0')};
        list[i] = read_define(document, &(Node){NODE_TEXT, item->line, .text = name}, &value, c);
    }
    return list;
}

static Plan *read_case(Document *document, WorkKind kind, const char *name, const Node *parameters,
                       int rank, int ranks)
{
    Plan *plan = plan_new(name);
    if (ranks) {
        Parameter given[] = {{g_strdup("rank"), {.integer = rank}},
                             {g_strdup("world_size"), {.integer = ranks}}};
        g_array_append_vals(plan->data.parameters, given, G_N_ELEMENTS(given));
    }
    read_parameters(document, parameters, &plan->data);
    read_tensors(document, &plan->data);
    read_golden_files(document, &plan->data);
    read_work(document, kind, plan);
    plan->defines = read_defines(document, &plan->data);
    return plan;
}

GPtrArray *cases_read(Document *document, WorkKind kind, int ranks)
{
    GPtrArray *plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_free);
    const Node *cases = field(document->root, "cases");
    guint count = limited(document, cases, field_map_size(document, cases, "small: {n: 1000}"),
                          MAX_CASES / MAX(ranks, 1), "cases");
    for (guint i = 0; i < MAX(count, 1) && !document->error; i++)
        for (int rank = 0; rank < MAX(ranks, 1); rank++)
            g_ptr_array_add(plans,
                            read_case(document, kind, count ? field_key(cases, i)->text : "default",
                                      count ? field_value(cases, i) : NULL, rank, ranks));
    return plans;
}
