#include "golden/case.h"

#include <math.h>
#include <string.h>

double number_real(Number number)
{
    return number.is_real ? number.real : (double)number.integer;
}

bool number_integer(Number number, int64_t *integer)
{
    if (number.is_real && (number.real != floor(number.real) || fabs(number.real) >= 0x1p63))
        return false;
    *integer = number.is_real ? (int64_t)number.real : number.integer;
    return true;
}

bool number_store(Number number, DType dtype, void *element)
{
    const DTypeInfo *info = dtype_info(dtype);
    if (info->is_float) {
        double value = number_real(number), stored = 0;
        dtype_from_doubles(dtype, &value, element, 1);
        dtype_to_doubles(dtype, element, &stored, 1);
        return isfinite(stored);
    }
    int64_t integer = 0;
    if (!number_integer(number, &integer) || integer < info->min || integer > info->max)
        return false;
    G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);
    memcpy(element, &integer, info->size);
    return true;
}

int64_t tensor_count(const Tensor *tensor)
{
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

size_t tensor_bytes(const Tensor *tensor)
{
    return (size_t)tensor_count(tensor) * dtype_info(tensor->dtype)->size;
}

bool tensor_is_compared(const Tensor *tensor)
{
    return tensor->role == ROLE_OUT || tensor->role == ROLE_INOUT;
}

int64_t tensor_min(const Tensor *tensor)
{
    return dtype_info(tensor->dtype)->min >> (tensor->is_packed ? 4 : 0);
}

int64_t tensor_max(const Tensor *tensor)
{
    return dtype_info(tensor->dtype)->max >> (tensor->is_packed ? 4 : 0);
}

int64_t tensor_width(const Tensor *tensor)
{
    int64_t width = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        width = tensor->shape[axis] > 1 ? tensor->shape[axis] : width;
    return width;
}

char *tensor_element_name(const Tensor *tensor, int64_t index)
{
    GString *name = g_string_new(tensor->name);
    int64_t stride = tensor_count(tensor);
    for (int axis = 0; axis < tensor->rank; axis++) {
        stride /= tensor->shape[axis];
        g_string_append_printf(name, "%s%" G_GINT64_FORMAT, axis ? ", " : "[", index / stride);
        index %= stride;
    }
    return g_string_free(g_string_append(name, tensor->rank ? "]" : ""), FALSE);
}

void parameter_clear(void *parameter)
{
    g_free(((Parameter *)parameter)->name);
    g_free(((Parameter *)parameter)->text);
}

static void tensor_clear(void *data)
{
    Tensor *tensor = data;
    g_free(tensor->name);
    g_free(tensor->where);
    g_free(tensor->init.file);
    g_free(tensor->want_file);
}

void case_init(Case *c, const char *name)
{
    c->name = g_strdup(name);
    c->parameters = g_array_new(FALSE, TRUE, sizeof(Parameter));
    c->tensors = g_array_new(FALSE, TRUE, sizeof(Tensor));
    g_array_set_clear_func(c->parameters, parameter_clear);
    g_array_set_clear_func(c->tensors, tensor_clear);
}

void case_clear(Case *c)
{
    g_free(c->name);
    g_array_unref(c->parameters);
    g_array_unref(c->tensors);
}

const Parameter *case_parameter(const Case *c, const char *name)
{
    for (guint i = 0; i < c->parameters->len; i++)
        if (g_str_equal(g_array_index(c->parameters, Parameter, i).name, name))
            return &g_array_index(c->parameters, Parameter, i);
    return NULL;
}

const Tensor *case_tensor(const Case *c, guint index)
{
    return &g_array_index(c->tensors, Tensor, index);
}

int case_tensor_index(const Case *c, const char *name)
{
    for (guint i = 0; i < c->tensors->len; i++)
        if (g_str_equal(case_tensor(c, i)->name, name))
            return (int)i;
    return -1;
}

bool case_compares_anything(const Case *c)
{
    for (guint i = 0; i < c->tensors->len; i++)
        if (tensor_is_compared(case_tensor(c, i)) && tensor_count(case_tensor(c, i)))
            return true;
    return false;
}

bool case_has_empty_tensor(const Case *c)
{
    for (guint i = 0; i < c->tensors->len; i++)
        if (!tensor_count(case_tensor(c, i)))
            return true;
    return false;
}

const char **case_parameter_names(const Case *c)
{
    const char **names = g_new0(const char *, c->parameters->len + 1);
    for (guint i = 0; i < c->parameters->len; i++)
        names[i] = g_array_index(c->parameters, Parameter, i).name;
    return names;
}

const char **case_tensor_names(const Case *c)
{
    const char **names = g_new0(const char *, c->tensors->len + 1);
    for (guint i = 0; i < c->tensors->len; i++)
        names[i] = case_tensor(c, i)->name;
    return names;
}
