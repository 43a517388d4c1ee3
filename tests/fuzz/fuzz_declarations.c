/* C++ text, as far as the task that `cordon init --from` writes for its first kernel. */
#include "orchestrator/cli/draft.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

/* Names and values are pasted into generated code, one to a line. */
static void check_variables(const GArray *variables)
{
    for (guint i = 0; i < variables->len; i++) {
        const Variable *variable = &g_array_index(variables, Variable, i);
        g_assert(variable->type);
        g_assert(!variable->value || !strchr(variable->value, '\n'));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_autoptr(Declarations) declarations = declarations_new();
    declarations_add(declarations, text);
    bool has_draft = false;
    for (guint i = 0; i < declarations->all->len; i++) {
        const Declaration *declaration = declarations->all->pdata[i];
        if ((declaration->is_kernel || declaration->is_host_function) && !has_draft) {
            DraftTexts texts = draft_write(declarations, declaration, (DraftSource){"k.cu"});
            g_assert(strstr(texts.manifest, "role: out") && strstr(texts.golden, "cordon_fail"));
            g_free(texts.manifest);
            g_free(texts.golden);
            has_draft = true;
        }
        g_autofree char *name = g_strconcat(declaration->scope, declaration->name, NULL);
        g_assert(declaration_is_named(declaration, name));
        check_variables(declaration->members);
        check_variables(declaration->template_parameters);
        for (guint k = 0; k < declaration->members->len; k++) {
            const char *member = declaration_member(declaration, k)->name;
            g_assert(!member ||
                     !member[strspn(member, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")]);
        }
    }
    return 0;
}
