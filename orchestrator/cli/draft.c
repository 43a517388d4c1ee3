#include "orchestrator/cli/draft.h"

#include "base/json.h"
#include "orchestrator/cli/draft_type.h"

#include <string.h>

/* Structs are followed this deep, and until the task has this many values. */
enum { MAX_NESTING = 8, MAX_VALUES = 1024 };

#define SIZE_NAMES                                                                                 \
    "^(?i)([mnk]|(n_?|num_?)?(rows|cols|columns|elements)|numel|count|size|len(gth)?|width|"       \
    "height)$"
#define OUTPUT_NAMES "(?i)out|dst|dest|result|^(d_)?[cyo]$"

#define GUESSED " # its type is a guess"

typedef enum { VALUE_SIZE, VALUE_INTEGER, VALUE_REAL, VALUE_NAME, VALUE_TENSOR } ValueKind;

/* A parameter or a tensor of the task. */
typedef struct {
    ValueKind kind;
    char *name;
    char *text;     /* a parameter's value, or a tensor's dtype */
    int lanes;      /* a tensor's, if the kernel takes it as vectors */
    bool is_mapped; /* a tensor that the kernel takes through a tensor map */
    bool is_writable, is_output;
    const char *note; /* a comment for its line, or NULL */
} Value;

/* The state while one task is drafted. */
typedef struct {
    const Declarations *declarations;
    GArray *values; /* Value */
    GString *arguments;
    bool is_call;
    guint visited; /* the parameters and fields so far */
} Draft;

static void value_clear(void *data)
{
    Value *value = data;
    g_free(value->name);
    g_free(value->text);
}

static Value *value_at(const Draft *draft, guint index)
{
    return &g_array_index(draft->values, Value, index);
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

/* YAML and expressions give some words a meaning of their own. */
static bool is_taken(const Draft *draft, const char *name)
{
    bool is_found = matches("^((?i:null|true|false)|stream)$", name);
    for (guint i = 0; i < draft->values->len; i++)
        is_found |= g_str_equal(value_at(draft, i)->name, name);
    return is_found;
}

/* The value takes the name that the source gives it, with a number after it if that is taken. */
static Value *add_value(const Draft *draft, ValueKind kind, const char *name, const char *text)
{
    Value value = {kind, g_strdup(name), g_strdup(text)};
    for (int number = 2; is_taken(draft, value.name); number++) {
        g_free(value.name);
        value.name = g_strdup_printf("%s%d", name, number);
    }
    return value_at(draft, g_array_append_val(draft->values, value)->len - 1);
}

static const Value *add_enum(const Draft *draft, const Declaration *type, const char *name)
{
    const char *first = type->members->len ? declaration_member(type, 0)->name : NULL;
    if (!first)
        return add_value(draft, VALUE_INTEGER, name, "0");
    g_autofree char *text = g_strconcat(type->scope, *type->name == '#' ? "" : type->name,
                                        *type->name == '#' ? "" : "::", first, NULL);
    return add_value(draft, VALUE_NAME, name, text);
}

static const Value *add_scalar(const Draft *draft, const DraftType *type, const char *name)
{
    if (type->declaration)
        return add_enum(draft, type->declaration, name);
    if (g_strcmp0(type->dtype, "bool") == 0)
        return add_value(draft, VALUE_INTEGER, name, "false");
    if (type->dtype && !matches("^[iu]\\d+$", type->dtype))
        return add_value(draft, VALUE_REAL, name, matches("(?i)eps", name) ? "1e-5" : "0.5");
    Value *value =
        add_value(draft, matches(SIZE_NAMES, name) ? VALUE_SIZE : VALUE_INTEGER, name, "1");
    value->note = type->dtype ? NULL : GUESSED;
    return value;
}

static void write_tensor(const Draft *draft, const DraftType *type, const char *name)
{
    Value *tensor = add_value(draft, VALUE_TENSOR, name, type->dtype ? type->dtype : "f32");
    tensor->lanes = type->lanes;
    tensor->is_writable = !type->is_const;
    tensor->is_mapped = type->is_tensor_map;
    tensor->note = type->dtype ? NULL : GUESSED;
    g_string_append_printf(draft->arguments,
                           type->is_tensor_map        ? "{tensor_map: %s, box: [32]}"
                           : type->pointer_depth == 2 ? "[%s]"
                                                      : "%s",
                           tensor->name);
}

static void write_argument(Draft *draft, const Bindings *bindings, const Variable *variable,
                           int depth);

static void separate(GString *list)
{
    if (list->len && !strchr("[{", list->str[list->len - 1]))
        g_string_append(list, ", ");
}

/* A member with no name is a base class or an anonymous union, whose fields count as its own.
 * Returns whether a field was left out because it cannot be set. */
static bool write_fields(Draft *draft, const Bindings *outer, const DraftType *type, int depth)
{
    const Declaration *class = type->declaration;
    Bindings bindings = {class->template_parameters, type->template_arguments, outer};
    bool has_hidden = false;
    for (guint i = 0; i < (class->is_union ? MIN(class->members->len, 1) : class->members->len) &&
                      depth < MAX_NESTING && draft->visited++ < MAX_VALUES;
         i++) {
        const Variable *member = declaration_member(class, i);
        g_auto(DraftType) own = draft_type_of(draft->declarations, &bindings, member);
        if (member->name && member->is_hidden) {
            has_hidden = true;
        } else if (member->name) {
            separate(draft->arguments);
            g_string_append_printf(draft->arguments, "%s: ", member->name);
            write_argument(draft, &bindings, member, depth + 1);
        } else if (own.declaration && own.declaration->kind == DECLARATION_CLASS) {
            has_hidden |= write_fields(draft, &bindings, &own, depth + 1);
        }
    }
    return has_hidden;
}

/* A call can construct a class from an integer, which is the only way to give a value to one whose
 * fields are all private. */
static void write_class(Draft *draft, const Bindings *bindings, const DraftType *type,
                        const char *name, int depth)
{
    GString *list = draft->arguments;
    size_t start = list->len;
    g_string_append_c(list, '{');
    bool has_hidden = write_fields(draft, bindings, type, depth);
    if (has_hidden && draft->is_call && list->len == start + 1) {
        Value *value = add_value(draft, VALUE_INTEGER, name, "1");
        value->note = GUESSED;
        g_string_append(g_string_truncate(list, start), value->name);
        return;
    }
    if (has_hidden)
        separate(list);
    g_string_append(list, has_hidden ? "...: 0}" : "}");
}

static void write_argument(Draft *draft, const Bindings *bindings, const Variable *variable,
                           int depth)
{
    g_auto(DraftType) type = draft_type_of(draft->declarations, bindings, variable);
    const char *name = variable->name ? variable->name : "unnamed";
    /* A parameter that is declared as an array is a pointer. */
    type.pointer_depth += depth ? 0 : variable->array_rank;
    int brackets = depth ? variable->array_rank : 0;
    for (int i = 0; i < brackets; i++)
        g_string_append_c(draft->arguments, '[');
    if (type.pointer_depth || type.is_tensor_map) {
        write_tensor(draft, &type, name);
    } else if (type.declaration && type.declaration->kind == DECLARATION_CLASS) {
        write_class(draft, bindings, &type, name, depth);
    } else if (type.is_stream) {
        g_string_append(draft->arguments, "stream");
    } else if (type.lanes) {
        g_string_append_printf(draft->arguments, "[%.*s]", 3 * type.lanes - 2, "1, 1, 1, 1");
    } else {
        g_string_append(draft->arguments, add_scalar(draft, &type, name)->name);
    }
    for (int i = 0; i < brackets; i++)
        g_string_append_c(draft->arguments, ']');
}

static const Value *add_template_parameter(const Draft *draft, const Variable *parameter)
{
    const char *name = parameter->name ? parameter->name : "unnamed";
    g_auto(DraftType) type = draft_type_of(draft->declarations, NULL, parameter);
    if (!*parameter->type)
        return add_value(draft, VALUE_NAME, name, matches("(?i)id|index", name) ? "i32" : "f32");
    if (type.pointer_depth)
        return add_value(draft, VALUE_NAME, name, "name_a_function");
    if (type.dtype && !g_str_equal(type.dtype, "bool"))
        return add_value(draft, VALUE_INTEGER, name,
                         matches("(?i)block|thread", name) ? "256" : "1");
    return add_scalar(draft, &type, name);
}

/* Makes a parameter of the task for each template parameter, and returns the kernel's C++ name. The
 * last ones keep their defaults, unless they are types, which tensors may need. */
static char *instantiate(const Draft *draft, const Declaration *kernel)
{
    const Variable *all = (const Variable *)kernel->template_parameters->data;
    guint count = MIN(kernel->template_parameters->len, MAX_VALUES);
    if (!count)
        return g_strconcat(kernel->scope, kernel->name, NULL);
    while (count && all[count - 1].value && (*all[count - 1].type || !all[count - 1].name))
        count--;
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < count; i++) {
        separate(list);
        g_string_append(list, add_template_parameter(draft, &all[i])->name);
    }
    return g_strdup_printf("%s%s<%s>", kernel->scope, kernel->name, list->str);
}

/* Where the kernel marks its inputs as const, the rest are outputs. Otherwise their names decide,
 * or else the last is one. */
static void choose_outputs(const Draft *draft)
{
    bool has_const = false, has_output = false;
    Value *last = NULL;
    for (guint i = 0; i < draft->values->len; i++)
        has_const |= value_at(draft, i)->kind == VALUE_TENSOR && !value_at(draft, i)->is_writable;
    for (guint i = 0; i < draft->values->len; i++) {
        Value *value = value_at(draft, i);
        last = value->kind == VALUE_TENSOR ? value : last;
        value->is_output = value->is_writable && (has_const || matches(OUTPUT_NAMES, value->name));
        has_output |= value->is_output;
    }
    if (!last) {
        last = add_value(draft, VALUE_TENSOR, "out", "f32");
        last->note = " # cordon found no pointer in the signature: put this in `args`";
    }
    last->is_output |= !has_output;
}

/* Gives the sizes their values, and returns the one that the grid covers. `shape` gets the first
 * two. A kernel with none gets one. */
static char *choose_shape(const Draft *draft, GString *shape)
{
    guint count = 0;
    for (guint i = 0; i < draft->values->len; i++)
        count += value_at(draft, i)->kind == VALUE_SIZE;
    if (!count)
        add_value(draft, VALUE_SIZE, "n", NULL);
    GString *product = g_string_new(NULL);
    for (guint i = 0, used = 0; i < draft->values->len; i++) {
        Value *size = value_at(draft, i);
        if (size->kind != VALUE_SIZE)
            continue;
        g_free(size->text);
        size->text = g_strdup(count > 1 ? "64" : "1024");
        if (used++ >= 2)
            continue;
        separate(shape);
        g_string_append(shape, size->name);
        g_string_append_printf(product, "%s%s", product->len ? " * " : "", size->name);
    }
    return g_string_free(product, FALSE);
}

/* Returns the text as YAML takes it inside brackets. */
static char *quote(const char *text)
{
    if (matches("^[\\w./][\\w./<>-]*(::[\\w<>]+)*$", text))
        return g_strdup(text);
    g_autoptr(json_t) string = json_text(text);
    GString *quoted = g_string_new(NULL);
    json_append(quoted, string, JSON_ENCODE_ANY);
    return g_string_free(quoted, FALSE);
}

static char *write_manifest(const Draft *draft, DraftSource source, const char *kernel)
{
    g_autoptr(GString) shape = g_string_new(NULL), tensors = g_string_new(NULL);
    g_autofree char *threads = choose_shape(draft, shape);
    g_autofree char *path = quote(source.path), *name = quote(kernel);
    GString *text = g_string_new(NULL);
    g_string_append_printf(text,
                           "# Cordon has guessed the sizes, shapes%s: correct them.\n"
                           "kernels: [%s]\n%scases:\n  small:\n",
                           draft->is_call ? " and roles" : ", roles and grid", path,
                           source.needs_torch ? "framework: torch\n" : "");
    for (guint i = 0; i < draft->values->len; i++) {
        const Value *value = value_at(draft, i);
        const char *note = value->note ? value->note : "";
        if (value->kind != VALUE_TENSOR) {
            g_string_append_printf(text, "    %s: %s%s\n", value->name, value->text, note);
            continue;
        }
        g_autofree char *lanes =
            value->lanes ? g_strdup_printf(", %d", value->lanes) : g_strdup("");
        g_string_append_printf(tensors, "  %s: {dtype: %s, shape: [%s%s]%s}%s\n", value->name,
                               value->text, value->is_mapped ? threads : shape->str, lanes,
                               value->is_output ? ", role: out" : "", note);
    }
    g_autofree char *work =
        draft->is_call ? g_strdup_printf("call:\n  function: %s\n", name)
                       : g_strdup_printf(
                             "launch:\n  - kernel: %s\n    grid: cdiv(%s, 256)\n    block: 256\n  ",
                             name, threads);
    g_string_append_printf(text, "tensors:\n%s%s  args: [%s]\ngolden: golden.c\n", tensors->str,
                           work, draft->arguments->str);
    return g_string_free(text, FALSE);
}

static char *write_golden(const Draft *draft)
{
    const char *own = is_taken(draft, "c") ? "the_case" : "c";
    g_autoptr(GString) outputs = g_string_new(NULL);
    GString *text = g_string_new("#include <cordon/golden.h>\n\n");
    g_string_append_printf(text, "void compute_golden(cordon_case *%s)\n{\n", own);
    for (guint i = 0; i < draft->values->len; i++) {
        const Value *value = value_at(draft, i);
        bool is_tensor = value->kind == VALUE_TENSOR, is_real = value->kind == VALUE_REAL;
        if (value->kind != VALUE_NAME)
            g_string_append_printf(text, "    %s%s = cordon_%s(%s, \"%s\");\n",
                                   is_tensor ? value->is_output ? "double *" : "const double *"
                                   : is_real ? "double "
                                             : "int64_t ",
                                   value->name,
                                   is_tensor ? "f64"
                                   : is_real ? "real"
                                             : "int",
                                   own, value->name);
        if (value->is_output) {
            separate(outputs);
            g_string_append(outputs, value->name);
        }
    }
    g_string_append_printf(
        text, "    cordon_fail(%s, \"replace this line with code that computes %s\");\n}\n", own,
        outputs->str);
    return g_string_free(text, FALSE);
}

DraftTexts draft_write(const Declarations *declarations, const Declaration *kernel,
                       DraftSource source)
{
    g_autoptr(GArray) values = g_array_new(FALSE, TRUE, sizeof(Value));
    g_array_set_clear_func(values, value_clear);
    g_autoptr(GString) arguments = g_string_new(NULL);
    Draft draft = {declarations, values, arguments, !kernel->is_kernel};
    g_autofree char *name = instantiate(&draft, kernel);
    guint count = MIN(kernel->members->len, MAX_VALUES);
    while (count && declaration_member(kernel, count - 1)->value)
        count--;
    for (guint i = 0; i < count; i++) {
        separate(arguments);
        write_argument(&draft, &(Bindings){kernel->template_parameters},
                       declaration_member(kernel, i), 0);
    }
    choose_outputs(&draft);
    char *manifest = write_manifest(&draft, source, name);
    return (DraftTexts){manifest, write_golden(&draft)};
}
