#include "runner/format/fields.h"

json_t *number_to_json(Number number)
{
    return number.is_real ? json_real(number.real) : json_integer(number.integer);
}

Number number_from_json(const json_t *value)
{
    return (Number){json_is_real(value), json_integer_value(value), json_real_value(value)};
}

/* Returns NULL for a member that is left out. */
static json_t *write_member(FieldType type, const void *member)
{
    const int32_t *int32 = member;
    const int64_t *int64 = member;
    const double *real = member;
    const char *const *text = member;
    const GStrv *list = member;
    switch (type) {
    case FIELD_BOOL:
        return *(const bool *)member ? json_true() : NULL;
    case FIELD_INT32:
        return *int32 ? json_integer(*int32) : NULL;
    case FIELD_INT64:
        return *int64 ? json_integer(*int64) : NULL;
    case FIELD_REAL:
        return *real != 0 ? json_real(*real) : NULL;
    case FIELD_NUMBER:
        return number_to_json(*(const Number *)member);
    case FIELD_DIM3:
        return json_pack("[iii]", int32[0], int32[1], int32[2]);
    case FIELD_TEXT:
    case FIELD_BORROWED_TEXT:
        return *text ? json_text(*text) : NULL;
    case FIELD_TEXT_LIST:
        return *list && **list ? json_from_strv(*list) : NULL;
    case FIELD_JSON:
        return json_incref(*(json_t *const *)member);
    }
    g_assert_not_reached();
}

json_t *fields_to_json(const Field *fields, const void *record)
{
    json_t *object = json_object();
    for (const Field *field = fields; field->key; field++)
        json_object_set_new_nocheck(
            object, field->key, write_member(field->type, (const char *)record + field->offset));
    return object;
}

void fields_from_json(const Field *fields, const json_t *object, void *record)
{
    for (const Field *field = fields; field->key; field++) {
        void *member = (char *)record + field->offset;
        int32_t *int32 = member;
        json_t *value = json_object_get(object, field->key);
        switch (field->type) {
        case FIELD_BOOL:
            *(bool *)member = json_is_true(value);
            break;
        case FIELD_INT32:
            *int32 = (int32_t)json_integer_value(value);
            break;
        case FIELD_INT64:
            *(int64_t *)member = json_integer_value(value);
            break;
        case FIELD_REAL:
            *(double *)member = json_number_value(value);
            break;
        case FIELD_NUMBER:
            *(Number *)member = number_from_json(value);
            break;
        case FIELD_DIM3:
            json_unpack(value, "[iii]", &int32[0], &int32[1], &int32[2]);
            break;
        case FIELD_TEXT:
            *(char **)member = g_strdup(json_string_value(value));
            break;
        case FIELD_BORROWED_TEXT:
            *(const char **)member = json_string_value(value);
            break;
        case FIELD_TEXT_LIST:
            *(GStrv *)member = json_dup_strv(object, field->key);
            break;
        case FIELD_JSON:
            *(json_t **)member = json_deep_copy(value);
            break;
        }
    }
}

void fields_clear(const Field *fields, void *record)
{
    for (const Field *field = fields; field->key; field++) {
        void *member = (char *)record + field->offset;
        if (field->type == FIELD_TEXT)
            g_free(*(char **)member);
        else if (field->type == FIELD_TEXT_LIST)
            g_strfreev(*(GStrv *)member);
        else if (field->type == FIELD_JSON)
            json_decref(*(json_t **)member);
    }
}

json_t *fields_array_to_json(const Field *fields, const void *records, size_t count, size_t size)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, fields_to_json(fields, (const char *)records + i * size));
    return array;
}

void *fields_array_from_json(const Field *fields, const json_t *array, size_t size)
{
    char *records = g_malloc0_n(json_array_size(array), size);
    for (size_t i = 0; i < json_array_size(array); i++)
        fields_from_json(fields, json_array_get(array, i), records + i * size);
    return records;
}
