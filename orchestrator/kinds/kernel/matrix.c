#include "orchestrator/kinds/kernel/matrix.h"

#include "base/text.h"
#include "orchestrator/project/expression.h"
#include "orchestrator/project/fields.h"

static const char EXCLUDE[] = "exclude";

/* The list of values of the matrix's entry, or NULL if that entry is `exclude`. */
static const Node *axis_at(const Node *matrix, guint index)
{
    return g_str_equal(field_key(matrix, index)->text, EXCLUDE) ? NULL : field_value(matrix, index);
}

guint matrix_count(Document *document, const Node *matrix, guint limit)
{
    guint axes = field_limit(document, matrix,
                             field_map_size(document, matrix, "{T: [f32, f16], n: [1, 1000]}"),
                             FIELD_MAX_ENTRIES, "parameters");
    guint64 count = 1;
    for (guint i = 0; i < axes; i++) {
        const Node *values = axis_at(matrix, i);
        if (values && (values->kind == NODE_NULL || !field_count(values)))
            document_fail(
                document, field_key(matrix, i),
                "'%s' has no values, so the matrix has no cases; list some, as in [1, 32]",
                field_key(matrix, i)->text);
        count = MIN(count * (values ? field_count(values) : 1), (guint64)limit + 1);
    }
    return (guint)count;
}

size_t matrix_weight_unused(const Node *matrix)
{
    size_t unused = 0;
    for (guint i = 0; matrix && matrix->kind == NODE_MAP && i < matrix->keys->len; i++) {
        const Node *values = axis_at(matrix, i);
        size_t heaviest = 0;
        for (guint k = 0; k < field_count(values); k++)
            heaviest = MAX(heaviest, field_at(values, k)->weight);
        unused += values ? values->weight - heaviest : 0;
    }
    return unused;
}

const Parameter *matrix_add_parameter(Document *document, const Node *key, const Node *value,
                                      Case *c)
{
    const char *name = field_name(document, key);
    Parameter parameter = field_parameter(document, value, c);
    parameter.name = g_strdup(name);
    if (case_parameter(c, name))
        document_fail(document, key, "`%s` defines '%s'; remove it here",
                      field(field(document->root, "matrix"), name) && !g_str_equal(name, "rank") &&
                              !g_str_equal(name, "world_size")
                          ? "matrix"
                          : "ranks",
                      name);
    g_array_append_val(c->parameters, parameter);
    return case_parameter(c, name);
}

/* A case is named by its values as they are written, so that `1e-5` stays so. A value that depends
 * on another parameter is named by what it comes to. */
static void append_value(GString *name, const Parameter *parameter, const char *written,
                         bool is_derived)
{
    if (parameter->text)
        g_string_append(name, parameter->text);
    else if (parameter->is_boolean)
        g_string_append(name, parameter->value.integer ? "true" : "false");
    else if (is_derived)
        g_string_append_printf(name, "%.17g", number_real(parameter->value));
    else
        for (; *written; written++)
            g_string_append_len(name, written, !g_ascii_isspace(*written));
}

void matrix_apply(Document *document, const Node *matrix, guint combination, Case *c)
{
    guint axes = field_map_size(document, matrix, "");
    guint period = matrix_count(document, matrix, G_MAXINT);
    g_autoptr(GString) name = g_string_new(c->name);
    for (guint i = 0; i < axes && !document->error; i++) {
        const Node *values = axis_at(matrix, i);
        if (!values)
            continue;
        period /= field_count(values);
        const Node *value = field_at(values, combination / period % field_count(values));
        const char *written = field_text(document, value);
        bool is_derived = expression_uses_parameter(written, c);
        const Parameter *parameter = matrix_add_parameter(document, field_key(matrix, i), value, c);
        g_string_append_printf(name, "%s%s=", name->len ? "," : "", parameter->name);
        append_value(name, parameter, written, is_derived);
        g_free(c->name);
        c->name = g_strdup(name->str);
    }
}

/* Whether the parameter has one of the values. */
static bool has_any_value(Document *document, const Node *key, const Node *values, const Case *c)
{
    if (!case_parameter(c, key->text)) {
        g_autofree const char **names = case_parameter_names(c);
        g_autofree char *remedy = text_suggest(names, key->text);
        return document_fail(document, key, "undefined name '%s' in `exclude`; %s", key->text,
                             remedy);
    }
    bool has_any = false;
    for (guint i = 0; i < field_count(values); i++) {
        Node test = *field_at(values, i);
        g_autofree char *text =
            g_strdup_printf("%s == (%s)", key->text, field_text(document, &test));
        test.text = text;
        has_any |= field_number(document, &test, c).integer;
    }
    return has_any;
}

/* No loop ends early, so that a mistake in any entry shows. */
bool matrix_excludes(Document *document, const Node *matrix, const Case *c)
{
    const Node *list = field(matrix, EXCLUDE);
    guint count = field_limit(document, list, field_count(list), FIELD_MAX_ENTRIES, "exclusions");
    bool is_excluded = false;
    for (guint i = 0; i < count; i++) {
        const Node *entry = field_at(list, i);
        bool is_map = entry->kind == NODE_MAP;
        bool matches = is_map || number_real(field_number(document, entry, c)) != 0;
        for (guint k = 0; is_map && k < entry->keys->len; k++)
            matches &= has_any_value(document, field_key(entry, k), field_value(entry, k), c);
        is_excluded |= matches;
    }
    return is_excluded;
}
