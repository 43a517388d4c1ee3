/* The `cordon` command, which finds the subcommand and runs it. */
#include "base/text.h"
#include "orchestrator/cli/commands.h"

#include <fcntl.h>
#include <locale.h>
#include <string.h>

static const Command *const COMMANDS[] = {
    &COMMAND_RUN,     &COMMAND_LIST,   &COMMAND_BUILD,      &COMMAND_INIT,    &COMMAND_REPORT,
    &COMMAND_DEVICES, &COMMAND_HEALTH, &COMMAND_QUARANTINE, &COMMAND_HISTORY, &COMMAND_EXEC,
    &COMMAND_EVAL,    &COMMAND_SERVE,  &COMMAND_PACK,       &COMMAND_SUBMIT,
};

static void print_help(void)
{
    g_print("cordon tests GPU kernels, and says whether a failure is the task's, the device's or "
            "the host's.\n\nUsage: cordon [COMMAND] [OPTION...]\n\n");
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        g_print("  %-12s%s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    g_print("\nWith no command it is `run`. `cordon COMMAND --help` lists a command's options.\n"
            "`cordon --version` shows the version. To begin, try `cordon init my_task`.\n");
}

/* Moves `arguments` past the command's name, if it has one. */
static const Command *find_command(char ***arguments, GError **error)
{
    const char *word = **arguments, *names[G_N_ELEMENTS(COMMANDS) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        names[i] = COMMANDS[i]->name;
    int index = text_index(names, word);
    if (index >= 0) {
        ++*arguments;
        return COMMANDS[index];
    }
    if (!word || word[0] == '-' || g_file_test(word, G_FILE_TEST_EXISTS))
        return &COMMAND_RUN;
    g_autofree char *remedy = text_suggest(names, word);
    error_set(error, "'%s' is neither a command nor a path; %s", word, remedy);
    return NULL;
}

/* Makes CORDON_PYTHON absolute, because children run in directories of their own. A cordon that pip
 * has installed uses its environment's interpreter, whether or not that is on PATH. */
static void anchor_python(void)
{
    const char *name = g_getenv("CORDON_PYTHON");
    g_autofree char *path = name && strchr(name, '/') ? g_canonicalize_filename(name, NULL) : NULL;
    g_autofree char *beside = g_build_filename(files_prefix(), "bin", "python3", NULL);
    if (CORDON_IN_WHEEL && !(name && *name) && g_file_test(beside, G_FILE_TEST_IS_EXECUTABLE))
        path = g_steal_pointer(&beside);
    if (path)
        g_setenv("CORDON_PYTHON", path, TRUE);
}

int main(int argc, char **argv)
{
    /* Only the character set is chosen, so that numbers and messages are the same in every locale.
     */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    /* A standard stream that is closed would be taken by the next file that we open. */
    for (int fd = 0; fd <= 2; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    anchor_python();
    char **arguments = argv + 1;
    if (argc == 3 && g_str_equal(arguments[0], "help")) {
        arguments[0] = arguments[1];
        arguments[1] = "--help";
    }
    if (text_index((const char *[]){"--help", "-h", "help", NULL}, arguments[0]) >= 0) {
        print_help();
        return 0;
    }
    if (g_strcmp0(arguments[0], "--version") == 0) {
        g_print("cordon " CORDON_VERSION "\n");
        return 0;
    }
    g_autoptr(GError) error = NULL;
    g_auto(Options) options;
    options_init(&options);
    const Command *command = find_command(&arguments, &error);
    int code = command && command_parse(command, arguments, &options, &error)
                   ? command->main(&options, &error)
                   : EXIT_USAGE;
    if (error)
        command_say("%s", error->message);
    return command_exit_code(code, error);
}
