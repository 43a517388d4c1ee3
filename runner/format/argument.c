#include "runner/format/argument.h"

#include "runner/format/fields.h"

static const Field ARGUMENT_FIELDS[] = {FIELD(Argument, kind),        FIELD(Argument, line),
                                        FIELD(Argument, field),       FIELD(Argument, number),
                                        FIELD(Argument, tensor),      FIELD(Argument, constant),
                                        FIELD(Argument, zeroes_rest), FIELD(Argument, swizzle),
                                        FIELD(Argument, fills_nan),   {0}};

static void argument_clear(void *data)
{
    Argument *argument = data;
    fields_clear(ARGUMENT_FIELDS, argument);
    g_clear_pointer(&argument->items, g_array_unref);
}

GArray *arguments_new(void)
{
    GArray *arguments = g_array_new(FALSE, TRUE, sizeof(Argument));
    g_array_set_clear_func(arguments, argument_clear);
    return arguments;
}

json_t *arguments_to_json(const GArray *arguments)
{
    json_t *list = json_array();
    for (guint i = 0; i < arguments->len; i++) {
        const Argument *argument = arguments_at(arguments, i);
        json_t *object = fields_to_json(ARGUMENT_FIELDS, argument);
        if (argument->items)
            json_object_set_new(object, "items", arguments_to_json(argument->items));
        json_array_append_new(list, object);
    }
    return list;
}

void arguments_from_json(const json_t *list, GArray *arguments)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *object = json_array_get(list, i), *items = json_object_get(object, "items");
        Argument argument = {.items = items ? arguments_new() : NULL};
        fields_from_json(ARGUMENT_FIELDS, object, &argument);
        arguments_from_json(items, argument.items);
        g_array_append_val(arguments, argument);
    }
}

static void add_to_set(json_t *uses, const char *set, const char *member)
{
    if (!json_object_get(uses, set))
        json_object_set_new(uses, set, json_object());
    json_object_set_new(json_object_get(uses, set), member, json_true());
}

static void add_struct(const Argument *argument, json_t *uses)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < argument->items->len; i++)
        g_string_append_printf(names, "%s%s", i ? " " : "",
                               arguments_at(argument->items, i)->field);
    add_to_set(uses, "structs", names->str);
}

static void add_nested_uses(const GArray *arguments, json_t *uses)
{
    for (guint i = 0; i < arguments_count(arguments); i++) {
        const Argument *argument = arguments_at(arguments, i);
        if (argument->kind == ARGUMENT_CONSTANT)
            add_to_set(uses, "constants", argument->constant);
        else if (argument->kind == ARGUMENT_STRUCT)
            add_struct(argument, uses);
        else if (argument->kind == ARGUMENT_LIST)
            json_object_set_new(uses, "has_lists", json_true());
        add_nested_uses(argument->items, uses);
    }
}

static void add_numbers(const Argument *argument, const char *path, json_t *uses)
{
    if (argument->kind == ARGUMENT_NUMBER)
        add_to_set(uses, "numbers", path);
    for (guint i = 0; argument->kind == ARGUMENT_STRUCT && i < argument->items->len; i++) {
        const Argument *item = arguments_at(argument->items, i);
        g_autofree char *longer = g_strconcat(path, ".", item->field, NULL);
        add_numbers(item, longer, uses);
    }
}

void arguments_add_uses(const GArray *arguments, bool is_call, json_t *uses)
{
    for (guint i = 0; is_call && i < arguments->len; i++) {
        g_autofree char *position = g_strdup_printf("%u", i);
        add_numbers(arguments_at(arguments, i), position, uses);
    }
    if (!json_object_get(uses, "count") || arguments->len < json_get_int(uses, "count"))
        json_object_set_new(uses, "count", json_integer(arguments->len));
    add_nested_uses(arguments, uses);
}
