/* cordon-runner, the program behind every child of cordon that is not a user's command. Its first
 * argument chooses one of the modes in modes.h. */
#include "runner/modes.h"
#include "runner/sandbox/sandbox.h"
#include "runner/supervisor/sanitizer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>

static const struct {
    const char *name;
    void (*main)(Channel *channel, const char *argument);
} MODES[] = {
    {"supervisor", supervisor_main},
    {"compile", compile_main},
    {"golden", golden_main},
    {"device", device_main},
    {"checker", checker_main},
    {"device-worker", device_worker_main},
    {"python-checker", python_checker_main},
    {"monitor", monitor_main},
    {"fork", fork_main},
    {"list", list_main},
    {"device-benchmark", device_benchmark_main},
};

char *runner_module_path(const char *platform_name)
{
    return g_strdup_printf("%s/lib/cordon/%s.so", files_prefix(), platform_name);
}

const Platform *runner_load_platform(const char *name, Result *result)
{
    g_autofree char *path = runner_module_path(name);
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "this cordon was built without the %s platform; build it where that "
                   "platform's headers are installed",
                   name);
        return NULL;
    }
    void *module = dlopen(path, RTLD_NOW);
    const Platform *platform = module ? dlsym(module, "cordon_platform") : NULL;
    if (!platform)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s; reinstall cordon", dlerror());
    return platform;
}

void runner_exit_quickly(void)
{
    (void)fflush(NULL);
    _Exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    /* These two have no channel of their own, and leave every descriptor to their program. */
    if (argc > 3 && g_str_equal(argv[1], "relay"))
        return sanitizer_relay(argv + 2);
    if (argc > 3 && g_str_equal(argv[1], "sandbox"))
        sandbox_main(argv + 2);
    for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(MODES); i++) {
        if (g_str_equal(argv[1], MODES[i].name) && fcntl(CHANNEL_FD, F_SETFD, FD_CLOEXEC) == 0) {
            /* What a kernel or golden printed must survive its crash. */
            (void)setvbuf(stdout, NULL, _IOLBF, 0);
            g_auto(Channel) channel = {0};
            channel_init(&channel, CHANNEL_FD);
            MODES[i].main(&channel, argv[2]);
            return 0;
        }
    }
    g_printerr("cordon-runner is started by cordon; run that instead\n");
    return 2;
}
