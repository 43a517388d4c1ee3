#include "orchestrator/project/fields.h"

#include "base/secrets.h"
#include "base/text.h"
#include "orchestrator/project/expression.h"

#include <string.h>

const Node *field(const Node *map, const char *key)
{
    for (guint i = 0; map && map->kind == NODE_MAP && i < map->keys->len; i++) {
        const char *name = field_key(map, i)->text;
        const Node *value = map->items->pdata[i];
        if (*name == *key && g_str_equal(name, key))
            return value->kind == NODE_NULL ? NULL : value;
    }
    return NULL;
}

guint field_count(const Node *list)
{
    return !list ? 0 : list->kind == NODE_LIST ? list->items->len : 1;
}

const Node *field_at(const Node *list, guint index)
{
    return list->kind == NODE_LIST ? list->items->pdata[index] : list;
}

guint field_map_size(Document *document, const Node *map, const char *example)
{
    if (map && map->kind != NODE_MAP && map->kind != NODE_NULL)
        document_fail(document, map, "expected a map, such as %s", example);
    return map && map->kind == NODE_MAP ? map->keys->len : 0;
}

const Node *field_key(const Node *map, guint index)
{
    return map->keys->pdata[index];
}

const Node *field_value(const Node *map, guint index)
{
    return map->items->pdata[index];
}

static bool is_name(const char *text)
{
    return *text && !g_ascii_isdigit(*text) && !text[expression_name_length(text)];
}

bool field_holds_anchors(const Node *key)
{
    return g_str_has_prefix(key->text, "x-") || key->text[0] == '.';
}

/* Inside braces, what follows the comma of `gemm<32, 8>` or `(16, 16)` is a key with no value. */
static void refuse_stray(Document *document, const Node *key, const Node *value)
{
    if (value->kind == NODE_NULL)
        document_fail(document, key,
                      "'%s' stands alone; put a space after each ':', a list in [ ], and text that "
                      "holds a comma in quotes",
                      key->text);
}

void field_check_keys(Document *document, const Node *map, const char *const *keys,
                      const char *example)
{
    for (guint i = 0; i < field_map_size(document, map, example); i++) {
        const Node *key = field_key(map, i);
        if (text_index(keys, key->text) >= 0 || (map == document->root && field_holds_anchors(key)))
            continue;
        if (!is_name(key->text))
            refuse_stray(document, key, field_value(map, i));
        field_choice(document, key, "key", keys, 0);
    }
}

const char *field_text(Document *document, const Node *node)
{
    if (node && !node->text)
        document_fail(document, node, "expected a single value, not a %s",
                      node->kind == NODE_MAP
                          ? "map; put text that holds ': ' in quotes"
                          : "list; remove the brackets, or put the text in quotes");
    return !node ? NULL : node->text ? node->text : "";
}

GStrv field_texts(Document *document, const Node *list)
{
    GStrv texts = g_new0(char *, field_count(list) + 1);
    for (guint i = 0; i < field_count(list); i++)
        texts[i] = g_strdup(field_text(document, field_at(list, i)));
    return texts;
}

int field_choice(Document *document, const Node *node, const char *what, const char *const *names,
                 int usual)
{
    const char *text = field_text(document, node);
    int index = text_index(names, text);
    if (text && index < 0 && !document->error) {
        g_autofree char *remedy = text_suggest(names, text);
        document_fail(document, node, "unknown %s '%s'; %s", what, text, remedy);
    }
    return index < 0 ? usual : index;
}

bool field_flag(Document *document, const Node *node, bool usual)
{
    static const char *const WORDS[] = {"false", "true", "no", "yes", "off", "on", NULL};
    if (!node)
        return usual;
    g_autofree char *word = g_ascii_strdown(field_text(document, node), -1);
    int index = text_index(WORDS, word);
    if (index < 0)
        document_fail(document, node, "'%s' is not a truth value; write true or false", word);
    return index % 2 == 1;
}

static void refuse_expression(Document *document, const Node *node, const Case *c,
                              const GError *error)
{
    g_autofree char *shown = secrets_head(node->text, 200);
    if (c && c->parameters->len)
        document_fail(document, node, "'%s' in case '%s': %s", shown, c->name, error->message);
    else
        document_fail(document, node, "'%s': %s", shown, error->message);
}

Number field_number(Document *document, const Node *node, const Case *c)
{
    const char *text = field_text(document, node);
    g_autoptr(GError) error = NULL;
    Number value = {0};
    if (!text || document->error || expression_evaluate(text, c, &value, &error))
        return value;
    refuse_expression(document, node, c, error);
    return (Number){0};
}

static Parameter read_parameter(Document *document, const Node *node, const Case *c,
                                bool (*evaluate)(const char *, const Case *, Parameter *,
                                                 GError **))
{
    const char *text = field_text(document, node);
    g_autoptr(GError) error = NULL;
    Parameter parameter = {0};
    if (text && !document->error && !evaluate(text, c, &parameter, &error))
        refuse_expression(document, node, c, error);
    return parameter;
}

Parameter field_parameter(Document *document, const Node *node, const Case *c)
{
    return read_parameter(document, node, c, expression_evaluate_parameter);
}

Parameter field_argument(Document *document, const Node *node, const Case *c)
{
    return read_parameter(document, node, c, expression_evaluate_argument);
}

int64_t field_integer(Document *document, const Node *node, const Case *c, const char *what,
                      int64_t min, int64_t max)
{
    Number number = field_number(document, node, c);
    int64_t value = min;
    if (number_integer(number, &value) && value >= min && value <= max)
        return value;
    g_autofree char *in_case = c ? g_strdup_printf(" in case '%s'", c->name) : g_strdup("");
    bool was_divided = number.is_real && node && node->text && strchr(node->text, '/');
    document_fail(
        document, node,
        "%s is %.17g%s; make it a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT "%s",
        what, number_real(number), in_case, min, max,
        was_divided ? ": / rounds only integers, so write 1000000, not 1e6 or 1000000.0" : "");
    return min;
}

const char *field_name(Document *document, const Node *node)
{
    const char *text = field_text(document, node);
    if (!is_name(text))
        document_fail(document, node, "'%s' is not a name; %s", text,
                      g_ascii_isdigit(*text)
                          ? "start with a letter, and write a number with no comma"
                          : "use letters, digits and _, and put a space after each ':'");
    return text;
}

guint field_limit(Document *document, const Node *node, guint count, guint limit, const char *what)
{
    if (count > limit)
        document_fail(document, node, "more than %u %s; split the task", limit, what);
    return document->error ? 0 : count;
}
