#include "orchestrator/kinds/kernel/cases.h"

#include "orchestrator/kinds/kernel/matrix.h"
#include "orchestrator/kinds/kernel/spelling.h"
#include "orchestrator/kinds/kernel/tensors.h"
#include "orchestrator/project/expression.h"
#include "orchestrator/project/fields.h"

#include <string.h>

enum { MAX_CASES = 25000, MAX_NAME_BYTES = 200, MAX_WEIGHT = 128 * 1024 * 1024 };

/* A value that names a parameter is evaluated. Any other is C++ text, as is a type that is made of
 * parameters, such as Vector<T, 4>. */
static char *spell_define(Document *document, const Node *value, const Case *c, bool is_hip)
{
    const char *text = field_text(document, value);
    if (!expression_uses_parameter(text, c))
        return g_strdup(text);
    bool may_be_type = strpbrk(text, "<:");
    Parameter result = {0};
    if (!expression_evaluate_parameter(text, c, &result, NULL)) {
        if (!may_be_type || strchr(text, '?') || strstr(text, "<<"))
            field_number(document, value, c);
        return spelling_substitute(text, c, is_hip);
    }
    g_autofree char *name = result.text;
    if (name && strstr(text, "::") && !strchr(text, '?'))
        return spelling_substitute(text, c, is_hip);
    /* The preprocessor compares numbers. */
    result.is_boolean = false;
    return spelling_of_parameter(&result, is_hip);
}

static char *read_define(Document *document, const Node *name, const Node *value, const Case *c,
                         bool is_hip)
{
    const char *text = field_text(document, value);
    field_name(document, name);
    if (strpbrk(text, "\r\n") || g_str_has_suffix(text, "\\"))
        document_fail(document, value, "a define must fit on one line; move it to a header");
    if (value->kind == NODE_NULL)
        return g_strdup(name->text);
    g_autofree char *spelled = spell_define(document, value, c, is_hip);
    return g_strconcat(name->text, "=", spelled, NULL);
}

static GStrv read_defines(Document *document, const Case *c, bool is_hip)
{
    const Node *defines = field(document->root, "defines");
    bool is_map = defines && defines->kind == NODE_MAP;
    guint count = field_limit(document, defines, is_map ? defines->keys->len : field_count(defines),
                              FIELD_MAX_ENTRIES, "defines");
    GStrv list = g_new0(char *, count + 1);
    for (guint i = 0; i < count; i++) {
        if (is_map) {
            list[i] =
                read_define(document, field_key(defines, i), field_value(defines, i), c, is_hip);
            continue;
        }
        const Node *item = field_at(defines, i);
        const char *text = field_text(document, item), *equals = strchrnul(text, '=');
        g_autofree char *name = g_strndup(text, (size_t)(equals - text));
        Node value = {*equals ? NODE_TEXT : NODE_NULL, item->line,
                      .text = (char *)equals + (*equals != '\0'), .file = item->file};
        list[i] =
            read_define(document, &(Node){NODE_TEXT, item->line, .text = name, .file = item->file},
                        &value, c, is_hip);
    }
    return list;
}

/* One of the manifest's `cases`, crossed with one combination of its `matrix`. */
typedef struct {
    const Node *key, *parameters; /* NULL if the manifest has no `cases` */
    const Node *matrix;           /* or NULL */
    guint combination;
    int ranks;
    size_t *loop_weight; /* see launches_read */
} CaseSource;

/* Returns a plan that has only its name and its parameters. */
static Plan *begin_plan(Document *document, const CaseSource *source, int rank)
{
    Plan *plan = plan_new(source->key ? source->key->text : "");
    Case *c = &plan->data;
    if (source->ranks) {
        Parameter given[] = {{g_strdup("rank"), {.integer = rank}},
                             {g_strdup("world_size"), {.integer = source->ranks}}};
        g_array_append_vals(c->parameters, given, G_N_ELEMENTS(given));
    }
    matrix_apply(document, source->matrix, source->combination, c);
    if (!source->key && !*c->name) {
        g_free(c->name);
        c->name = g_strdup("default");
    }
    if (strlen(c->name) > MAX_NAME_BYTES)
        document_fail(document, source->matrix ? source->matrix : source->key,
                      "the case's name is over %d bytes; shorten it", MAX_NAME_BYTES);
    const Node *map = source->parameters;
    guint count = field_limit(document, map, field_map_size(document, map, "{n: 1000}"),
                              FIELD_MAX_ENTRIES, "parameters");
    for (guint i = 0; i < count; i++)
        matrix_add_parameter(document, field_key(map, i), field_value(map, i), c);
    return plan;
}

/* Adds a plan for each rank, unless the case is excluded or `names` shows that it is a repeat.
 * Rank 0 decides that, and names the case, for all ranks. */
static void read_case(Document *document, const CaseSource *source, LaunchStyle style,
                      GHashTable *names, GPtrArray *plans)
{
    const char *name = NULL;
    for (int rank = 0; rank < MAX(source->ranks, 1) && !document->error; rank++) {
        g_autoptr(Plan) plan = begin_plan(document, source, rank);
        Case *c = &plan->data;
        if (name) {
            g_free(c->name);
            c->name = g_strdup(name);
        } else if (matrix_excludes(document, source->matrix, c) ||
                   g_hash_table_contains(names, c->name)) {
            return;
        } else {
            name = c->name;
            g_hash_table_add(names, c->name);
        }
        tensors_read(document, c);
        launches_read(document, style, plan, source->loop_weight);
        plan->defines = read_defines(document, c, style.is_hip);
        g_ptr_array_add(plans, g_steal_pointer(&plan));
    }
}

/* Every case gets a copy of the rest of the manifest, and every rank one of every case. */
static void check_size(Document *document, const Node *cases, guint count, guint copies)
{
    const Node *matrix = field(document->root, "matrix");
    size_t own = cases ? cases->weight : 0;
    size_t values = matrix_weight_unused(matrix);
    size_t shared = document->root ? document->root->weight - own - values : 0;
    if ((own + shared * MAX(count, 1)) * copies > MAX_WEIGHT)
        document_fail(document, cases ? cases : matrix,
                      "more than 128 MiB of values with each case written out; split the task");
}

/* A case may have only empty outputs, but a task needs one that has not. */
static void check_for_outputs(Document *document, const GPtrArray *plans)
{
    if (!plans->len)
        document_fail(document, field(field(document->root, "matrix"), "exclude"),
                      "`exclude` leaves no case; remove an entry, or narrow it");
    for (guint i = 0; i < plans->len; i++)
        if (case_compares_anything(&((const Plan *)plans->pdata[i])->data))
            return;
    document_fail(document, field(document->root, "tensors"),
                  "nothing to compare in any case; give a tensor that has elements the role `out` "
                  "or `inout`");
}

/* Every plan has the same tensors, in the same order. */
static void mark_emptied(const GPtrArray *plans)
{
    bool has_elements[FIELD_MAX_ENTRIES] = {0};
    for (guint i = 0; i < plans->len; i++) {
        const Case *c = &((const Plan *)plans->pdata[i])->data;
        for (guint k = 0; k < c->tensors->len; k++)
            has_elements[k] |= tensor_count(case_tensor(c, k)) > 0;
    }
    for (guint i = 0; i < plans->len; i++) {
        const Case *c = &((const Plan *)plans->pdata[i])->data;
        for (guint k = 0; k < c->tensors->len; k++)
            g_array_index(c->tensors, Tensor, k).is_emptied =
                has_elements[k] && !tensor_count(case_tensor(c, k));
    }
}

GPtrArray *cases_read(Document *document, LaunchStyle style, int ranks)
{
    GPtrArray *plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_free);
    const Node *cases = field(document->root, "cases"), *matrix = field(document->root, "matrix");
    guint copies = (guint)MAX(ranks, 1), most = MAX_CASES / copies;
    guint count = field_limit(document, cases, field_map_size(document, cases, "small: {n: 1000}"),
                              most, "cases");
    guint combinations = matrix_count(document, matrix, most);
    field_limit(document, matrix, combinations * MAX(count, 1), most, "cases before `exclude`");
    check_size(document, cases, count, copies * combinations);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    size_t loop_weight = 0;
    for (guint i = 0; i < MAX(count, 1) * combinations && !document->error; i++) {
        CaseSource source = {count ? field_key(cases, i / combinations) : NULL,
                             count ? field_value(cases, i / combinations) : NULL,
                             matrix,
                             i % combinations,
                             ranks,
                             &loop_weight};
        read_case(document, &source, style, names, plans);
    }
    check_for_outputs(document, plans);
    mark_emptied(plans);
    return plans;
}

GPtrArray *cases_override(Document *document, GPtrArray *plans, LaunchStyle style)
{
    bool has_work = field(document->root, "launch") || field(document->root, "call");
    bool has_defines = field(document->root, "defines");
    if (!has_work && !has_defines)
        return g_ptr_array_ref(plans);
    check_size(document, NULL, plans->len, 1);
    style.kind = field(document->root, "call") ? WORK_STREAM : style.kind;
    GPtrArray *copies = g_ptr_array_new_with_free_func((GDestroyNotify)plan_free);
    size_t loop_weight = 0;
    for (guint i = 0; i < plans->len; i++) {
        const Plan *original = plans->pdata[i];
        g_autoptr(json_t) described = plan_to_json(original);
        Plan *plan = plan_from_json(described);
        g_ptr_array_add(copies, plan);
        plan->defines = has_defines ? read_defines(document, &plan->data, style.is_hip)
                                    : g_strdupv(original->defines);
        if (has_work) {
            g_array_set_size(plan->launches, 0);
            launches_read(document, style, plan, &loop_weight);
        }
    }
    return copies;
}
