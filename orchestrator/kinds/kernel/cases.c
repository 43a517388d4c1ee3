#include "orchestrator/kinds/kernel/cases.h"

#include "orchestrator/kinds/kernel/launches.h"
#include "orchestrator/kinds/kernel/tensors.h"
#include "orchestrator/project/expression.h"
#include "orchestrator/project/fields.h"

#include <string.h>

enum { MAX_CASES = 1000, MAX_NAME_BYTES = 200, MAX_WEIGHT = 32 * 1024 * 1024 };

static void read_parameters(Document *document, const Node *map, Case *c)
{
    guint count = field_limit(document, map, field_map_size(document, map, "{n: 1000}"),
                              FIELD_MAX_ENTRIES, "parameters");
    for (guint i = 0; i < count; i++) {
        Parameter parameter = {g_strdup(field_name(document, field_key(map, i))),
                               field_number(document, field_value(map, i), c)};
        if (case_parameter(c, parameter.name))
            document_fail(document, field_key(map, i), "`ranks` defines '%s'; remove it here",
                          parameter.name);
        g_array_append_val(c->parameters, parameter);
    }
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
    guint count = field_limit(document, defines, is_map ? defines->keys->len : field_count(defines),
                              FIELD_MAX_ENTRIES, "defines");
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
    tensors_read(document, &plan->data);
    launches_read(document, kind, plan);
    plan->defines = read_defines(document, &plan->data);
    return plan;
}

/* Every case gets a copy of the rest of the manifest, and every rank one of every case. */
static void check_size(Document *document, const Node *cases, guint count, int copies)
{
    size_t own = cases ? cases->weight : 0;
    size_t shared = document->root ? document->root->weight - own : 0;
    if ((own + shared * MAX(count, 1)) * copies > MAX_WEIGHT)
        document_fail(document, cases,
                      "more than 32 MiB of values with each case written out; split the task");
}

static const char *read_name(Document *document, const Node *key)
{
    if (strlen(key->text) > MAX_NAME_BYTES)
        document_fail(document, key, "the case's name is over %d bytes; shorten it",
                      MAX_NAME_BYTES);
    return key->text;
}

GPtrArray *cases_read(Document *document, WorkKind kind, int ranks)
{
    GPtrArray *plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_free);
    const Node *cases = field(document->root, "cases");
    int copies = MAX(ranks, 1);
    guint count = field_limit(document, cases, field_map_size(document, cases, "small: {n: 1000}"),
                              MAX_CASES / copies, "cases");
    check_size(document, cases, count, copies);
    for (guint i = 0; i < MAX(count, 1); i++)
        for (int rank = 0; rank < copies && !document->error; rank++)
            g_ptr_array_add(plans,
                            read_case(document, kind,
                                      count ? read_name(document, field_key(cases, i)) : "default",
                                      count ? field_value(cases, i) : NULL, rank, ranks));
    return plans;
}

GPtrArray *cases_override(Document *document, GPtrArray *plans, WorkKind kind)
{
    bool has_work = field(document->root, "launch") || field(document->root, "call");
    bool has_defines = field(document->root, "defines");
    if (!has_work && !has_defines)
        return g_ptr_array_ref(plans);
    check_size(document, NULL, plans->len, 1);
    GPtrArray *copies = g_ptr_array_new_with_free_func((GDestroyNotify)plan_free);
    for (guint i = 0; i < plans->len; i++) {
        const Plan *original = plans->pdata[i];
        g_autoptr(json_t) described = plan_to_json(original);
        Plan *plan = plan_from_json(described);
        g_ptr_array_add(copies, plan);
        plan->defines =
            has_defines ? read_defines(document, &plan->data) : g_strdupv(original->defines);
        if (has_work) {
            g_array_set_size(plan->launches, 0);
            launches_read(document, field(document->root, "call") ? WORK_STREAM : kind, plan);
        }
    }
    return copies;
}
