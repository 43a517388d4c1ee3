/* Finds the classes, enums, functions and type aliases in C++ sources by reading their text. It
 * supplies what no compiler tells a template: the names of fields and parameters, and default
 * arguments. It expands no macros, so it may miss a declaration. Types, layouts and values that
 * reach a kernel always come from the compiler. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A field, a parameter or an enumerator; or what an alias stands for. */
typedef struct {
    const char *name;  /* NULL if it has none */
    const char *type;  /* without qualifiers, `*` and `&`, as in "unsigned int" */
    int pointer_depth; /* the number of `*` */
    bool is_const;     /* the type itself, before any `*` */
    int array_rank;    /* the number of `[]` */
    bool is_hidden;    /* a field that cannot be set: it is not public, or is a bit-field */
    const char *value; /* its default or initial value, on one line; or NULL */
} Variable;

typedef enum {
    DECLARATION_CLASS,
    DECLARATION_ENUM,
    DECLARATION_FUNCTION, /* outside any class */
    DECLARATION_ALIAS,    /* typedef, using, or a macro without parameters */
} DeclarationKind;

typedef struct {
    DeclarationKind kind;
    const char *name;  /* an unnamed class or enum gets one that no source can have */
    const char *scope; /* its namespaces, as in "a::b::"; empty for the global one */
    /* Variable: its fields, enumerators, parameters, or the one type that it stands for. A base
     * class or an anonymous union is a field with no name. */
    GArray *members;
    GArray *template_parameters; /* Variable; the type is empty for `class` and `typename` */
    bool is_kernel, is_host_function, is_union;
} Declaration;

/* What has been found in some files, in their order. It owns all the texts. */
typedef struct {
    GPtrArray *all; /* Declaration */
    GStringChunk *texts;
} Declarations;

Declarations *declarations_new(void);
void declarations_free(Declarations *declarations);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Declarations, declarations_free)

void declarations_add(Declarations *declarations, const char *text);

/* Reads the sources and every header that sources_reach finds for them. Unless `mentions` is NULL,
 * a file is skipped if it holds none of those texts. */
Declarations *declarations_read(char *const *sources, char *const *search_path,
                                char *const *mentions);

/* Whether a name as C++ code would write it, such as `ops::scale<float>`, may mean this one. */
bool declaration_is_named(const Declaration *declaration, const char *name);

/* Returns the last part of such a name, without its template arguments: `scale`. */
char *declarations_bare_name(const char *name);

static inline const Variable *declaration_member(const Declaration *declaration, guint index)
{
    return &g_array_index(declaration->members, Variable, index);
}
