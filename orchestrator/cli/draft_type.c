#include "orchestrator/cli/draft_type.h"

#include "base/text.h"
#include "orchestrator/project/expression.h"

#include <string.h>

enum { MAX_ALIASES = 32 };

/* The first pattern that matches a whole name gives its dtype. */
static const char *const SCALARS[][2] = {
    {"unsigned char|uchar", "u8"},
    {"unsigned short( int)?|ushort", "u16"},
    {"unsigned( int)?|uint", "u32"},
    {"unsigned long( long)?( int)?|ulong(long)?|size_t|uintptr_t", "u64"},
    {"(signed )?char", "i8"},
    {"(signed )?short( int)?", "i16"},
    {"signed( int)?", "i32"},
    {"(signed )?long( ?long)?( int)?|ptrdiff_t|ssize_t|intptr_t", "i64"},
    {"(__)?(nv|hip)_bfloat16", "bf16"},
    {"(__)?nv_half|_Float16", "f16"},
    {"__(nv|hip)_fp8_e4m3", "f8e4m3"},
    {"__(nv|hip)_fp8_e5m2", "f8e5m2"}};

static const char *find_scalar(const char *name)
{
    name += g_str_has_prefix(name, "std::") ? strlen("std::") : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(SCALARS); i++) {
        g_autofree char *whole = g_strdup_printf("^(%s)$", SCALARS[i][0]);
        if (g_regex_match_simple(whole, name, G_REGEX_RAW, 0))
            return SCALARS[i][1];
    }
    DType dtype;
    return expression_find_dtype(name, &dtype) ? dtype_info(dtype)->name : NULL;
}

/* Recognises the types that the language and the vendors' headers define. */
static bool find_built_in(const char *name, DraftType *type)
{
    const char *vector = g_str_equal(name, "dim3") ? "uint3" : name;
    g_autofree char *element = text_find(
        "^(u?(char|short|int|long|longlong)|float|double|(__)?half|\\w+_bfloat16)(?=[1-4]$)",
        vector);
    type->dtype = find_scalar(element ? element : name);
    type->lanes = element && type->dtype ? vector[strlen(element)] - '0' : 0;
    type->is_tensor_map = g_str_equal(name, "CUtensorMap");
    type->is_stream = g_str_equal(name, "cudaStream_t") || g_str_equal(name, "hipStream_t");
    return type->dtype || type->is_tensor_map || type->is_stream;
}

/* The last one counts, since the last side of an #if is usually the default. */
static const Declaration *find_declaration(const Declarations *declarations, const char *name)
{
    g_autofree char *bare = declarations_bare_name(name);
    for (guint i = declarations->all->len; i-- > 0;) {
        const Declaration *found = declarations->all->pdata[i];
        /* `typedef struct Pair Pair` adds nothing. */
        bool is_circular = found->kind == DECLARATION_ALIAS &&
                           g_str_equal(declaration_member(found, 0)->type, found->name);
        if (found->kind != DECLARATION_FUNCTION && !is_circular && g_str_equal(found->name, bare))
            return found;
    }
    return NULL;
}

static GStrv split_template_arguments(const char *name)
{
    g_autofree char *list = text_find("<\\K.*(?=>$)", name);
    return list ? g_regex_split_simple("\\s*,\\s*(?![^<]*>)", g_strstrip(list), G_REGEX_RAW, 0)
                : NULL;
}

/* Returns the position of a template parameter that is a type, or -1. */
static int find_binding(const Bindings *bindings, const char *name)
{
    for (guint i = 0; bindings && i < bindings->parameters->len; i++) {
        const Variable *parameter = &g_array_index(bindings->parameters, Variable, i);
        if (!*parameter->type && g_strcmp0(parameter->name, name) == 0)
            return (int)i;
    }
    return -1;
}

DraftType draft_type_of(const Declarations *declarations, const Bindings *bindings,
                        const Variable *variable)
{
    DraftType type = {variable->pointer_depth, variable->is_const};
    const char *name = variable->type;
    for (int step = 0; step < MAX_ALIASES; step++) {
        int position = find_binding(bindings, name);
        if (position >= 0 && !bindings->next) {
            type.dtype = g_array_index(bindings->parameters, Variable, position).name;
            break;
        }
        if (position >= 0) {
            if (!bindings->arguments || position >= (int)g_strv_length((GStrv)bindings->arguments))
                break;
            name = bindings->arguments[position];
            type.is_const |= g_str_has_prefix(name, "const ");
            name += g_str_has_prefix(name, "const ") ? strlen("const ") : 0;
            bindings = bindings->next;
            continue;
        }
        const Declaration *found =
            find_built_in(name, &type) ? NULL : find_declaration(declarations, name);
        if (!found || found->kind != DECLARATION_ALIAS) {
            type.declaration = found;
            type.template_arguments = found ? split_template_arguments(name) : NULL;
            break;
        }
        const Variable *meaning = declaration_member(found, 0);
        name = meaning->type;
        /* In `const Pointer p`, what it points to is not const. */
        type.is_const = meaning->is_const || (type.is_const && !meaning->pointer_depth);
        type.pointer_depth += meaning->pointer_depth;
    }
    return type;
}
