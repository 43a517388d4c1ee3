#include "tests/standins/standin.h"

#include "platforms/probe.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static GKeyFile *read_devices(void)
{
    GKeyFile *file = g_key_file_new();
    g_autofree char *path = g_build_filename(g_getenv("STANDIN"), "devices.ini", NULL);
    g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, NULL);
    return file;
}

GStrv standin_devices(void)
{
    g_autoptr(GKeyFile) file = read_devices();
    g_key_file_remove_group(file, "host", NULL);
    return g_key_file_get_groups(file, NULL);
}

char *standin_text(const char *group, const char *key)
{
    g_autoptr(GKeyFile) file = read_devices();
    return g_key_file_get_string(file, group, key, NULL);
}

int standin_number(const char *group, const char *key)
{
    g_autoptr(GKeyFile) file = read_devices();
    return g_key_file_get_integer(file, group, key, NULL);
}

static char *topic_path(const char *group, const char *topic)
{
    return g_strdup_printf("%s/%s.%s", g_getenv("STANDIN"), group, topic);
}

void standin_tell(const char *group, const char *topic, int number)
{
    g_autofree char *path = topic_path(group, topic);
    FILE *file = fopen(path, "ae");
    if (!file || fprintf(file, "%d\n", number) < 0 || fclose(file) != 0)
        g_error("cannot write %s", path);
}

GArray *standin_heard(const char *group, const char *topic)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int));
    g_autofree char *path = topic_path(group, topic), *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    for (char *at = text; at && *at; at++) {
        int number = (int)g_ascii_strtoll(at, &at, 10);
        g_array_append_val(numbers, number);
    }
    return numbers;
}

int standin_count(const char *group, const char *topic)
{
    g_autoptr(GArray) numbers = standin_heard(group, topic);
    return (int)numbers->len;
}

/* Whether something that happens `limit` times, or always for 0, happens now. */
static bool has_turn(const char *uuid, const char *topic, int limit)
{
    if (limit && standin_count(uuid, topic) >= limit)
        return false;
    standin_tell(uuid, topic, getpid());
    return true;
}

int standin_open(const char *uuid)
{
    int error = standin_number(uuid, "open_error");
    if (error && has_turn(uuid, "refused", standin_number(uuid, "open_errors")))
        return error;
    standin_tell(uuid, "contexts", getpid());
    return 0;
}

bool standin_can_allocate(const char *uuid, size_t bytes)
{
    size_t total = (size_t)standin_number(uuid, "memory_mib") << 20;
    size_t held = (size_t)standin_number(uuid, "held_mib") << 20;
    return bytes <= total && (bytes + held <= total ||
                              !has_turn(uuid, "full", standin_number(uuid, "held_refusals")));
}

double standin_clock_ms;

void standin_copy(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
    standin_clock_ms += (double)bytes * 1e-6;
}

void standin_fill(void *to, unsigned char byte, size_t bytes)
{
    memset(to, byte, bytes);
    standin_clock_ms += (double)bytes * 1e-6;
}

static bool strikes(const char *uuid, bool is_probe)
{
    int launches = standin_count(uuid, "launches");
    if (!is_probe)
        standin_tell(uuid, "launches", getpid());
    return launches >= standin_number(uuid, "after") &&
           (!is_probe || standin_number(uuid, "probe_too")) &&
           has_turn(uuid, "strikes", standin_number(uuid, "times"));
}

/* Returns the output. */
static uint32_t *compute(bool is_probe, unsigned threads, void **arguments)
{
    if (is_probe) {
        uint32_t *after = *(uint32_t **)arguments[0];
        g_autofree uint32_t *before = g_memdup2(after, threads * sizeof *after);
        for (unsigned i = 0; i < threads; i++)
            after[i] = probe_word(before, i);
        return after;
    }
    const float *x = *(float **)arguments[1];
    float *y = *(float **)arguments[2];
    for (int i = 0; i < *(int *)arguments[0]; i++)
        y[i] = 2 * x[i];
    return (uint32_t *)y;
}

int standin_launch(const char *uuid, const char *symbol, unsigned threads, void **arguments)
{
    bool is_probe = g_str_equal(symbol, "probe");
    uint32_t *output = compute(is_probe, threads, arguments);
    int launch_us = standin_number(uuid, "launch_us");
    standin_clock_ms += (launch_us ? launch_us : 10) * 1e-3;
    if (!strikes(uuid, is_probe))
        return 0;
    if (standin_number(uuid, "xid"))
        standin_tell(uuid, "xids", standin_number(uuid, "xid"));
    if (standin_number(uuid, "ecc"))
        standin_tell(uuid, "ecc", 1);
    if (standin_number(uuid, "segv"))
        (void)raise(SIGSEGV);
    while (standin_number(uuid, "hang"))
        pause();
    output[0] ^= standin_number(uuid, "corrupt") ? 1U << 30 : 0;
    return standin_number(uuid, "error");
}
