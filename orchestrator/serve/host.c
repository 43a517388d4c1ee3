#include "orchestrator/serve/host.h"

#include "base/clock.h"
#include "base/text.h"
#include "orchestrator/build/interpreter.h"
#include "orchestrator/device/lease.h"
#include "orchestrator/device/quarantine.h"
#include "orchestrator/eval/confinement.h"
#include "orchestrator/journal/record.h"

#include <errno.h>

enum { LISTING_MS = 120 * 1000 };

typedef struct {
    void (*done)(void *data);
    void *data;
} Asker;

static char *listing_path(const Host *host)
{
    return g_build_filename(host->config->asked.spool, "runs", "devices.json", NULL);
}

static void on_listed(const Ending *ending, StopReason reason, void *data)
{
    Host *host = data;
    g_autofree char *path = listing_path(host);
    g_autoptr(json_t) report = json_load_file(path, 0, NULL);
    unlink(path);
    json_t *devices = json_object_get(report, "devices");
    const char *problem = json_string_value(json_array_get(json_object_get(report, "problems"), 0));
    json_decref(host->devices);
    host->devices = devices ? json_incref(devices) : json_array();
    g_free(host->trouble);
    host->trouble = report          ? g_strdup(problem)
                    : ending->error ? g_strdup(ending->error)
                    : ending->tail  ? g_strchomp(g_strdup(ending->tail))
                                    : text_wait_status(ending->wait_status);
    g_autoptr(GArray) askers = g_steal_pointer(&host->askers);
    for (const Asker *asker = (void *)askers->data; asker < (Asker *)askers->data + askers->len;
         asker++)
        if (asker->done)
            asker->done(asker->data);
}

void host_list_devices(Host *host, void (*done)(void *data), void *data)
{
    static const ChildEvents EVENTS = {.on_end = on_listed};
    bool is_under_way = host->askers;
    if (!is_under_way)
        host->askers = g_array_new(FALSE, FALSE, sizeof(Asker));
    g_array_append_vals(host->askers, &(Asker){done, data}, 1);
    if (is_under_way)
        return;
    const Settings *settings = host->config->settings;
    g_autofree char *path = listing_path(host);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, host->program, "devices", "--json", path, "--state", host->state,
                            settings->devices ? "-d" : NULL, settings->devices, NULL);
    for (int i = 0; i < PLATFORM_COUNT; i++)
        if (settings->selection.platforms >> i & 1)
            g_strv_builder_add_many(words, "-p", PLATFORMS[i].name, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    child_set_timeout(child_start(host->children, &(Spawn){.argv = argv}, &EVENTS, host),
                      LISTING_MS);
}

/* A run in the sandbox can lock these files, but not create them. */
static bool allow_leases(Host *host, GError **error)
{
    size_t i;
    const json_t *device;
    json_array_foreach (host->devices, i, device) {
        const PlatformInfo *platform =
            &PLATFORMS[text_index(platform_names(), json_get_text(device, "platform"))];
        g_autofree char *directory = lease_find_directory(platform->is_simulated, host->state);
        Lease lease;
        bool ok = lease_open(&lease, directory, json_get_text(device, "uuid"), error);
        lease_close(&lease);
        if (!ok)
            return false;
        sandbox_add_path(&host->sandbox.readable, directory, NULL);
        host->sandbox.has_gpus |= !platform->is_simulated;
    }
    return true;
}

static void allow_settings(Sandbox *sandbox)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_strv_builder_addv(names, (const char **)sandbox->variables);
    g_strv_builder_add_many(names, "CORDON_PYTHON", "CORDON_LEASES", "CORDON_SANDBOX_READ",
                            "CORDON_SANDBOX_WRITE", "CORDON_SANDBOX_ENV", "CORDON_SANDBOX_MEMORY",
                            "CORDON_SANDBOX_PROCESSES", NULL);
    g_strfreev(sandbox->variables);
    sandbox->variables = g_strv_builder_end(names);
}

/* The whole run of an uploaded problem is confined, and confines its candidates again. A sandbox
 * forbids new namespaces, and one of Landlock's cannot hold another, so that takes both methods. */
static bool prepare_sandbox(Host *host, GError **error)
{
    const ServeConfig *config = host->config;
    Sandbox *sandbox = &host->sandbox;
    if (config->trusts_candidates)
        return true;
    if (!confinement_prepare(sandbox, config->asked.spool, config->asked.problems, config->settings,
                             error))
        return false;
    if (config->asked.trusts_problems)
        return true;
    Sandbox inner = *sandbox;
    inner.method = SANDBOX_LANDLOCK;
    g_autofree char *reason = sandbox->method == SANDBOX_NAMESPACES
                                  ? confinement_try(&inner)
                                  : g_strdup("the sandbox does not use namespaces");
    if (reason) {
        host->upload_refusal = g_strdup_printf(
            "this server cannot confine an uploaded problem, which takes both user namespaces and "
            "Landlock (%s); put the problem in its --problems, or start it with --trusted-problems",
            reason);
        return true;
    }
    const char *python = g_getenv("CORDON_PYTHON");
    g_free(interpreter_allow(python && *python ? python : "python3", sandbox));
    sandbox_add_path(&sandbox->readable, host->program, NULL);
    allow_settings(sandbox);
    /* Each of the run's children has a supervisor and a guard, and candidates have watchers. */
    sandbox->processes = (int)MIN(8LL * sandbox->processes, G_MAXINT);
    sandbox->memory_bytes += sandbox->memory_bytes / 2;
    return allow_leases(host, error);
}

static bool has_hardware(const Settings *settings)
{
    bool found = false;
    for (int i = 0; i < PLATFORM_COUNT; i++)
        found |= settings->selection.platforms >> i & 1 && !PLATFORMS[i].is_simulated;
    return found;
}

Host *host_new(const ServeConfig *config, Loop *loop, GError **error)
{
    const Settings *settings = config->settings;
    g_autoptr(Host) host = g_new(Host, 1);
    *host = (Host){.config = config,
                   .children = children_new(),
                   .program = g_file_read_link("/proc/self/exe", NULL),
                   .state = settings->state_is_named || has_hardware(settings)
                                ? g_strdup(settings->state_directory)
                                : g_build_filename(config->asked.spool, "state", NULL)};
    host_list_devices(host, NULL, NULL);
    while (host->askers)
        loop_wait(loop, INT64_MAX);
    if (host->trouble) {
        g_set_error(error, CORDON_ERROR, EXIT_NOT_RUN, "cannot list the devices: %s",
                    host->trouble);
        return NULL;
    }
    return prepare_sandbox(host, error) ? g_steal_pointer(&host) : NULL;
}

void host_free(Host *host)
{
    children_free(host->children);
    g_free(host->program);
    g_free(host->state);
    json_decref(host->devices);
    g_free(host->trouble);
    g_clear_pointer(&host->askers, g_array_unref);
    sandbox_clear(&host->sandbox);
    g_free(host->upload_refusal);
    g_free(host);
}

bool host_accepts(const Host *host, const ServeRequest *request, GError **error)
{
    return !request->problem_files || !host->upload_refusal ||
           error_set(error, "%s", host->upload_refusal);
}

bool host_make_private_state(const Host *host, const char *directory, GError **error)
{
    g_autoptr(QuarantineList) shared = quarantine_open(host->state, error);
    g_autoptr(QuarantineList) own = shared ? quarantine_open(directory, error) : NULL;
    g_autoptr(GArray) entries = own ? quarantine_find(shared, NULL, error) : NULL;
    if (!entries)
        return false;
    for (guint i = 0; i < entries->len; i++) {
        const Quarantine *entry = &g_array_index(entries, Quarantine, i);
        bool has_cooled_off = entry->until_s && entry->until_s <= clock_unix_seconds();
        if (!quarantine_add(own, entry, has_cooled_off, error))
            return false;
    }
    g_autofree char *leases = lease_find_directory(true, host->state);
    g_autofree char *link = lease_find_directory(true, directory);
    return symlink(leases, link) == 0 ||
           error_set(error, "cannot create %s: %s", link, g_strerror(errno));
}
