#include "orchestrator/build/interpreter.h"

/* With -c, the empty entry of sys.path is the working directory. Start-up code may print too, so
 * the answer is the last line. */
static const char QUESTION[] =
    "import sys\n"
    "sys.path = [entry for entry in sys.path if entry]\n"
    "import json, os, site\n"
    "parts = 'bin', 'lib', 'lib64', 'include', 'pyvenv.cfg'\n"
    "paths = [os.path.join(p, part) for p in (sys.prefix, sys.base_prefix) for part in parts]\n"
    "print('\\n' + json.dumps({'program': sys.executable, 'paths': paths + sys.path}), end='')";

char *interpreter_allow(const char *program, Sandbox *sandbox)
{
    g_autofree char *output = NULL;
    g_spawn_sync(NULL, (char *[]){(char *)program, "-c", (char *)QUESTION, NULL}, NULL,
                 G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &output, NULL, NULL,
                 NULL);
    const char *line = output ? strrchr(output, '\n') : NULL;
    g_autoptr(json_t) answer = line ? json_loads(line, 0, NULL) : NULL;
    g_auto(GStrv) paths = json_dup_strv(answer, "paths");
    const char *found = json_get_text(answer, "program");
    sandbox_add_paths(&sandbox->readable, paths, NULL);
    sandbox_add_path(&sandbox->readable, found, NULL);
    return g_strdup(found && *found ? found : program);
}
