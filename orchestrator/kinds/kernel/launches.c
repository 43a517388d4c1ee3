#include "orchestrator/kinds/kernel/launches.h"

#include "orchestrator/kinds/kernel/arguments.h"
#include "orchestrator/kinds/kernel/spelling.h"
#include "orchestrator/project/fields.h"

#include <string.h>

enum { MAX_REPEATED_LAUNCHES = 4096, MAX_CLUSTER_BLOCKS = 16 };

/* The state while one case's launches are read. */
typedef struct {
    Document *document;
    bool is_hip;
    Plan *plan;
    guint first_variable; /* of the loops, which are parameters of the case meanwhile */
    size_t *loop_weight;
} Reader;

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
    arguments_read(document, field(map, "args"), &plan->data, launch->arguments);
    return launch;
}

static void read_cluster(Document *document, const Node *map, const Case *c, Launch *launch)
{
    uint32_t *size = launch->cluster;
    size[0] = size[1] = size[2] = 1;
    read_extent(document, map, "cluster", c, 1, size);
    if ((double)size[0] * size[1] * size[2] > MAX_CLUSTER_BLOCKS)
        document_fail(document, field(map, "cluster"),
                      "the cluster has more than %d blocks in case '%s'; use fewer",
                      MAX_CLUSTER_BLOCKS, c->name);
    for (int axis = 0; axis < 3; axis++)
        if (launch->grid[axis] % size[axis])
            document_fail(document, field(map, "cluster"),
                          "clusters of %u blocks do not divide the grid's %u in case '%s'; round "
                          "`grid` up, which counts blocks",
                          size[axis], launch->grid[axis], c->name);
}

static char *describe_iteration(const Reader *reader)
{
    const GArray *parameters = reader->plan->data.parameters;
    if (parameters->len == reader->first_variable)
        return NULL;
    GString *text = g_string_new(NULL);
    for (guint i = reader->first_variable; i < parameters->len; i++) {
        const Parameter *variable = &g_array_index(parameters, Parameter, i);
        g_string_append_printf(text, "%s%s=%" G_GINT64_FORMAT, text->len ? ", " : "",
                               variable->name, variable->value.integer);
    }
    return g_string_free(text, FALSE);
}

static void read_launch(const Reader *reader, const Node *map)
{
    Document *document = reader->document;
    const Case *c = &reader->plan->data;
    if (reader->plan->launches->len == MAX_REPEATED_LAUNCHES)
        document_fail(document, map, "case '%s' has more than %d launches; loop in a `call`",
                      c->name, MAX_REPEATED_LAUNCHES);
    Launch *launch = read_callee(document, map, "kernel", reader->is_hip, reader->plan);
    launch->iteration = describe_iteration(reader);
    read_extent(document, map, "grid", c, case_has_empty_tensor(c) ? 0 : 1, launch->grid);
    read_extent(document, map, "block", c, launch_is_empty(launch) ? 0 : 1, launch->block);
    launch->shared_bytes =
        (uint32_t)field_integer(document, field(map, "shared"), c, "shared", 0, INT32_MAX);
    launch->is_cooperative = field_flag(document, field(map, "cooperative"), false);
    if (field(map, "cluster"))
        read_cluster(document, map, c, launch);
}

/* The values of a loop's variable, as Python's `range` gives them. */
typedef struct {
    int64_t start, step, count;
} Range;

static Range read_range(Document *document, const Node *key, const Node *list, const Case *c)
{
    /* Within this, the arithmetic below cannot overflow. */
    static const int64_t MOST = INT64_MAX / 4;
    guint count = list->kind == NODE_NULL ? 0 : field_count(list);
    int64_t values[] = {0, 0, 1}; /* start, stop and step */
    if (count < 1 || count > G_N_ELEMENTS(values))
        document_fail(document, key,
                      "'%s' needs a range; write stop, [start, stop] or [start, stop, step]",
                      key->text);
    for (guint i = 0; !document->error && i < count; i++)
        values[count == 1 ? 1 : i] =
            field_integer(document, field_at(list, i), c, "a bound of the range", -MOST, MOST);
    int64_t step = values[2];
    if (!step) {
        document_fail(document, list, "the range's step is 0 in case '%s'; change it", c->name);
        return (Range){0};
    }
    Range range = {values[0], step, (values[1] - values[0] + step - (step > 0 ? 1 : -1)) / step};
    if (range.count > MAX_REPEATED_LAUNCHES)
        document_fail(document, list,
                      "the range has more than %d values in case '%s'; loop in a `call`",
                      MAX_REPEATED_LAUNCHES, c->name);
    return range;
}

static void read_list(const Reader *reader, const Node *list);

/* Repeats an entry for each value of its `for`'s variables, from this one on. */
static void read_loop(const Reader *reader, const Node *map, guint variable)
{
    Document *document = reader->document;
    const Node *loop = field(map, "for");
    if (variable == field_limit(document, loop, field_map_size(document, loop, "{i: [0, steps]}"),
                                FIELD_MAX_ENTRIES, "variables")) {
        if (field(map, "launch"))
            read_list(reader, field(map, "launch"));
        else
            read_launch(reader, map);
        return;
    }
    if (document->error)
        return;
    Case *c = &reader->plan->data;
    const Node *key = field_key(loop, variable);
    const char *name = field_name(document, key);
    if (case_parameter(c, name) || case_tensor_index(c, name) >= 0)
        document_fail(document, key, "'%s' is defined already; give the variable another name",
                      name);
    Range range = read_range(document, key, field_value(loop, variable), c);
    guint position = c->parameters->len;
    g_array_append_vals(c->parameters, &(Parameter){g_strdup(name)}, 1);
    for (int64_t i = 0; i < range.count && !document->error; i++) {
        if ((*reader->loop_weight += map->weight) > LAUNCHES_MAX_WEIGHT)
            document_fail(
                document, loop,
                "more than 128 MiB of values with each case's loops written out; split the task");
        g_array_index(c->parameters, Parameter, position).value.integer =
            range.start + i * range.step;
        read_loop(reader, map, variable + 1);
    }
    g_array_set_size(c->parameters, position);
}

static void read_list(const Reader *reader, const Node *list)
{
    static const char *const KEYS[] = {"kernel",  "grid",        "block", "shared", "args",
                                       "cluster", "cooperative", "for",   NULL};
    static const char *const GROUP_KEYS[] = {"for", "launch", NULL};
    Document *document = reader->document;
    guint count = field_limit(document, list, field_count(list), FIELD_MAX_ENTRIES, "launches");
    for (guint i = 0; i < count; i++) {
        const Node *map = field_at(list, i);
        field_check_keys(document, map, field(map, "launch") ? GROUP_KEYS : KEYS,
                         "{kernel: axpy, grid: 4, block: 256, args: [n, x]}");
        read_loop(reader, map, 0);
    }
}

void launches_read(Document *document, LaunchStyle style, Plan *plan, size_t *loop_weight)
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
    read_list(&(Reader){document, style.is_hip, plan, plan->data.parameters->len, loop_weight},
              launches);
    if (!plan->launches->len)
        document_fail(document, launches,
                      "every range is empty in case '%s', so it launches nothing; exclude the case",
                      plan->data.name);
}
