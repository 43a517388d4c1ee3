/* Shared arrays and device variables. */
#include "platforms/sim/compile/rewrite.h"
#include "platforms/sim/module.h"

enum { MAX_DECLARATORS = 256 };

typedef struct {
    int start, end; /* the first token, and the semicolon */
    int names[MAX_DECLARATORS], count;
    bool has_initialiser;
} Declaration;

int rewrite_skip_attribute(const Tokens *tokens, int index)
{
    const Token *token = &tokens->at[index];
    bool is_attribute = token_is(token, "__attribute__") || token_is(token, "alignas") ||
                        token_is(token, "__launch_bounds__") || token_is(token, "__cluster_dims__");
    return is_attribute ? tokens_skip(tokens, index + 1) : index;
}

int rewrite_declaration_start(const Tokens *tokens, int index)
{
    while (index > 1 && !token_is_in(&tokens->at[index - 1], ";{}"))
        index--;
    return index;
}

static int skip_attributes(const Tokens *tokens, int index)
{
    for (int after; (after = rewrite_skip_attribute(tokens, index)) != index;)
        index = after;
    return index;
}

static bool names_a_class(const Token *word)
{
    return token_is(word, "struct") || token_is(word, "union") || token_is(word, "class") ||
           token_is(word, "enum");
}

/* `rest` is what follows the name. Returns where the declarator ends. */
static int add_name(const Tokens *tokens, int name, int rest, Declaration *declaration)
{
    declaration->names[declaration->count++] = name;
    declaration->has_initialiser |=
        token_is_in(&tokens->at[tokens_find(tokens, rest, "={,;")], "={");
    return tokens_find(tokens, rest, ",;");
}

/* Finds the variables that a declaration names. False if it names a function, or nothing. */
static bool read_declaration(const Tokens *tokens, int qualifier, Declaration *declaration)
{
    *declaration = (Declaration){.start = rewrite_declaration_start(tokens, qualifier)};
    int angles = 0, i = qualifier + 1;
    for (; (i = skip_attributes(tokens, i)) < tokens->last && !token_is(&tokens->at[i], ";");) {
        const Token *token = &tokens->at[i];
        int after = skip_attributes(tokens, tokens_skip(tokens, i));
        angles += token_is(token, "<") - token_is(token, ">");
        if (token_is(token, "operator") || declaration->count == MAX_DECLARATORS)
            return false;
        if (!angles && token_is(token, "(") && !token_is(token - 1, "decltype")) {
            /* Only `(*name)[size]` and `(*name)(parameters)` are variables. */
            if (!token_is(token + 1, "*") || !tokens->at[token->partner - 1].is_word)
                return false;
            after = add_name(tokens, token->partner - 1, after, declaration);
        } else if (!angles && token->is_word && !names_a_class(token) &&
                   !names_a_class(token - 1) && token_is_in(&tokens->at[after], "[,;={")) {
            after = add_name(tokens, i, after, declaration);
        }
        i = after;
    }
    declaration->end = i;
    return i < tokens->last && declaration->count > 0;
}

/* A lambda or a local class can name a shared array without capturing it, and a jump can pass its
 * declaration. Only a static reference allows the same. */
static bool needs_static(const Tokens *tokens, int from)
{
    for (int i = from, end = tokens_find(tokens, from, "}"); i < end; i++) {
        const Token *token = &tokens->at[i];
        if (token_opens_lambda(token) || token_is(token, "struct") || token_is(token, "case") ||
            token_is(token, "goto"))
            return true;
    }
    return false;
}

/* Whether the same braces have declared this shared array before, as `extern` allows. */
static bool is_repeated(Tokens *tokens, const Declaration *declaration)
{
    const char *name = tokens_text(tokens, declaration->names[0]);
    for (int i = declaration->start - 1; i > 0 && !token_is(&tokens->at[i], "{"); i--) {
        const Token *token = &tokens->at[i];
        if (token_is(token, "}"))
            i = MIN(token->partner, i);
        else if (token_is(token, name) && token->replacement && *token->replacement)
            return token_is(token + 1, "[") && token_is(token + 2, "]");
    }
    return false;
}

/* `__shared__ float a[8];` becomes a typedef, and `a` a reference to the runtime's memory. */
void rewrite_shared(Tokens *tokens, int qualifier, bool is_in_function)
{
    Declaration declaration;
    if (!read_declaration(tokens, qualifier, &declaration) || declaration.has_initialiser)
        return;
    if (declaration.count == 1 && is_repeated(tokens, &declaration)) {
        tokens_erase(tokens, declaration.start, declaration.end);
        return;
    }
    for (int i = declaration.start; i < declaration.end; i = tokens_skip(tokens, i)) {
        const Token *token = &tokens->at[i];
        bool is_storage =
            token_is(token, "static") || token_is(token, "extern") || token_is(token, "__device__");
        tokens_erase(tokens, i, is_storage ? i + 1 : rewrite_skip_attribute(tokens, i));
    }
    tokens_replace(tokens, qualifier, "typedef");
    const char *storage = !is_in_function || needs_static(tokens, declaration.end) ? "static" : "";
    for (int k = 0; k < declaration.count; k++) {
        int at = declaration.names[k];
        const char *name = tokens_text(tokens, at);
        tokens_replace(tokens, at, "cordon_type_%d", at);
        tokens_append(
            tokens, declaration.end,
            " static CordonSimShared cordon_shared_%1$d = {\"%2$s\", "
            "cordon_layout<cordon_type_%1$d>::bytes, "
            "cordon_layout<cordon_type_%1$d>::element_bytes}; %3$s cordon_type_%1$d &%2$s = "
            "*(cordon_type_%1$d *)cordon_sim_shared(&cordon_shared_%1$d);",
            at, name, storage);
    }
}

/* The compiler folds constants, and the others have no one address. */
static bool is_plain(const Tokens *tokens, const Declaration *declaration)
{
    for (int i = declaration->start; i < declaration->names[0]; i++) {
        const Token *token = &tokens->at[i];
        if (token_is(token, "const") || token_is(token, "constexpr") || token_is(token, "extern") ||
            token_is(token, "template") || token_is(token, "inline"))
            return false;
    }
    return !token_is(&tokens->at[declaration->names[0] - 1], ":");
}

/* Each gets a section of its own with unused space at both ends, and is made known by its name. */
bool rewrite_device_variable(Tokens *tokens, int qualifier)
{
    Declaration declaration;
    if (!read_declaration(tokens, qualifier, &declaration))
        return false;
    if (tokens->at[declaration.end].replacement || !is_plain(tokens, &declaration))
        return true;
    const char *section = declaration.has_initialiser ? "data" : "bss";
    for (int k = 0; k < declaration.count; k++) {
        int at = declaration.names[k];
        const char *name = tokens_text(tokens, at);
        int end = tokens_find(tokens, token_is(&tokens->at[at + 1], ")") ? at + 2 : at, "={,;");
        tokens_append(tokens, end - 1, " __attribute__((section(\".%s.cordon.%d\"), aligned(256)))",
                      section, at);
        tokens_append(
            tokens, declaration.end,
            " __asm__(\".pushsection .%1$s.cordon.%2$d, \\\"aw\\\"; .zero %3$d; "
            ".subsection 1; .zero %3$d; .popsection\"); static int cordon_variable_%2$d = "
            "cordon_sim_variable(\"%4$s\", &%4$s, sizeof %4$s, "
            "cordon_layout<decltype(%4$s)>::element_bytes);",
            section, at, VARIABLE_PAD_BYTES, name);
    }
    return true;
}
