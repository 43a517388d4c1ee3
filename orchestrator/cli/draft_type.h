/* Works out from the text of the sources what a parameter's type is, for `cordon init --from`. It
 * follows typedefs, macros and template parameters. The compiler checks the result at the first
 * run. */
#pragma once

#include "base/declarations.h"

typedef struct {
    int pointer_depth;
    bool is_const;
    /* At most one of these is set. With none, the type is not known. */
    const char *dtype;              /* as a manifest spells it; it may be a parameter such as T */
    const Declaration *declaration; /* of a class or an enum */
    bool is_tensor_map, is_stream;
    int lanes;                /* of a vector whose elements have the dtype; otherwise 0 */
    GStrv template_arguments; /* of a class; NULL if it has none */
} DraftType;

/* The template parameters that are in scope, as a list from the innermost. */
typedef struct Bindings {
    const GArray *parameters; /* Variable */
    /* Their arguments, which belong to the next scope. The kernel's own have none: they become
     * parameters of the task. */
    char *const *arguments;
    const struct Bindings *next;
} Bindings;

DraftType draft_type_of(const Declarations *declarations, const Bindings *bindings,
                        const Variable *variable);

static inline void draft_type_clear(DraftType *type)
{
    g_strfreev(type->template_arguments);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DraftType, draft_type_clear)
