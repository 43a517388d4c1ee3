#include "base/json.h"

#include <string.h>

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

json_t *json_from_strv(char *const *strings)
{
    json_t *array = json_array();
    for (; strings && *strings; strings++)
        json_array_append_new(array, json_text(*strings));
    return array;
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t json_get_int(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

double json_get_real(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool json_get_bool(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_true(value);
}

GStrv json_dup_strv(const json_t *object, const char *key)
{
    const json_t *array = json_object_get(object, key);
    GStrv strings = g_new0(char *, json_array_size(array) + 1);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        strings[i] = g_strdup(text ? text : "");
    }
    return strings;
}

json_t *json_from_result(const Result *result)
{
    return json_pack("{ss so so sO* sO* sO* sO*}", "outcome", outcome_name(result->outcome),
                     "message", json_text(result->message), "detail", json_text(result->detail),
                     "map", result->map, "metrics", result->metrics, "cases", result->cases, "race",
                     result->race);
}

Outcome json_get_outcome(const json_t *result)
{
    return outcome_from_name(json_get_text(result, "outcome"));
}

void json_get_result(const json_t *object, Result *result)
{
    result_clear(result);
    result->outcome = json_get_outcome(object);
    result->message = g_strdup(json_get_text(object, "message"));
    result->detail = g_strdup(json_get_text(object, "detail"));
    result->map = json_incref(json_object_get(object, "map"));
    result->metrics = json_incref(json_object_get(object, "metrics"));
    result->cases = json_incref(json_object_get(object, "cases"));
    result->race = json_incref(json_object_get(object, "race"));
}

void json_replace_text(json_t *container, const char *old, const char *new)
{
    const char *key, *text = json_string_value(container);
    json_t *value;
    size_t i;
    json_object_foreach (container, key, value)
        json_replace_text(value, old, new);
    json_array_foreach (container, i, value)
        json_replace_text(value, old, new);
    if (!text || !strstr(text, old))
        return;
    g_autoptr(GString) replaced = g_string_new(text);
    g_string_replace(replaced, old, new, 0);
    json_string_set(container, replaced->str);
}

static int append(const char *bytes, size_t size, void *line)
{
    g_string_append_len(line, bytes, (gssize)size);
    return 0;
}

void json_append(GString *text, const json_t *value, size_t flags)
{
    json_dump_callback(value, append, text, flags);
}

GString *json_line(const json_t *value)
{
    GString *line = g_string_sized_new(256);
    json_append(line, value, JSON_COMPACT);
    return g_string_append_c(line, '\n');
}
