#include "base/declarations.h"

#include "base/sources.h"
#include "base/tokens.h"

#include <string.h>

enum { MAX_DEPTH = 64 };

static const char ATTRIBUTES[] = " alignas __align__ __attribute__ __declspec __launch_bounds__ "
                                 "__cluster_dims__ __maxnreg__ ";
static const char QUALIFIERS[] = " const volatile restrict __restrict __restrict__ struct class "
                                 "union enum typename typedef mutable register __grid_constant__ "
                                 "public protected private virtual & ";

/* Some tokens whose brackets match. `end` is the first that is not among them. */
typedef struct {
    const Token *start, *end;
} Range;

/* Where the statements that are being read lie. */
typedef struct {
    Declarations *found;
    const char *namespaces;
    Declaration *owner; /* the class, or NULL */
    int depth;
    bool is_private; /* or protected */
} Scope;

static const Token *next(const Token *token)
{
    return token + token->span;
}

static Range inside(const Token *bracket)
{
    return (Range){bracket + 1, next(bracket) - 1};
}

static bool starts_with(Range range, const char *text)
{
    return range.start < range.end && token_is(range.start, text);
}

/* Moves past a token, with all that it encloses if it opens template arguments. A `<` after a space
 * is taken for a comparison unless `is_type`. */
static const Token *skip(const Token *at, const Token *end, bool is_type)
{
    bool opens = token_is(at, "<") && (is_type || !at->follows_space);
    if (!opens || at + 1 == end || token_is(at + 1, "<"))
        return opens && at + 1 < end ? at + 2 : next(at);
    enum { MAX_LENGTH = 512 };
    int depth = 0;
    for (const Token *ahead = at; ahead < end && ahead - at < MAX_LENGTH && !token_is(ahead, ";");
         ahead = next(ahead))
        if ((depth += token_is(ahead, "<") - token_is(ahead, ">")) == 0)
            return ahead + 1;
    return at + 1;
}

/* Returns the first of the words or signs that is outside all brackets, or the end. */
static const Token *find(Range range, const char *list)
{
    bool is_type = true;
    const Token *at = range.start;
    for (; at < range.end && !tokens_include(list, at->text); at = skip(at, range.end, is_type))
        is_type &= !token_is(at, "=");
    return at;
}

static void append_tokens(GString *text, Range range)
{
    for (const Token *at = range.start; at < range.end; at++)
        g_string_append_printf(text, "%s%s", text->len && at->follows_space ? " " : "", at->text);
}

static const char *text_of(const Scope *scope, Range range)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_tokens(text, range);
    return g_string_chunk_insert(scope->found->texts, g_strdelimit(text->str, "\r\n", ' '));
}

static void declaration_free(void *data)
{
    g_autofree Declaration *declaration = data;
    g_array_unref(declaration->members);
    g_array_unref(declaration->template_parameters);
}

static Declaration *declare(const Scope *scope, DeclarationKind kind, const char *name)
{
    GPtrArray *all = scope->found->all;
    g_autofree char *number = name ? NULL : g_strdup_printf("#%u", all->len);
    Declaration declaration = {
        kind, name ? name : g_string_chunk_insert(scope->found->texts, number), scope->namespaces,
        g_array_new(FALSE, FALSE, sizeof(Variable)), g_array_new(FALSE, FALSE, sizeof(Variable))};
    g_ptr_array_add(all, g_memdup2(&declaration, sizeof declaration));
    return all->pdata[all->len - 1];
}

/* Takes a word of a declaration, or a list of template arguments, as its name or as part of its
 * type. */
static void add_word(Variable *variable, GString *type, Range word)
{
    const Token *at = word.start;
    /* Any word between the `*` and the name is a macro for a qualifier. */
    if (variable->pointer_depth) {
        variable->name = token_is_word(at) ? at->text : variable->name;
        return;
    }
    /* What was taken for the name is part of the type, since more follows. */
    if (variable->name)
        g_string_append_printf(type, " %s", variable->name);
    bool is_name = type->len && token_is_word(at) && !tokens_is_keyword(at->text) &&
                   !g_str_has_suffix(type->str, "::");
    variable->name = is_name ? at->text : NULL;
    if (!is_name)
        append_tokens(type, word);
}

/* Reads one declaration such as `const float *x = nullptr`. If `shared` is given, it has the type,
 * as for `b` in `int a, b`. */
static Variable read_variable(const Scope *scope, Range range, const Variable *shared)
{
    Variable variable = {.is_const = shared && shared->is_const};
    const Token *end = find(range, " = { : ");
    bool is_bit_field = starts_with((Range){end, range.end}, ":");
    variable.is_hidden = is_bit_field || scope->is_private;
    if (end < range.end && !is_bit_field)
        variable.value = text_of(scope, (Range){end + token_is(end, "="), range.end});
    g_autoptr(GString) type = g_string_new(shared ? shared->type : NULL);
    for (const Token *at = range.start, *after; at < end; at = after) {
        after = skip(at, end, true);
        if (tokens_include(ATTRIBUTES, at->text) && after < end) {
            after = next(after);
        } else if (token_is(at, "(") && starts_with(inside(at), "*")) {
            /* A pointer to a function or to an array. Its type is left as what that gives. */
            variable.name = token_is_word(after - 2) ? after[-2].text : NULL;
            variable.pointer_depth++;
            break;
        } else if (token_is(at, "[")) {
            variable.array_rank += type->len && !token_is(at + 1, "[");
        } else if (tokens_include(QUALIFIERS, at->text) || token_is(at, "*")) {
            variable.is_const |= token_is(at, "const") && !variable.pointer_depth;
            variable.pointer_depth += token_is(at, "*");
        } else {
            add_word(&variable, type, (Range){at, after});
        }
    }
    variable.type = g_string_chunk_insert(scope->found->texts, type->str);
    return variable;
}

/* Reads a list with commas. In a statement, unlike a parameter list, all have the first's type. */
static void read_variables(const Scope *scope, Range range, const Variable *shared,
                           bool is_statement, GArray *variables)
{
    Variable first;
    for (const Token *comma; range.start < range.end; range.start = comma + 1) {
        comma = find(range, " , ");
        Variable variable = read_variable(scope, (Range){range.start, comma}, shared);
        g_array_append_val(variables, variable);
        if (is_statement && !shared) {
            first = variable;
            shared = &first;
        }
    }
}

/* `head` is what comes before the name. */
static void read_template_parameters(const Scope *scope, Range head, Declaration *declaration)
{
    const Token *keyword = find(head, " template ");
    if (head.end - keyword < 3)
        return;
    Range list = {keyword + 2, skip(keyword + 1, head.end, true) - 1};
    GArray *parameters = declaration->template_parameters;
    read_variables(scope, list, NULL, false, parameters);
    /* In `class T`, the name has been taken for the type. */
    for (guint i = 0; i < parameters->len; i++) {
        Variable *parameter = &g_array_index(parameters, Variable, i);
        const char *word = parameter->type;
        if (!parameter->name && !tokens_is_keyword(word) && *word &&
            !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")])
            *parameter = (Variable){parameter->type, "", .value = parameter->value};
    }
}

/* Returns the bracket of a function's parameters, or NULL. Attributes may come before it. */
static const Token *find_parameters(Range head)
{
    const Token *found = NULL, *end = find(head, " = : ");
    for (const Token *at = head.start; at < end; at = skip(at, end, true))
        if (at > head.start && token_is(at, "(") && token_is_word(at - 1) &&
            !tokens_is_keyword(at[-1].text) && !tokens_include(ATTRIBUTES, at[-1].text))
            found = at;
    return found;
}

static void read_function(const Scope *scope, Range head, const Token *bracket)
{
    const Token *name = bracket - 1;
    if (scope->owner || name == head.start || token_is(name - 1, "::"))
        return;
    Declaration *function = declare(scope, DECLARATION_FUNCTION, name->text);
    Range before = {head.start, name};
    function->is_kernel = find(before, " __global__ ") < name;
    function->is_host_function =
        find(before, " __global__ __device__ ") == name || find(before, " __host__ ") < name;
    read_template_parameters(scope, before, function);
    if (bracket->span != 3 || !token_is(bracket + 1, "void"))
        read_variables(scope, inside(bracket), NULL, false, function->members);
}

/* Reads `NAME = TYPE`. */
static void read_alias(const Scope *scope, Range range)
{
    if (range.end - range.start < 3 || !token_is_word(range.start) ||
        !token_is(range.start + 1, "="))
        return;
    Variable meaning = read_variable(scope, (Range){range.start + 2, range.end}, NULL);
    g_array_append_val(declare(scope, DECLARATION_ALIAS, range.start->text)->members, meaning);
}

/* Reads the fields or the typedef's names of a statement. `shared` is as for read_variable. */
static void read_declarators(const Scope *scope, Range range, const Variable *shared,
                             bool is_typedef)
{
    if (!is_typedef) {
        if (scope->owner)
            read_variables(scope, range, shared, true, scope->owner->members);
        return;
    }
    g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(Variable));
    read_variables(scope, range, shared, true, names);
    for (const Variable *name = (Variable *)names->data;
         name && name < (Variable *)names->data + names->len; name++)
        if (name->name)
            g_array_append_vals(declare(scope, DECLARATION_ALIAS, name->name)->members, name, 1);
}

/* A statement that defines no class, enum, function or namespace. */
static void read_simple(const Scope *scope, Range statement)
{
    const Token *keyword = find(statement, " using typedef static friend operator static_assert ");
    const Token *bracket = find_parameters(statement);
    Range rest = {keyword + 1, statement.end};
    bool has_keyword = keyword < statement.end;
    if (has_keyword && token_is(keyword, "using"))
        read_alias(scope, rest);
    else if (has_keyword && token_is(keyword, "typedef"))
        read_declarators(scope, rest, NULL, true);
    else if (bracket)
        read_function(scope, statement, bracket);
    else if (!has_keyword)
        read_declarators(scope, statement, NULL, false);
}

static void read_statements(Scope scope, Range range);

/* Reads a class or an enum whose body follows `head`. Returns NULL if it is neither. */
static Declaration *read_type(const Scope *scope, Range head)
{
    const Token *keyword = find(head, " struct class union enum ");
    if (keyword == head.end)
        return NULL;
    const Token *colon = find((Range){keyword, head.end}, " : ");
    const char *name = NULL;
    for (const Token *at = keyword + 1; at < colon; at = skip(at, colon, true)) {
        bool is_attribute = at + 1 < colon && token_is(at + 1, "(");
        if (token_is(at, "=") || (is_attribute && name))
            return NULL;
        if (token_is_word(at) && !is_attribute && !tokens_include(" class struct final ", at->text))
            name = at->text;
    }
    bool is_enum = token_is(keyword, "enum");
    Declaration *type = declare(scope, is_enum ? DECLARATION_ENUM : DECLARATION_CLASS, name);
    if (is_enum) {
        read_variables(scope, inside(head.end), &(Variable){.type = type->name}, true,
                       type->members);
        return type;
    }
    type->is_union = token_is(keyword, "union");
    read_template_parameters(scope, (Range){head.start, keyword}, type);
    if (colon < head.end)
        read_variables(scope, (Range){colon + 1, head.end}, NULL, false, type->members);
    Scope body = {scope->found, scope->namespaces, type, scope->depth, token_is(keyword, "class")};
    read_statements(body, inside(head.end));
    return type;
}

/* Reads a namespace, or the body of `extern "C"`. Returns false if it is neither. */
static bool read_namespace(Scope scope, Range head)
{
    const Token *keyword = find(head, " namespace ");
    bool is_linkage = head.end - head.start >= 2 && token_is(head.end - 2, "extern");
    if (keyword == head.end && !is_linkage)
        return false;
    g_autoptr(GString) path = g_string_new(scope.namespaces);
    for (const Token *at = keyword + 1; at < head.end; at = next(at))
        if (token_is_word(at) && !tokens_include(ATTRIBUTES, at->text))
            g_string_append_printf(path, "%s::", at->text);
    scope.namespaces = g_string_chunk_insert(scope.found->texts, path->str);
    read_statements(scope, inside(head.end));
    return true;
}

static const Token *find_plainly(Range range, const char *list)
{
    while (range.start < range.end && !tokens_include(list, range.start->text))
        range.start = next(range.start);
    return range.start;
}

/* Whether the braces after this are the body of an operator or of a template's specialisation, or
 * go on from a constructor's initialisers. Otherwise they hold a variable's initial value. */
static bool is_unlisted_function(Range head)
{
    return head.start == head.end || token_is(head.start, ",") || token_is(head.end - 1, ")") ||
           find_plainly(head, " operator template ") < head.end;
}

/* Reads the statement at the start of the range, and returns its end. */
static const Token *read_statement(const Scope *scope, Range range)
{
    Range head = {range.start, find_plainly(range, " ; { # ")};
    if (!starts_with((Range){head.end, range.end}, "{")) {
        read_simple(scope, head);
        return head.end;
    }
    if (read_namespace(*scope, head))
        return next(head.end);
    const Declaration *type = read_type(scope, head);
    const Token *bracket = type ? NULL : find_parameters(head);
    if (bracket)
        read_function(scope, head, bracket);
    if (bracket || (!type && is_unlisted_function(head)))
        return next(head.end);
    Range tail = {next(head.end), find_plainly((Range){head.end, range.end}, " ; ")};
    if (!type)
        read_simple(scope, (Range){head.start, tail.end});
    else if (tail.start < tail.end)
        read_declarators(scope, tail, &(Variable){.type = type->name},
                         find(head, " typedef ") < head.end);
    else if (scope->owner && type->kind == DECLARATION_CLASS && *type->name == '#')
        g_array_append_vals(scope->owner->members, &(Variable){.type = type->name}, 1);
    return tail.end;
}

static void read_statements(Scope scope, Range range)
{
    if (++scope.depth > MAX_DEPTH)
        return;
    while (range.start < range.end) {
        const Token *at = range.start;
        Range rest = {at + 1, range.end};
        if (token_is(at, "#") && starts_with(rest, "[")) {
            read_alias(&(Scope){scope.found, ""}, inside(at + 1));
            range.start = next(at + 1);
        } else if (tokens_include(" public protected private ", at->text)) {
            scope.is_private = !token_is(range.start++, "public");
        } else if (tokens_include(" ; # : ", at->text)) {
            range.start++;
        } else {
            range.start = read_statement(&scope, range);
        }
    }
}

Declarations *declarations_new(void)
{
    Declarations empty = {g_ptr_array_new_with_free_func(declaration_free),
                          g_string_chunk_new(1 << 16)};
    return g_memdup2(&empty, sizeof empty);
}

void declarations_free(Declarations *declarations)
{
    g_ptr_array_unref(declarations->all);
    g_string_chunk_free(declarations->texts);
    g_free(declarations);
}

void declarations_add(Declarations *declarations, const char *text)
{
    g_autoptr(GArray) tokens = tokens_read(text, declarations->texts);
    const Token *first = (const Token *)tokens->data;
    if (tokens->len)
        read_statements((Scope){declarations, ""}, (Range){first, first + tokens->len});
}

Declarations *declarations_read(char *const *sources, char *const *search_path,
                                char *const *mentions)
{
    Declarations *declarations = declarations_new();
    g_autoptr(GTree) reached = sources_reach(sources, search_path, &(bool){true});
    g_autoptr(GHashTable) digests = g_hash_table_new(g_str_hash, g_str_equal);
    for (GTreeNode *file = g_tree_node_first(reached); file; file = g_tree_node_next(file)) {
        g_autofree char *text = NULL;
        if (!g_hash_table_add(digests, g_tree_node_value(file)) ||
            !g_file_get_contents(g_tree_node_key(file), &text, NULL, NULL))
            continue;
        bool is_wanted = !mentions;
        for (char *const *mention = mentions; !is_wanted && *mention; mention++)
            is_wanted = strstr(text, *mention);
        if (is_wanted)
            declarations_add(declarations, text);
    }
    return declarations;
}

char *declarations_bare_name(const char *name)
{
    g_autofree char *qualified = g_strstrip(g_strndup(name, strcspn(name, "<(")));
    const char *colon = strrchr(qualified, ':');
    return g_strdup(colon ? colon + 1 : qualified);
}

bool declaration_is_named(const Declaration *declaration, const char *name)
{
    if (!strstr(name, declaration->name))
        return false;
    g_autofree char *whole = g_strconcat("::", declaration->scope, declaration->name, NULL);
    g_autofree char *ending = g_strchomp(g_strdup_printf(
        "%s%.*s", g_str_has_prefix(name, "::") ? "" : "::", (int)strcspn(name, "<("), name));
    return g_str_has_suffix(whole, ending);
}
