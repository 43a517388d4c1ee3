#include "orchestrator/kinds/kernel/launches.h"

#include "base/text.h"
#include "orchestrator/kinds/kernel/spelling.h"
#include "orchestrator/project/expression.h"
#include "orchestrator/project/fields.h"

#include <string.h>

static void read_extent(Document *document, const Node *launch, const char *key, const Case *c,
                        int least, uint32_t *extent)
{
    const Node *list = field(launch, key);
    if (field_count(list) < 1 || field_count(list) > 3)
        document_fail(document, list ? list : launch,
                      "`%s` takes one to three expressions; write 256 or [16, 16]", key);
    for (guint i = 0; i < MIN(field_count(list), 3); i++)
        extent[i] = (uint32_t)field_integer(document, field_at(list, i), c, key, least, INT32_MAX);
}

static Argument read_argument(Document *document, const Node *node, const Case *c)
{
    const char *text = field_text(document, node);
    int tensor = case_tensor_index(c, text);
    if (tensor >= 0)
        return (Argument){.kind = ARGUMENT_TENSOR, .tensor = (guint)tensor};
    const Parameter *parameter = case_parameter(c, text);
    if (parameter && !parameter->text)
        return (Argument){.kind = ARGUMENT_NUMBER, .number = parameter->value};
    if (g_str_equal(text, "nullptr") || g_str_equal(text, "NULL"))
        return (Argument){.kind = ARGUMENT_NULL};
    bool is_one_name = !text[expression_name_length(text)] && !g_ascii_isdigit(*text);
    if (is_one_name && !parameter && !expression_evaluate(text, c, &(Number){0}, NULL)) {
        g_autofree const char **tensors = case_tensor_names(c);
        g_autofree const char **parameters = case_parameter_names(c);
        g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
        g_strv_builder_addv(builder, tensors);
        g_strv_builder_addv(builder, parameters);
        g_auto(GStrv) names = g_strv_builder_end(builder);
        g_autofree char *remedy = text_suggest((const char *const *)names, text);
        document_fail(document, node, "undefined name '%s' in case '%s'; %s", text, c->name,
                      remedy);
    }
    return (Argument){.kind = ARGUMENT_NUMBER, .number = field_number(document, node, c)};
}

static Launch *read_callee(Document *document, const Node *map, const char *key, bool is_hip,
                           Plan *plan)
{
    const char *name = field_text(document, field(map, key));
    if (!name || !*name ||
        name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_:<>,()*+-/%& !=?|")])
        document_fail(document, map, "`%s` is not a C++ name; give one such as ops::gemm<32>", key);
    g_autofree char *where = document_place(document, map);
    g_autofree char *spelled = spelling_substitute(name ? name : "", &plan->data, is_hip);
    Launch *launch = plan_add_launch(plan, spelled, where);
    const Node *arguments = field(map, "args");
    guint count =
        field_limit(document, arguments, field_count(arguments), FIELD_MAX_ENTRIES, "arguments");
    for (guint i = 0; i < count; i++) {
        Argument argument = read_argument(document, field_at(arguments, i), &plan->data);
        g_array_append_val(launch->arguments, argument);
    }
    return launch;
}

static void read_launch(Document *document, const Node *map, bool is_hip, Plan *plan)
{
    static const char *const KEYS[] = {"kernel", "grid", "block", "shared", "args", NULL};
    field_check_keys(document, map, KEYS, "{kernel: axpy, grid: 4, block: 256, args: [n, x]}");
    const Case *c = &plan->data;
    Launch *launch = read_callee(document, map, "kernel", is_hip, plan);
    read_extent(document, map, "grid", c, case_has_empty_tensor(c) ? 0 : 1, launch->grid);
    read_extent(document, map, "block", c, launch_is_empty(launch) ? 0 : 1, launch->block);
    launch->shared_bytes =
        (uint32_t)field_integer(document, field(map, "shared"), c, "shared", 0, INT32_MAX);
}

void launches_read(Document *document, LaunchStyle style, Plan *plan)
{
    static const char *const CALL_KEYS[] = {"function", "args", NULL};
    const Node *launches = field(document->root, "launch"), *call = field(document->root, "call");
    plan->kind = call ? WORK_CALL : style.kind;
    if (call && (launches || style.kind == WORK_GRAPH))
        document_fail(document, call, "a `call` launches what it likes; remove %s",
                      launches ? "it or `launch`" : "`runtime: graph`");
    if (!call && !field_count(launches))
        document_fail(document, launches, "the task launches nothing; add a `launch` or a `call`");
    if (call) {
        field_check_keys(document, call, CALL_KEYS, "{function: solve, args: [n, x, y]}");
        read_callee(document, call, "function", style.is_hip, plan);
    }
    guint count =
        field_limit(document, launches, field_count(launches), FIELD_MAX_ENTRIES, "launches");
    for (guint i = 0; i < count; i++)
        read_launch(document, field_at(launches, i), style.is_hip, plan);
}
