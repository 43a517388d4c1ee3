#include "platforms/build/prologue.h"

#include "base/declarations.h"
#include "base/json.h"
#include "base/text.h"
#include "base/tokens.h"
#include "platforms/build/options.h"
#include "platforms/build/overload.h"

#include <string.h>

/* The compiler's errors about a constant name this as their file, followed by its number. Without
 * the bracket, nvcc would list it among the files that it has read. */
#define PROLOGUE_FILE "<constant "

/* How many names of the sources' fields are tried for each struct in `args`. */
enum { MAX_GUESSED_NAMES = 256 };

/* The state while the prologues of one compile are written. */
typedef struct {
    const CompileRequest *request;
    const Declarations *declarations;
    guint constant_count, maker_count; /* in all the prologues so far */
    GString *variables; /* of the current prologue: the definitions of its constants */
    GString *writer;    /* and the body of the function that writes them */
} Prologues;

static const Declaration *declaration_at(const Prologues *prologues, guint index)
{
    return prologues->declarations->all->pdata[index];
}

/* A class of the sources, and how many of its fields a struct in `args` names. */
typedef struct {
    const Declaration *declaration;
    int matches;
} Likeness;

static int likeliest_first(const void *a, const void *b)
{
    return ((const Likeness *)b)->matches - ((const Likeness *)a)->matches;
}

/* Notes whether any class has a field of this name that cannot be set. */
static void add_field_name(json_t *names, const char *name, bool is_hidden)
{
    json_object_set_new(names, name, json_boolean(is_hidden || json_get_bool(names, name)));
}

/* Adds the names that a struct in `args` has, and then those that it may have left out. */
static void add_field_names(const Prologues *prologues, const char *given_list, json_t *names)
{
    g_auto(GStrv) given = g_strsplit(given_list, " ", 0);
    for (char **name = given; *name; name++)
        add_field_name(names, *name, false);
    g_autoptr(GArray) classes = g_array_new(FALSE, FALSE, sizeof(Likeness));
    for (guint i = 0; i < prologues->declarations->all->len; i++) {
        Likeness likeness = {declaration_at(prologues, i)};
        if (likeness.declaration->kind != DECLARATION_CLASS)
            continue;
        for (guint k = 0; k < likeness.declaration->members->len; k++)
            likeness.matches += text_index((const char *const *)given,
                                           declaration_member(likeness.declaration, k)->name) >= 0;
        g_array_append_val(classes, likeness);
    }
    g_array_sort(classes, likeliest_first);
    for (guint i = 0, count = 0; i < classes->len && count < MAX_GUESSED_NAMES; i++) {
        const Declaration *class = g_array_index(classes, Likeness, i).declaration;
        for (guint k = 0; k < class->members->len; k++, count++) {
            const char *name = declaration_member(class, k)->name;
            /* A reserved name may be a keyword of the compiler's own. */
            if (name && !(name[0] == '_' && (name[1] == '_' || g_ascii_isupper(name[1]))))
                add_field_name(names, name, declaration_member(class, k)->is_hidden);
        }
    }
}

/* Every prologue has this text, and the first in each unit counts. Returns NULL if no argument is a
 * struct or a list. */
static char *write_field_names(const Prologues *prologues, const json_t *all_uses)
{
    g_autoptr(json_t) names = json_object(), structs = json_object();
    bool has_lists = false;
    for (size_t i = 0; i < json_array_size(all_uses); i++) {
        json_object_update(structs, json_object_get(json_array_get(all_uses, i), "structs"));
        has_lists |= json_get_bool(json_array_get(all_uses, i), "has_lists");
    }
    if (!has_lists && !json_object_size(structs))
        return NULL;
    /* The sources that are read do not include the vectors, std::array or cuda::std::array. */
    for (const char *const *name =
             (const char *[]){"x", "y", "z", "w", "_M_elems", "__elems_", NULL};
         *name; name++)
        add_field_name(names, *name, false);
    const char *key;
    json_t *unused;
    json_object_foreach (structs, key, unused)
        add_field_names(prologues, key, names);
    GString *text = g_string_new("#ifndef CORDON_FIELDS\n"
                                 "#pragma GCC diagnostic ignored \"-Winvalid-offsetof\"\n"
                                 "#pragma GCC diagnostic ignored \"-Wdeprecated-declarations\"\n"
                                 "#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__\n"
                                 "#pragma nv_diag_suppress 1427\n#endif\n");
    g_autoptr(GString) numbers = g_string_new("-1");
    int count = 0;
    json_t *is_hidden;
    json_object_foreach (names, key, is_hidden) {
        if (tokens_is_keyword(key))
            continue;
        g_string_append_printf(text, "#ifndef %s\nCORDON_NAME(%d, %s)\n", key, count, key);
        if (json_is_true(is_hidden))
            g_string_append_printf(text, "CORDON_HIDDEN(%d, %s)\n", count, key);
        g_string_append(text, "#endif\n");
        g_string_append_printf(numbers, ", %d", count++);
    }
    g_string_append_printf(text, "#define CORDON_FIELDS %s\n#endif\n", numbers->str);
    return g_string_free(text, FALSE);
}

static void put_json(Prologues *prologues, const char *function, const char *text)
{
    g_autofree char *escaped = g_strescape(text, NULL);
    g_string_append_printf(prologues->writer, "cordon_out.%s(\"%s\");\n", function, escaped);
}

/* Has the compiler evaluate an expression in some namespaces, which are given as "a::b::". Returns
 * false, and writes nothing, if it has refused to before. */
static bool put_constant(Prologues *prologues, const char *scope, const char *expression)
{
    g_autofree char *number = g_strdup_printf("%u", prologues->constant_count++);
    char *const *refused = prologues->request->refused_constants;
    if (refused && g_strv_contains((const char *const *)refused, number))
        return false;
    GString *text = prologues->variables;
    g_string_append_printf(
        text, "#line 1 \"" PROLOGUE_FILE "%s>\"\nnamespace cordon_constant_%s { ", number, number);
    /* A name that two of the namespaces have is ambiguous, and so is refused. */
    for (const char *end = scope; (end = strstr(end, "::")); end += 2)
        g_string_append_printf(text, "using namespace ::%.*s; ", (int)(end - scope), scope);
    g_string_append_printf(text, "CORDON_CONSTANT(cordon_value, %s) }\n", expression);
    g_string_append_printf(prologues->writer,
                           "cordon_put_constant(cordon_out, cordon_constant_%s::cordon_value);\n",
                           number);
    return true;
}

/* For `Mode::Fsat` this looks among the enumerators of `Mode`; for a bare name, among all. */
static char *suggest_constant(const Prologues *prologues, const char *name)
{
    const char *colon = g_strrstr(name, "::");
    g_autofree char *owner = g_strndup(name, colon ? (size_t)(colon - name) : 0);
    g_autoptr(GStrvBuilder) all = g_strv_builder_new(), own = g_strv_builder_new();
    for (guint i = 0; i < prologues->declarations->all->len; i++) {
        const Declaration *type = declaration_at(prologues, i);
        for (guint k = 0; type->kind == DECLARATION_ENUM && k < type->members->len; k++) {
            const char *member = declaration_member(type, k)->name;
            bool is_own = *owner && declaration_is_named(type, owner);
            g_autofree char *spelled =
                !*owner || *type->name == '#'
                    ? g_strconcat(type->scope, member, NULL)
                    : g_strconcat(type->scope, type->name, "::", member, NULL);
            if (member)
                g_strv_builder_add(is_own ? own : all, spelled);
        }
    }
    g_auto(GStrv) own_names = g_strv_builder_end(own), all_names = g_strv_builder_end(all);
    const char *const *names = (const char *const *)(*own_names ? own_names : all_names);
    g_autofree char *ending = g_strconcat("::", name, NULL);
    for (const char *const *known = names; *known; known++)
        if (g_str_has_suffix(*known, ending))
            return g_strdup_printf("did you mean '%s'?", *known);
    g_autofree char *remedy = text_suggest(names, name);
    enum { MAX_REMEDY_BYTES = 300 };
    bool helps =
        g_str_has_suffix(remedy, "?") || (*own_names && strlen(remedy) <= MAX_REMEDY_BYTES);
    /* The compiler may have refused a name that the text has, for instance under #if. */
    return helps && text_index(names, name) < 0
               ? g_steal_pointer(&remedy)
               : g_strdup("write it as code outside any namespace would, as in ops::Mode::Fast");
}

static void put_constants(Prologues *prologues, json_t *constants)
{
    const char *name;
    json_t *unused;
    put_json(prologues, "cordon_put", ",\"constants\":{");
    json_object_foreach (constants, name, unused) {
        g_autofree char *key = g_strdup_printf("\"%s\":", name);
        put_json(prologues, "cordon_begin_item", key);
        if (put_constant(prologues, "", name))
            continue;
        g_autofree char *remedy = suggest_constant(prologues, name);
        g_autofree char *value = g_strdup_printf("{\"remedy\":\"%s\"}", remedy);
        put_json(prologues, "cordon_put", value);
    }
    put_json(prologues, "cordon_put", "}");
}

static bool have_equal_defaults(const Declaration *a, const Declaration *b)
{
    bool are_equal = a->members->len == b->members->len;
    for (guint i = 0; are_equal && i < a->members->len; i++)
        are_equal =
            g_strcmp0(declaration_member(a, i)->value, declaration_member(b, i)->value) == 0;
    return are_equal;
}

/* Returns the declaration that has the kernel's default arguments. There is none if `count`
 * arguments may be all that it takes, if the text has several that differ, as under #if, or if an
 * overload is chosen by its types. */
static const Declaration *find_defaults(const Prologues *prologues, const char *kernel, guint count)
{
    if (overload_has_types(kernel))
        return NULL;
    const Declaration *found = NULL;
    const char *scope = NULL;
    g_autofree char *name = declarations_bare_name(kernel);
    bool is_qualified = strcspn(kernel, ":") < strcspn(kernel, "<");
    for (guint i = 0; i < prologues->declarations->all->len; i++) {
        const Declaration *function = declaration_at(prologues, i);
        guint declared = function->members->len;
        if (function->kind != DECLARATION_FUNCTION || !g_str_equal(function->name, name) ||
            (is_qualified && !declaration_is_named(function, kernel)))
            continue;
        if (declared == count || (scope && !g_str_equal(scope, function->scope)))
            return NULL;
        scope = function->scope;
        if (declared < count || !declaration_member(function, declared - 1)->value)
            continue;
        if (found && !have_equal_defaults(found, function))
            return NULL;
        found = function;
    }
    return found;
}

/* Outside the function, the name of a template parameter could mean something else. */
static bool uses_template_parameter(const Declaration *function, const char *expression)
{
    g_autoptr(GStringChunk) texts = g_string_chunk_new(64);
    g_autoptr(GArray) tokens = tokens_read(expression, texts);
    for (guint i = 0; i < function->template_parameters->len; i++)
        for (guint k = 0; k < tokens->len; k++)
            if (g_strcmp0(g_array_index(function->template_parameters, Variable, i).name,
                          g_array_index(tokens, Token, k).text) == 0)
                return true;
    return false;
}

static void put_default(Prologues *prologues, const Declaration *function, const char *expression)
{
    if (!expression || uses_template_parameter(function, expression) ||
        !put_constant(prologues, function->scope, expression))
        put_json(prologues, "cordon_begin_item", "{}");
}

static void put_defaults(Prologues *prologues, const Declaration *function, guint count)
{
    g_autofree char *start =
        g_strdup_printf(",\"declared\":%u,\"defaults\":[", function->members->len);
    put_json(prologues, "cordon_put", start);
    for (guint i = count; i < function->members->len; i++) {
        const char *value = declaration_member(function, i)->value;
        /* The vendors' functions that make vectors are not constexpr. */
        g_autofree char *list =
            value ? text_find("^(\\{|make_u?(char|short|int|long|longlong|float|double)[1-4] ?\\()"
                              " ?\\K[^(){}]*(?=[)}]$)",
                              value)
                  : NULL;
        if (!list) {
            put_default(prologues, function, value);
            continue;
        }
        g_auto(GStrv) items = g_strsplit(list, ",", 0);
        put_json(prologues, "cordon_begin_item", "[");
        for (char **item = items; *item; item++)
            put_default(prologues, function, *item);
        put_json(prologues, "cordon_put", "]");
    }
    put_json(prologues, "cordon_put", "]");
}

/* Each of the numbers is given as its parameter's position and the fields that lead to it, as in
 * "0.cache.page_size". See CORDON_MAKER. */
static void put_makers(Prologues *prologues, json_t *numbers, GString *all)
{
    const char *path;
    json_t *unused;
    int count = 0;
    put_json(prologues, "cordon_put", ",\"numbers\":{");
    json_object_foreach (numbers, path, unused) {
        g_auto(GStrv) parts = g_strsplit(path, ".", 0);
        g_autofree char *entry = g_strdup_printf("\"%s\":%d", path, count);
        put_json(prologues, "cordon_begin_item", entry);
        g_string_append(prologues->variables, "#if 1");
        for (char **name = parts + 1; *name; name++)
            g_string_append_printf(prologues->variables, " && !%s(%s)",
                                   tokens_is_keyword(*name) ? "" : "defined",
                                   tokens_is_keyword(*name) ? "1" : *name);
        g_string_append_printf(prologues->variables, "\nCORDON_MAKER(%u, %d, %s, %s)\n#endif\n",
                               prologues->maker_count, count, parts[0], path + strlen(parts[0]));
        g_string_append_printf(all, "%s%u", count++ ? ", " : "", prologues->maker_count++);
    }
    put_json(prologues, "cordon_put", "}");
}

static char *write_prologue(Prologues *prologues, guint index, const json_t *uses,
                            const char *field_names)
{
    g_autoptr(GString) variables = prologues->variables = g_string_new(NULL);
    g_autoptr(GString) writer = prologues->writer = g_string_new(NULL);
    guint count = (guint)json_get_int(uses, "count");
    const Declaration *function =
        find_defaults(prologues, prologues->request->kernels[index], count);
    if (json_object_size(json_object_get(uses, "constants")))
        put_constants(prologues, json_object_get(uses, "constants"));
    if (function)
        put_defaults(prologues, function, count);
    g_autoptr(GString) makers = g_string_new(NULL);
    if (json_object_get(uses, "numbers"))
        put_makers(prologues, json_object_get(uses, "numbers"), makers);
    if (!field_names && !writer->len)
        return g_strdup("");
    return g_strdup_printf(
        "%s%s#line 1 \"<prologue>\"\n"
        "template <> struct cordon_prologue<%u> {\n"
        "typedef cordon_names<%s> cordon_fields;\ntypedef cordon_names<%s> cordon_makers;\n"
        "static CORDON_CONSTEXPR void cordon_put(cordon_writer &%s) {\n%s}\n};\n",
        field_names ? field_names : "", variables->str, index, field_names ? "CORDON_FIELDS" : "",
        makers->str, writer->len ? "cordon_out" : "", writer->str);
}

/* The compiler's errors about it are at the manifest's line. */
static char *write_kernel(const Prologues *prologues, guint index, const json_t *uses)
{
    const char *kernel = prologues->request->kernels[index];
    const char *place = prologues->request->kernel_places[index], *colon = strrchr(place, ':');
    guint count = (guint)json_get_int(uses, "count");
    const Declaration *function = find_defaults(prologues, kernel, count);
    g_autofree char *line = overload_write_kernel(prologues->declarations, kernel, index,
                                                  function ? function->members->len : count);
    return g_strdup_printf("#line %s \"%.*s\"\n%s", colon + 1, (int)(colon - place), place, line);
}

GStrv prologue_write_all(const CompileRequest *request)
{
    guint count = g_strv_length(request->kernels);
    g_autoptr(json_t) all_uses = json_array();
    g_auto(GStrv) mentions = g_new0(char *, count + 1);
    bool needs_all_files = request->refused_constants;
    for (guint i = 0; i < count; i++) {
        json_t *uses = json_loads(request->kernel_uses[i], 0, NULL);
        json_array_append_new(all_uses, uses);
        needs_all_files |= json_object_size(json_object_get(uses, "structs")) > 0;
        mentions[i] = declarations_bare_name(request->kernels[i]);
    }
    g_auto(GStrv) search_path = source_options_search_path(request);
    g_autoptr(Declarations) declarations =
        declarations_read(request->sources, search_path, needs_all_files ? NULL : mentions);
    Prologues prologues = {request, declarations};
    /* A default may be a vector. */
    for (guint i = 0; i < count; i++) {
        json_t *uses = json_array_get(all_uses, i);
        if (find_defaults(&prologues, request->kernels[i], (guint)json_get_int(uses, "count")))
            json_object_set_new(uses, "has_lists", json_true());
    }
    g_autofree char *field_names = write_field_names(&prologues, all_uses);
    GStrv texts = g_new0(char *, count + 1);
    for (guint i = 0; i < count; i++) {
        const json_t *uses = json_array_get(all_uses, i);
        g_autofree char *prologue = write_prologue(&prologues, i, uses, field_names);
        g_autofree char *kernel = write_kernel(&prologues, i, uses);
        texts[i] = g_strconcat(prologue, kernel, NULL);
    }
    return texts;
}

bool prologue_drop_refused(CompileRequest *request, const char *log)
{
    g_autoptr(GRegex) error_line = g_regex_new("^" PROLOGUE_FILE "\\K\\d+(?=>:[\\d:]+ error)",
                                               G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GStrvBuilder) refused = g_strv_builder_new();
    g_auto(GStrv) before = request->refused_constants ?: g_new0(char *, 1);
    g_strv_builder_addv(refused, (const char **)before);
    bool has_new = false;
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(error_line, log, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *number = g_match_info_fetch(match, 0);
        has_new |= !g_strv_contains((const char *const *)before, number);
        g_strv_builder_add(refused, number);
    }
    request->refused_constants = g_strv_builder_end(refused);
    return has_new;
}
