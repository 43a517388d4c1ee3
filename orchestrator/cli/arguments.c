/* Parses command lines with the table in options.c, and rewrites them for Slurm jobs. */
#include "orchestrator/cli/option_table.h"

#include <string.h>

/* `spelling` is "--name", or begins with "-" and a letter. */
static const Option *find_option(const char *spelling)
{
    for (const Option *option = OPTIONS; option < OPTIONS + OPTION_COUNT; option++)
        if (spelling[1] == '-' ? g_str_equal(spelling + 2, option->name)
                               : option->letter && spelling[1] == option->letter)
            return option;
    return NULL;
}

void options_spell_out(char *const *arguments, bool end_at_first_word, GStrvBuilder *words)
{
    while (*arguments && !g_str_equal(*arguments, "--") &&
           (!end_at_first_word || **arguments == '-')) {
        const char *word = *arguments++;
        const Option *option = word[0] == '-' ? find_option(word) : NULL;
        bool takes_value = option && option->placeholder;
        if (takes_value && word[1] != '-' && word[2])
            g_strv_builder_add_many(words, (char[]){'-', word[1], '\0'},
                                    word + 2 + (word[2] == '='), NULL);
        else
            g_strv_builder_add_many(words, word, takes_value && *arguments ? *arguments++ : NULL,
                                    NULL);
    }
    g_strv_builder_addv(words, (const char **)arguments);
}

GStrv options_without(char *const *arguments, const char *const *names)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    while (*arguments && !g_str_equal(*arguments, "--")) {
        const char *word = *arguments++;
        g_autofree char *spelling = g_strndup(word, strcspn(word, "="));
        const Option *option = word[0] == '-' ? find_option(spelling) : NULL;
        bool is_whole = option && (word[1] == '-' ? word[strlen(spelling)] : word[2]);
        const char *value = option && option->placeholder && !is_whole ? *arguments : NULL;
        arguments += value != NULL;
        if (!option || !g_strv_contains(names, option->name))
            g_strv_builder_add_many(words, word, value, NULL);
    }
    g_strv_builder_addv(words, (const char **)arguments);
    return g_strv_builder_end(words);
}

static gboolean on_option(const char *spelling, const char *value, void *options, GError **error)
{
    const Option *option = find_option(spelling);
    if (option->set(option, value, (char *)options + option->offset, error))
        return TRUE;
    g_prefix_error(error, "%s: ", spelling);
    return FALSE;
}

void options_attach(GOptionContext *context, OptionGroups groups, Options *options)
{
    GOptionGroup *group = g_option_group_new("options", NULL, NULL, options, NULL);
    for (const Option *option = OPTIONS; option < OPTIONS + OPTION_COUNT; option++) {
        /* As a file name, a value is passed on as its bytes, whatever the locale. */
        GOptionEntry entries[2] = {
            {option->name, option->letter,
             option->placeholder ? G_OPTION_FLAG_FILENAME : G_OPTION_FLAG_NO_ARG,
             G_OPTION_ARG_CALLBACK, (void *)on_option, option->help, option->placeholder}};
        if (option->groups & groups)
            g_option_group_add_entries(group, entries);
    }
    g_option_context_set_main_group(context, group);
}
