#include "runner/format/plan.h"

static void launch_clear(void *data)
{
    Launch *launch = data;
    g_free(launch->kernel);
    g_free(launch->where);
    g_array_unref(launch->arguments);
}

Plan *plan_new(const char *case_name)
{
    Plan *plan = g_new0(Plan, 1);
    case_init(&plan->data, case_name);
    plan->launches = g_array_new(FALSE, TRUE, sizeof(Launch));
    g_array_set_clear_func(plan->launches, launch_clear);
    return plan;
}

void plan_free(Plan *plan)
{
    case_clear(&plan->data);
    g_array_unref(plan->launches);
    g_strfreev(plan->defines);
    g_free(plan);
}

Launch *plan_add_launch(Plan *plan, const char *kernel, const char *where)
{
    Launch launch = {.kernel = g_strdup(kernel),
                     .where = g_strdup(where),
                     .grid = {1, 1, 1},
                     .block = {1, 1, 1},
                     .arguments = g_array_new(FALSE, TRUE, sizeof(Argument))};
    g_array_append_val(plan->launches, launch);
    return &g_array_index(plan->launches, Launch, plan->launches->len - 1);
}

static json_t *number_to_json(Number number)
{
    return number.is_real ? json_real(number.real) : json_integer(number.integer);
}

static Number number_from_json(const json_t *value)
{
    return (Number){json_is_real(value), json_integer_value(value), json_real_value(value)};
}

json_t *plan_shape_to_json(const Tensor *tensor)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    return shape;
}

json_t *plan_parameters_to_json(const Case *c)
{
    json_t *parameters = json_object();
    for (guint i = 0; i < c->parameters->len; i++) {
        const Parameter *parameter = &g_array_index(c->parameters, Parameter, i);
        json_object_set_new(parameters, parameter->name, number_to_json(parameter->value));
    }
    return parameters;
}

static json_t *tensor_to_json(const Tensor *tensor)
{
    const Init *init = &tensor->init;
    return json_pack("{ss ss si si so si so so ss* si sf sf si sb ss*}", "name", tensor->name,
                     "where", tensor->where, "dtype", tensor->dtype, "role", tensor->role, "shape",
                     plan_shape_to_json(tensor), "init", init->kind, "low",
                     number_to_json(init->low), "high", number_to_json(init->high), "file",
                     init->file, "rule", tensor->rule, "rtol", tensor->rtol, "atol", tensor->atol,
                     "precision", tensor->precision, "allow_unchanged", tensor->allow_unchanged,
                     "want_file", tensor->want_file);
}

static Tensor tensor_from_json(const json_t *object)
{
    const json_t *shape = json_object_get(object, "shape");
    Tensor tensor = {.name = g_strdup(json_get_text(object, "name")),
                     .where = g_strdup(json_get_text(object, "where")),
                     .dtype = (DType)json_get_int(object, "dtype"),
                     .role = (Role)json_get_int(object, "role"),
                     .rank = (int)json_array_size(shape),
                     .init = {(InitKind)json_get_int(object, "init"),
                              number_from_json(json_object_get(object, "low")),
                              number_from_json(json_object_get(object, "high")),
                              g_strdup(json_get_text(object, "file"))},
                     .rule = (ToleranceRule)json_get_int(object, "rule"),
                     .rtol = json_get_real(object, "rtol"),
                     .atol = json_get_real(object, "atol"),
                     .precision = (DType)json_get_int(object, "precision"),
                     .allow_unchanged = json_is_true(json_object_get(object, "allow_unchanged")),
                     .want_file = g_strdup(json_get_text(object, "want_file"))};
    for (int axis = 0; axis < tensor.rank; axis++)
        tensor.shape[axis] = json_integer_value(json_array_get(shape, (size_t)axis));
    return tensor;
}

static json_t *launch_to_json(const Launch *launch)
{
    json_t *arguments = json_array();
    for (guint i = 0; i < launch->arguments->len; i++) {
        const Argument *argument = &g_array_index(launch->arguments, Argument, i);
        json_array_append_new(arguments,
                              json_pack("[i o i]", argument->kind, number_to_json(argument->number),
                                        argument->tensor));
    }
    const uint32_t *grid = launch->grid, *block = launch->block;
    return json_pack("{ss ss s[iii] s[iii] si so}", "kernel", launch->kernel, "where",
                     launch->where, "grid", grid[0], grid[1], grid[2], "block", block[0], block[1],
                     block[2], "shared", launch->shared_bytes, "arguments", arguments);
}

static void add_launch_from_json(Plan *plan, json_t *object)
{
    Launch *launch =
        plan_add_launch(plan, json_get_text(object, "kernel"), json_get_text(object, "where"));
    uint32_t *grid = launch->grid, *block = launch->block;
    json_unpack(object, "{s[iii] s[iii] si}", "grid", &grid[0], &grid[1], &grid[2], "block",
                &block[0], &block[1], &block[2], "shared", &launch->shared_bytes);
    size_t i;
    json_t *triple;
    json_array_foreach (json_object_get(object, "arguments"), i, triple) {
        Argument argument = {.number = number_from_json(json_array_get(triple, 1))};
        json_unpack(triple, "[i o i]", &argument.kind, &(json_t *){NULL}, &argument.tensor);
        g_array_append_val(launch->arguments, argument);
    }
}

json_t *plan_to_json(const Plan *plan)
{
    json_t *tensors = json_array(), *launches = json_array();
    for (guint i = 0; i < plan->data.tensors->len; i++)
        json_array_append_new(tensors, tensor_to_json(case_tensor(&plan->data, i)));
    for (guint i = 0; i < plan->launches->len; i++)
        json_array_append_new(launches, launch_to_json(&g_array_index(plan->launches, Launch, i)));
    return json_pack("{ss si so so so}", "case", plan->data.name, "kind", plan->kind, "parameters",
                     plan_parameters_to_json(&plan->data), "tensors", tensors, "launches",
                     launches);
}

Plan *plan_from_json(const json_t *object)
{
    Plan *plan = plan_new(json_get_text(object, "case"));
    plan->kind = (WorkKind)json_get_int(object, "kind");
    const char *name;
    size_t i;
    json_t *value;
    json_object_foreach (json_object_get(object, "parameters"), name, value) {
        Parameter parameter = {g_strdup(name), number_from_json(value)};
        g_array_append_val(plan->data.parameters, parameter);
    }
    json_array_foreach (json_object_get(object, "tensors"), i, value) {
        Tensor tensor = tensor_from_json(value);
        g_array_append_val(plan->data.tensors, tensor);
    }
    json_array_foreach (json_object_get(object, "launches"), i, value)
        add_launch_from_json(plan, value);
    return plan;
}
