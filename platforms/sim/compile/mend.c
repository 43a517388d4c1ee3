#include "platforms/sim/compile/mend.h"

#include "base/files.h"
#include "base/text.h"

#include <string.h>

#define ALIGNAS "(?:alignas|__align__) *(?<inner>\\((?:[^()\\n]|(?&inner))*\\))"

/* What the error or the quoted line has in it, and a replacement throughout the file. */
static const struct {
    const char *sign, *pattern, *replacement;
} REPLACEMENTS[] = {
    /* Formatters for C++ write `kernel << <grid, block>> >(...)`. */
    {"<< +<", "<< +<([^;]*?)> *> *>(?=\\s*\\()", "<<<\\1>>>"},
    {"attribute list cannot appear|'alignas' attribute cannot",
     "((?:\\b(?:extern|static|__shared__|__device__|__constant__) +)+)(?=alignas)(" ALIGNAS ")",
     "\\2 \\1"},
    /* A special register with one percent sign. */
    {"invalid % escape", "\\bmov\\.\\w+\\s+%\\d+, *\\K%(?=[a-z])", "%%"},
    /* Dynamic shared memory that is declared as one object. */
    {"cannot be 'extern'",
     "extern +__shared__ +(?<align>" ALIGNAS ")? *(?<type>[^;\\[\\n]*[\\w>]) +(?<name>\\w+);",
     "alignas(\\g<type>) \\g<align> extern char __shared__ cordon_\\g<name>[]; "
     "auto &\\g<name> = *(\\g<type> *)cordon_\\g<name>;"},
};

static bool mend(const Mender *mender, const char *file, const char *pattern,
                 const char *replacement)
{
    g_autofree char *path = g_canonicalize_filename(file, mender->root), *text = NULL;
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_MD5, path, -1);
    g_autofree char *copy = g_strconcat(mender->prefix, digest, NULL);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    if (!g_file_get_contents(g_hash_table_contains(mender->copies, path) ? copy : path, &text, NULL,
                             NULL))
        return false;
    g_autofree char *mended = g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
    if (!mended || g_str_equal(mended, text) || !files_write(copy, mended, -1, 0666, NULL))
        return false;
    g_hash_table_insert(mender->copies, g_steal_pointer(&path), g_steal_pointer(&copy));
    return true;
}

/* nvcc leaves out the constructors in `__shared__ cuda::barrier<...> full, empty[2];`. Here each
 * name becomes a reference to bare bytes. */
static bool mend_shared(const Mender *mender, const char *file, const char *quoted)
{
    g_autoptr(GRegex) regex = g_regex_new(
        "(?<align>" ALIGNAS ")? *(?:static +)?__shared__ +(?:static +)?(?<later>(?&align))? *"
        "(?<type>[^;]*?[\\w>]) +(?<names>(?:\\w+ *(?:\\[[^;,]*\\])? *(?:, *|(?=;)))+);",
        G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, quoted, 0, &match))
        return false;
    g_autofree char *whole = g_match_info_fetch(match, 0),
                    *list = g_match_info_fetch_named(match, "names");
    g_autofree char *type = g_match_info_fetch_named(match, "type");
    g_autofree char *align = g_match_info_expand_references(match, "\\g<align> \\g<later>", NULL);
    g_auto(GStrv) names = g_strsplit(list, ",", 0);
    g_autoptr(GString) text = g_string_new(NULL);
    for (char **each = names; *each; each++) {
        g_autofree char *name = text_find("\\w+", *each);
        g_autoptr(GString) own = g_string_new(NULL);
        g_string_printf(own,
                        " using cordon_@ = %s %s; cordon_@ &@ = *({ alignas(cordon_@) %s char "
                        "__shared__ @[sizeof(cordon_@)]; (cordon_@ *)@; });",
                        type, *each + strcspn(*each, "["), align);
        g_string_replace(own, "@", name, 0);
        g_string_append(text, own->str);
    }
    g_autofree char *pattern = g_regex_escape_string(g_strchug(whole), -1);
    return !strstr(whole, "cordon_") && mend(mender, file, pattern, text->str);
}

/* nvcc accepts a dependent template's name without `template` before it. The text before the name
 * finds its line, and any others that are just like it. */
static bool mend_template(const Mender *mender, const char *file, const char *name,
                          const char *quoted)
{
    g_autofree char *shape = g_strdup_printf("\\| +\\K.*?(::|\\.|->) *(?=%s *<)", name);
    g_autofree char *before = text_find(shape, quoted);
    if (!before)
        return false;
    g_autofree char *escaped = g_regex_escape_string(before, -1);
    g_autofree char *pattern = g_strdup_printf("%s\\K(?=%s *<)", escaped, name);
    return mend(mender, file, pattern, "template ");
}

bool mend_error(const Mender *mender, const char *error, const char *quoted)
{
    g_autofree char *file = text_find("^\\S.*?(?=:\\d+:\\d+: error: )", error);
    if (!file)
        return false;
    g_autofree char *both = g_strconcat(error, "\n", quoted, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(REPLACEMENTS); i++)
        if (g_regex_match_simple(REPLACEMENTS[i].sign, both, G_REGEX_RAW, 0))
            return mend(mender, file, REPLACEMENTS[i].pattern, REPLACEMENTS[i].replacement);
    if (strstr(error, "not supported for __shared__"))
        return mend_shared(mender, file, quoted);
    g_autofree char *name = text_find("(missing|use) 'template' keyword [^']*'\\K\\w+", error);
    return name && mend_template(mender, file, name, quoted);
}
