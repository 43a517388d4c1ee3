/* The first method: the code gets a root directory that holds only its View, a network with only a
 * loopback interface, and process ids among which it can find no other process. Bubblewrap does the
 * same, but only for a new program, and not for a fork of Python or of a compile worker. */
#include "runner/sandbox/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#define SHARED_MEMORY "/dev/shm"

static void write_setting(const char *path, const char *text)
{
    g_auto(Fd) file = open(path, O_WRONLY | O_CLOEXEC);
    /* Older releases of gVisor have no setgroups file. */
    sandbox_require((file >= 0 && files_write_all(file, text, strlen(text))) ||
                        (errno == ENOENT && g_str_has_suffix(path, "setgroups")),
                    "write %s", path);
}

/* These are the namespaces that the members of a group share. */
static void create_shared(const Sandbox *sandbox)
{
    g_autofree char *users = g_strdup_printf("%u %u 1", geteuid(), geteuid());
    g_autofree char *groups = g_strdup_printf("%u %u 1", getegid(), getegid());
    sandbox_require(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC) == 0,
                    "create a user namespace");
    write_setting("/proc/self/setgroups", "deny");
    write_setting("/proc/self/uid_map", users);
    write_setting("/proc/self/gid_map", groups);
    g_autofree char *size = g_strdup_printf("size=%" G_GINT64_FORMAT, sandbox->memory_bytes);
    sandbox_require(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
                        mount("tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, size) == 0,
                    "mount " SHARED_MEMORY);
    g_auto(Fd) control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    /* Under gVisor this fails, and the interface is up already. */
    (void)ioctl(control, SIOCSIFFLAGS, &loopback);
}

static void join_shared(pid_t member)
{
    static const char *const NAMES[] = {"user", "net", "ipc", "mnt"};
    g_autoptr(GArray) spaces = files_descriptor_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", member, NAMES[i]);
        g_array_append_vals(spaces, &(Fd){open(path, O_RDONLY | O_CLOEXEC)}, 1);
    }
    for (guint i = 0; i < spaces->len; i++)
        sandbox_require(setns(g_array_index(spaces, Fd, i), 0) == 0, "join the other ranks");
}

/* A group is a file. A lock on its first byte lets one process at a time come in. Members hold a
 * shared lock on the second, which is how a newcomer learns the id of one. */
static Fd enter_group(const Sandbox *sandbox)
{
    g_autofree char *path = g_build_filename(g_getenv("TMPDIR"), sandbox->group, NULL);
    Fd file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct flock turn = {.l_type = F_WRLCK, .l_len = 1};
    struct flock member = {.l_type = F_WRLCK, .l_start = 1, .l_len = 1};
    sandbox_require(fcntl(file, F_SETLKW, &turn) == 0 && fcntl(file, F_GETLK, &member) == 0,
                    "lock %s", path);
    if (member.l_type == F_UNLCK)
        create_shared(sandbox);
    else
        join_shared(member.l_pid);
    fcntl(file, F_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = 1, .l_len = 1});
    turn.l_type = F_UNLCK;
    fcntl(file, F_SETLK, &turn);
    return file;
}

Fd namespaces_enter(const Sandbox *sandbox)
{
    /* Otherwise its files in /proc belong to root. */
    prctl(PR_SET_DUMPABLE, 1);
    Fd membership = -1;
    if (sandbox->group)
        membership = enter_group(sandbox);
    else
        create_shared(sandbox);
    sandbox_require(unshare(CLONE_NEWPID) == 0, "create a PID namespace");
    return membership;
}

/* The functions below work in the new root, so `path + 1` names a path's place in it. */
static void make_directory(void *path, void *unused, void *unused_too)
{
    g_mkdir_with_parents((char *)path + 1, 0755);
}

static void make_link(void *path, void *target, void *unused)
{
    sandbox_require(symlink(target, (char *)path + 1) == 0 || errno == EEXIST, "link %s",
                    (char *)path);
}

static void bind_path(void *data, void *unused)
{
    const char *path = data;
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        (void)mkdir(path + 1, 0755);
    else if (access(path + 1, F_OK) != 0)
        close(creat(path + 1, 0644));
    sandbox_require(mount(path, path + 1, NULL, MS_BIND | MS_REC, NULL) == 0, "mount %s", path);
}

/* A mount's other flags must be repeated, because a user namespace may not change them. One that
 * lies under another mount, or in a closed directory, cannot be reached by the code either. */
static void make_read_only(const char *path)
{
    struct statvfs info;
    if (statvfs(path, &info) != 0 || info.f_flag & ST_RDONLY)
        return;
    unsigned long flags = info.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    sandbox_require(mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | flags, NULL) == 0 ||
                        (errno == EINVAL && access(path, W_OK) != 0),
                    "make %s read-only", path);
}

static void make_mounts_read_only(void)
{
    g_autofree char *root = g_get_current_dir();
    FILE *table = setmntent("/proc/self/mounts", "re");
    sandbox_require(table, "list its mounts");
    for (const struct mntent *entry; (entry = getmntent(table));)
        if (files_below(root, entry->mnt_dir) && !g_str_equal(root, entry->mnt_dir))
            make_read_only(entry->mnt_dir);
    endmntent(table);
}

/* /proc stays writable, because CUDA fails to start if it cannot name its threads there. The parts
 * that let root's code change the host do not. */
static void mount_processes(void)
{
    static const char *const HOST_WIDE[] = {
        "/proc/sys", "/proc/sysrq-trigger", "/proc/irq",  "/proc/bus",
        "/proc/fs",  "/proc/acpi",          "/proc/scsi", "/proc/driver"};
    (void)mkdir("proc", 0755);
    sandbox_require(mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0,
                    "mount /proc");
    for (size_t i = 0; i < G_N_ELEMENTS(HOST_WIDE); i++) {
        const char *place = HOST_WIDE[i] + 1;
        if (access(place, F_OK) != 0)
            continue;
        sandbox_require(mount(place, place, NULL, MS_BIND, NULL) == 0, "mount %s", HOST_WIDE[i]);
        make_read_only(place);
    }
}

void namespaces_change_root(const Sandbox *sandbox, const View *view)
{
    static char *const STREAMS[][2] = {{"/dev/fd", "/proc/self/fd"},
                                       {"/dev/stdin", "fd/0"},
                                       {"/dev/stdout", "fd/1"},
                                       {"/dev/stderr", "fd/2"}};
    g_autofree char *root = g_build_filename(g_getenv("TMPDIR"), "root", NULL);
    (void)mkdir(root, 0700);
    sandbox_require(unshare(CLONE_NEWNS) == 0 &&
                        mount("tmpfs", root, "tmpfs", MS_NOSUID, "mode=755") == 0 &&
                        chdir(root) == 0,
                    "make its root directory");
    g_hash_table_foreach(view->directories, make_directory, NULL);
    g_hash_table_foreach(view->links, make_link, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(STREAMS); i++)
        make_link(STREAMS[i][0], STREAMS[i][1], NULL);
    g_ptr_array_foreach(view->readable, bind_path, NULL);
    make_mounts_read_only();
    bind_path(SHARED_MEMORY, NULL);
    g_ptr_array_foreach(view->writable, bind_path, NULL);
    for (guint i = 0; i < view->devices->len; i++) {
        bind_path(view->devices->pdata[i], NULL);
        /* A device can still be written, but its permissions cannot be changed. */
        make_read_only((char *)view->devices->pdata[i] + 1);
    }
    mount_processes();
    make_read_only(".");
    sandbox_require(syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 &&
                        chdir("/") == 0,
                    "change its root directory");
}
