#include "orchestrator/device/lease.h"

#include "base/outcome.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TURN_MS = 2000, GATE_EXPIRY_MS = 250 };
enum { OPEN_FLAGS = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK };

#define LOCK_SUFFIX ".lease"

/* Any user may lock a file that they can read. O_CREAT is a separate step because the kernel
 * refuses it on another user's file in a sticky directory. */
static Fd open_shared(const char *directory, const char *uuid, const char *suffix, int access)
{
    g_autofree char *path = g_strconcat(directory, "/", uuid, suffix, NULL);
    g_autofree char *parent = g_path_get_dirname(directory);
    g_mkdir_with_parents(parent, 0777);
    mode_t mask = umask(0);
    mkdir(directory, 01777);
    Fd fd = open(path, access | OPEN_FLAGS | O_CREAT | O_EXCL, access == O_RDWR ? 0666 : 0444);
    umask(mask);
    return fd < 0 && g_file_test(path, G_FILE_TEST_EXISTS) ? open(path, access | OPEN_FLAGS) : fd;
}

char *lease_find_directory(bool is_simulated, const char *state_directory)
{
    if (is_simulated)
        return state_directory ? g_build_filename(state_directory, "leases", NULL) : NULL;
    /* The default is not under TMPDIR, because CI systems give each job a different one. */
    const char *named = g_getenv("CORDON_LEASES");
    return g_strdup(named && *named ? named : "/tmp/cordon-leases");
}

LeaseState lease_peek(const char *directory, const char *uuid)
{
    if (!directory)
        return LEASE_FREE;
    g_autofree char *path = g_strconcat(directory, "/", uuid, LOCK_SUFFIX, NULL);
    g_auto(Fd) fd = open(path, O_RDONLY | OPEN_FLAGS);
    if (fd < 0)
        return errno == ENOENT ? LEASE_FREE : LEASE_UNKNOWN;
    return flock(fd, LOCK_SH | LOCK_NB) == 0 ? LEASE_FREE
           : errno == EWOULDBLOCK            ? LEASE_HELD
                                             : LEASE_UNKNOWN;
}

/* Leases work without this file, as they must in a directory that is mounted read-only. Another
 * user may have made it, so one that is also some other file is not written to. */
static Fd open_turns(const char *directory, const char *uuid)
{
    Fd fd = open_shared(directory, uuid, ".turns", O_RDWR);
    struct stat info;
    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode) || info.st_nlink != 1)
        files_close(&fd);
    return fd;
}

static uint64_t read_turn(const Lease *lease)
{
    uint64_t turn = 0;
    return pread(lease->turns, &turn, sizeof turn, 0) == sizeof turn ? turn : 0;
}

bool lease_open(Lease *lease, const char *directory, const char *uuid, GError **error)
{
    *lease = (Lease){.uuid = uuid, .lock = -1, .gate = -1, .turns = -1};
    if (!directory)
        return true;
    if ((lease->lock = open_shared(directory, uuid, LOCK_SUFFIX, O_RDONLY)) >= 0 &&
        (lease->gate = open_shared(directory, uuid, ".gate", O_RDONLY)) >= 0) {
        lease->turns = open_turns(directory, uuid);
        lease->turn = read_turn(lease);
        lease->follows_others = lease_peek(directory, uuid) == LEASE_HELD;
        return true;
    }
    return error_set(error,
                     "cannot lease devices in %s: %s; set CORDON_LEASES to a directory that all "
                     "users of the devices can write",
                     directory, g_strerror(errno));
}

void lease_close(Lease *lease)
{
    files_close(&lease->lock);
    files_close(&lease->gate);
    files_close(&lease->turns);
}

static bool try_lock(Fd fd)
{
    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0;
}

static void leave_gate(Lease *lease)
{
    if (lease->is_at_gate && lease->gate >= 0)
        flock(lease->gate, LOCK_UN);
    lease->is_at_gate = false;
}

bool lease_is_wanted(const Lease *lease)
{
    if (!lease->is_held || lease->is_at_gate || lease->gate < 0)
        return false;
    bool is_free = try_lock(lease->gate);
    flock(lease->gate, LOCK_UN);
    return !is_free;
}

void lease_release(Lease *lease)
{
    if (lease->is_held && lease->lock >= 0)
        flock(lease->lock, LOCK_UN);
    lease->is_held = false;
}

static bool begin_turn(Lease *lease, int64_t now_ms)
{
    if (!try_lock(lease->lock))
        return false;
    lease->is_held = true;
    lease->held_since_ms = now_ms;
    if (lease->turns >= 0) {
        uint64_t last = read_turn(lease), own = last + 1;
        lease->follows_others |= last != lease->turn;
        lease->turn = pwrite(lease->turns, &own, sizeof own, 0) == sizeof own ? own : last;
    }
    return true;
}

static int by_uuid(const void *a, const void *b, void *leases)
{
    Lease *const *list = leases;
    return strcmp(list[*(const int *)a]->uuid, list[*(const int *)b]->uuid);
}

/* Gates are taken in the order of their UUIDs and then kept, while leases are kept only while they
 * are in use. So runs that want several devices cannot deadlock. */
int lease_take_all(Lease *const *leases, int count, int64_t now_ms)
{
    int *order = g_newa0(int, count);
    for (int i = 0; i < count; i++)
        order[i] = i;
    g_qsort_with_data(order, count, sizeof *order, by_uuid, (void *)leases);
    for (int i = 0; i < count; i++) {
        Lease *lease = leases[order[i]];
        lease->asked_ms = now_ms;
        bool has_turn = count == 1 && lease->is_held && now_ms - lease->held_since_ms < TURN_MS;
        if (!has_turn && !(lease->is_at_gate = try_lock(lease->gate)))
            return order[i];
    }
    for (int i = 0; i < count; i++) {
        Lease *lease = leases[order[i]];
        if (!lease->is_held && !begin_turn(lease, now_ms))
            return order[i];
    }
    for (int i = 0; i < count; i++)
        leave_gate(leases[i]);
    return -1;
}

int64_t lease_tidy(Lease *lease, int64_t now_ms)
{
    if (now_ms - lease->asked_ms >= GATE_EXPIRY_MS)
        leave_gate(lease);
    return lease->is_at_gate ? lease->asked_ms + GATE_EXPIRY_MS : INT64_MAX;
}
