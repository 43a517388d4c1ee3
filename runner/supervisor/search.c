#include "runner/supervisor/search.h"

#include "runner/supervisor/ctest_output.h"

enum {
    /* A command's output is searched in windows that overlap by this much, which is therefore the
     * longest match that is sure to be found. */
    OVERLAP_BYTES = 32 << 20,
    /* CTest searches the whole output at once. Past this size the search is undecided. */
    CTEST_MAX_BYTES = 1 << 30,
};

struct Search {
    GPtrArray *patterns; /* GRegex */
    GString *window;
    GString *partial_line; /* NULL unless the output is read as CTest reads it */
    bool window_has_moved;
    uint32_t matched;
    bool undecided;
};

Search *search_new(const Spawn *spawn)
{
    Search *search = g_new(Search, 1);
    *search = (Search){.patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref),
                       .window = g_string_new(NULL),
                       .partial_line = spawn->reads_as_ctest ? g_string_new(NULL) : NULL};
    for (char **pattern = spawn->patterns; *pattern; pattern++)
        g_ptr_array_add(search->patterns, spawn->reads_as_ctest
                                              ? spawn_byte_pattern_new(*pattern)
                                              : spawn_pattern_new(*pattern, NULL));
    g_assert(search->patterns->len <= 32);
    return search;
}

/* Tries the patterns from position `first` on. */
static void search_window(Search *search, guint first, bool is_complete)
{
    if (first >= search->patterns->len)
        return;
    GRegexMatchFlags flags = (is_complete ? 0 : G_REGEX_MATCH_NOTEOL) |
                             (search->window_has_moved ? G_REGEX_MATCH_NOTBOL : 0);
    const GString *window = search->window;
    g_autofree char *valid =
        search->partial_line ? NULL : g_utf8_make_valid(window->str, (gssize)window->len);
    for (guint i = first; i < search->patterns->len; i++) {
        g_autoptr(GError) error = NULL;
        if (!(search->matched >> i & 1) &&
            g_regex_match_full(search->patterns->pdata[i], valid ? valid : window->str, -1, 0,
                               flags, NULL, &error))
            search->matched |= 1U << i;
        search->undecided |= error != NULL;
    }
}

void search_append(Search *search, const char *bytes, size_t count)
{
    if (!search->patterns->len || search->undecided)
        return;
    GString *window = search->window;
    if (search->partial_line) {
        ctest_output_append(window, search->partial_line, bytes, count);
        search->undecided = window->len + search->partial_line->len > CTEST_MAX_BYTES;
        return;
    }
    g_string_append_len(window, bytes, (gssize)count);
    if (window->len > 2UL * OVERLAP_BYTES) {
        search_window(search, 0, false);
        g_string_erase(window, 0, (gssize)(window->len - OVERLAP_BYTES));
        search->window_has_moved = true;
    }
}

bool search_has_found_last(Search *search)
{
    g_assert(search->patterns->len);
    guint last = search->patterns->len - 1;
    search_window(search, last, true);
    return search->matched >> last & 1;
}

void search_finish(Search *search, Ending *ending)
{
    if (search->partial_line)
        ctest_output_finish(search->window, search->partial_line);
    search_window(search, 0, true);
    ending->matched = search->matched;
    ending->undecided = search->undecided;
    if (search->partial_line)
        g_string_free(search->partial_line, TRUE);
    g_string_free(search->window, TRUE);
    g_ptr_array_unref(search->patterns);
    g_free(search);
}
