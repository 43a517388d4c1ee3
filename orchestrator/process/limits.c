#include "orchestrator/process/limits.h"

#include <glib.h>
#include <math.h>
#include <sched.h>
#include <unistd.h>

static const int64_t BYTES_PER_JOB = 1 << 30;

/* The number in a file's first or second word; 0 for "max", -1 or a missing file. */
static double read_word(const char *directory, const char *name, guint word)
{
    g_autofree char *path = g_build_filename(directory, name, NULL), *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return 0;
    g_auto(GStrv) words = g_strsplit(text, " ", 0);
    return word < g_strv_length(words) ? fmax(g_ascii_strtod(words[word], NULL), 0) : 0;
}

static void apply_directory(Limits *limits, const char *directory)
{
    double quota = read_word(directory, "cpu.max", 0) + read_word(directory, "cpu.cfs_quota_us", 0);
    double period =
        read_word(directory, "cpu.max", 1) + read_word(directory, "cpu.cfs_period_us", 0);
    if (quota > 0 && period > 0)
        limits->cpus = (int)fmin(limits->cpus, ceil(quota / period));
    double bytes =
        read_word(directory, "memory.max", 0) + read_word(directory, "memory.limit_in_bytes", 0);
    if (bytes > 0)
        limits->memory_bytes = (int64_t)fmin((double)limits->memory_bytes, bytes);
}

void limits_apply_cgroups(Limits *limits, const char *mount, const char *membership)
{
    g_auto(GStrv) lines = g_strsplit(membership, "\n", 0);
    for (char **line = lines; *line; line++) {
        /* id:controllers:path. A v1 hierarchy is mounted under its controllers' names. */
        g_auto(GStrv) parts = g_strsplit(*line, ":", 3);
        if (g_strv_length(parts) != 3)
            continue;
        for (char *end = parts[2] + strlen(parts[2]); end; end = strrchr(parts[2], '/')) {
            *end = '\0';
            g_autofree char *directory = g_build_filename(mount, parts[1], parts[2], NULL);
            apply_directory(limits, directory);
        }
    }
}

Limits limits_of_host(void)
{
    cpu_set_t allowed;
    Limits limits = {sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? CPU_COUNT(&allowed)
                         : (int)g_get_num_processors(),
                     sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
    g_autofree char *membership = NULL;
    if (g_file_get_contents("/proc/self/cgroup", &membership, NULL, NULL))
        limits_apply_cgroups(&limits, "/sys/fs/cgroup", membership);
    return limits;
}

int limits_jobs(Limits limits)
{
    return (int)CLAMP(limits.memory_bytes / BYTES_PER_JOB, 1, limits.cpus);
}
