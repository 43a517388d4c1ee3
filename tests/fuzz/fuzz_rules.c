/* A candidate's source, as --require and --forbid read it in each language. */
#include "orchestrator/kinds/source_rules.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check(const char *bytes, size_t size, CommentStyle comments)
{
    g_autoptr(GArray) sources = source_rules_new();
    source_rules_add(sources, "k", bytes, size, comments);
    char *word[] = {"cublas", NULL};
    g_autofree char *is_lacking = source_rules_check(sources, "k", word, NULL);
    g_autofree char *is_forbidden = source_rules_check(sources, "k", NULL, word);
    g_assert(!is_lacking != !is_forbidden);

    /* Nothing can hide a word that comes before the first character of a comment. */
    const char *first = memmem(bytes, size, *word, strlen(*word));
    char mark = comments == COMMENTS_PYTHON ? '#' : '/';
    g_assert(first ? is_forbidden || memchr(bytes, mark, (size_t)(first - bytes)) : !is_forbidden);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check((const char *)data, size, COMMENTS_C);
    check((const char *)data, size, COMMENTS_PYTHON);
    return 0;
}
