#include "runner/format/plan.h"

#include "runner/format/fields.h"

/* The shape and the strides, whose length varies, travel apart from these. */
static const Field TENSOR_FIELDS[] = {FIELD(Tensor, name),
                                      FIELD(Tensor, where),
                                      FIELD(Tensor, dtype),
                                      FIELD(Tensor, role),
                                      FIELD(Tensor, init.kind),
                                      FIELD(Tensor, init.low),
                                      FIELD(Tensor, init.high),
                                      FIELD(Tensor, init.file),
                                      FIELD(Tensor, rule),
                                      FIELD(Tensor, rtol),
                                      FIELD(Tensor, atol),
                                      FIELD(Tensor, precision),
                                      FIELD(Tensor, allow_unchanged),
                                      FIELD(Tensor, is_emptied),
                                      FIELD(Tensor, want_file),
                                      FIELD(Tensor, is_packed),
                                      FIELD(Tensor, has_nmse),
                                      FIELD(Tensor, nmse),
                                      FIELD(Tensor, skips_elements),
                                      FIELD(Tensor, max_mismatch),
                                      FIELD(Tensor, equal_nan),
                                      FIELD(Tensor, has_own_tolerance),
                                      FIELD(Tensor, is_deterministic),
                                      FIELD(Tensor, alignment),
                                      FIELD(Tensor, has_range),
                                      FIELD(Tensor, range_low),
                                      FIELD(Tensor, range_high),
                                      {0}};

static const Field LAUNCH_FIELDS[] = {
    FIELD(Launch, kernel),  FIELD(Launch, where),          FIELD(Launch, grid),
    FIELD(Launch, block),   FIELD(Launch, shared_bytes),   FIELD(Launch, iteration),
    FIELD(Launch, cluster), FIELD(Launch, is_cooperative), {0}};

static void launch_clear(void *data)
{
    Launch *launch = data;
    fields_clear(LAUNCH_FIELDS, launch);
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
                     .arguments = arguments_new()};
    g_array_append_val(plan->launches, launch);
    return &g_array_index(plan->launches, Launch, plan->launches->len - 1);
}

bool plan_is_empty(const Plan *plan)
{
    for (guint i = 0; i < plan->launches->len; i++)
        if (!launch_is_empty(&g_array_index(plan->launches, Launch, i)))
            return false;
    return true;
}

static json_t *axes_to_json(const Tensor *tensor, const int64_t *by_axis)
{
    json_t *list = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(list, json_integer(by_axis[axis]));
    return list;
}

json_t *plan_shape_to_json(const Tensor *tensor)
{
    return axes_to_json(tensor, tensor->shape);
}

json_t *plan_parameters_to_json(const Case *c)
{
    json_t *parameters = json_object();
    for (guint i = 0; i < c->parameters->len; i++) {
        const Parameter *parameter = &g_array_index(c->parameters, Parameter, i);
        json_object_set_new(parameters, parameter->name,
                            parameter->text         ? json_string(parameter->text)
                            : parameter->is_boolean ? json_boolean(parameter->value.integer)
                                                    : number_to_json(parameter->value));
    }
    return parameters;
}

static json_t *tensor_to_json(const Tensor *tensor)
{
    json_t *object = fields_to_json(TENSOR_FIELDS, tensor);
    json_object_set_new(object, "shape", plan_shape_to_json(tensor));
    if (tensor->has_strides)
        json_object_set_new(object, "strides", axes_to_json(tensor, tensor->strides));
    return object;
}

static Tensor tensor_from_json(const json_t *object)
{
    const json_t *shape = json_object_get(object, "shape");
    const json_t *strides = json_object_get(object, "strides");
    Tensor tensor = {.rank = (int)json_array_size(shape), .has_strides = strides};
    fields_from_json(TENSOR_FIELDS, object, &tensor);
    for (int axis = 0; axis < tensor.rank; axis++) {
        tensor.shape[axis] = json_integer_value(json_array_get(shape, (size_t)axis));
        tensor.strides[axis] = json_integer_value(json_array_get(strides, (size_t)axis));
    }
    return tensor;
}

static json_t *launch_to_json(const Launch *launch)
{
    json_t *object = fields_to_json(LAUNCH_FIELDS, launch);
    json_object_set_new(object, "arguments", arguments_to_json(launch->arguments));
    return object;
}

static void add_launch_from_json(Plan *plan, const json_t *object)
{
    Launch *launch = plan_add_launch(plan, NULL, NULL);
    fields_from_json(LAUNCH_FIELDS, object, launch);
    arguments_from_json(json_object_get(object, "arguments"), launch->arguments);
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
        Parameter parameter = {g_strdup(name), number_from_json(value), json_is_boolean(value),
                               g_strdup(json_string_value(value))};
        parameter.value.integer += json_is_true(value);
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
