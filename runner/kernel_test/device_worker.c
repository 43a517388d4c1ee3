/* A device worker: the process in which a candidate's code runs. It opens the device and carries
 * out the operations that its checker (remote.c) asks for. It is never told the wanted outputs. */
#include "base/text.h"
#include "runner/kernel_test/remote.h"
#include "runner/kernel_test/wire.h"
#include "runner/modes.h"
#include "runner/rendezvous.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

typedef enum { OPEN, ALLOCATE, RELEASE, UPLOAD, DOWNLOAD, FILL, COPY, ENCODE, RUN } Verb;

static const char *const VERBS[] = {"open", "allocate", "release", "upload", "download",
                                    "fill", "copy",     "encode",  "run",    NULL};

typedef struct {
    Channel *channel;
    const char *platform_name;
    const DeviceOps *device;
    void *window;
    Buffer *buffers;
    size_t buffer_count;
    GHashTable *images; /* our descriptor of each image, by the checker's number for it */
} DeviceWorker;

/* Drops CAP_SYS_PTRACE. The processes that hold the wanted outputs are not dumpable, so without
 * that capability a candidate cannot read their memory, even as root. */
static void give_up_tracing(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    sets->permitted &= ~CAP_TO_MASK(CAP_SYS_PTRACE);
    sets->effective &= sets->permitted;
    syscall(SYS_capset, &header, sets);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static bool open_device(DeviceWorker *worker, json_t *answer, Result *result)
{
    g_auto(Fd) window = channel_take_fd(worker->channel);
    worker->window = mmap(NULL, REMOTE_WINDOW_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, window, 0);
    if (worker->window == MAP_FAILED)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s", g_strerror(errno));
    const Platform *platform = runner_load_platform(worker->platform_name, result);
    if (!platform)
        return false;
    json_object_set_new(answer, "simulated", json_boolean(!platform->monitor));
    worker->device = platform->device;
    return worker->device->open(result);
}

static bool allocate(DeviceWorker *worker, const json_t *request, json_t *answer, Result *result)
{
    const json_t *described = json_object_get(request, "buffers");
    g_free(worker->buffers);
    worker->buffers = fields_array_from_json(BUFFER_FIELDS, described, sizeof(Buffer));
    worker->buffer_count = json_array_size(described);
    if (!worker->device->allocate(worker->buffers, worker->buffer_count, result))
        return false;
    json_t *places =
        fields_array_to_json(PLACE_FIELDS, worker->buffers, worker->buffer_count, sizeof(Buffer));
    return json_object_set_new(answer, "places", places) == 0;
}

/* Every request brings a new descriptor for its image. A platform recognises a loaded image by its
 * descriptor, so the first one is kept and used again. */
static Fd find_image(const DeviceWorker *worker, Fd theirs)
{
    g_auto(Fd) copy = channel_take_fd(worker->channel);
    void *key = GINT_TO_POINTER(theirs);
    if (!g_hash_table_contains(worker->images, key)) {
        g_hash_table_insert(worker->images, key, GINT_TO_POINTER(copy));
        copy = -1;
    }
    return GPOINTER_TO_INT(g_hash_table_lookup(worker->images, key));
}

static bool run(const DeviceWorker *worker, const json_t *request, json_t *answer, Result *result)
{
    g_autoptr(GPtrArray) storage = g_ptr_array_new_with_free_func(g_free);
    TimingSample sample;
    Work work = wire_read_work(json_object_get(request, "work"), &sample, storage);
    work.image_fd = find_image(worker, work.image_fd);
    bool ok = worker->device->run(&work, result);
    json_object_update_new(answer, json_pack("{sf sf sf}", "us", sample.us, "waited_us",
                                             sample.waited_us, "unjoined_us", sample.unjoined_us));
    return ok;
}

static bool obey(DeviceWorker *worker, const json_t *request, json_t *answer, Result *result)
{
    const DeviceOps *device = worker->device;
    uint64_t address = (uint64_t)json_get_int(request, "address");
    uint64_t value = (uint64_t)json_get_int(request, "value");
    size_t bytes = (size_t)json_get_int(request, "bytes");
    Verb verb = (Verb)text_index(VERBS, json_get_text(request, "do"));
    g_assert(device || verb == OPEN);
    switch (verb) {
    case OPEN:
        return open_device(worker, answer, result);
    case ALLOCATE:
        return allocate(worker, request, answer, result);
    case RELEASE:
        device->release(worker->buffers, worker->buffer_count);
        return true;
    case UPLOAD:
        return device->upload(address, worker->window, bytes, result);
    case DOWNLOAD:
        return device->download(worker->window, address, bytes, result);
    case FILL:
        return device->fill(address, (uint8_t)value, bytes, result);
    case COPY:
        return device->copy(address, value, bytes, result);
    case ENCODE:
        return device->encode_tensor_map((TensorMap[]){*(TensorMap *)worker->window},
                                         worker->window, result);
    case RUN:
        return run(worker, request, answer, result);
    }
    g_assert_not_reached();
}

void device_worker_main(Channel *channel, const char *platform_name)
{
    give_up_tracing();
    rendezvous_use(channel);
    g_autoptr(GHashTable) images = g_hash_table_new(NULL, NULL);
    DeviceWorker worker = {channel, platform_name, .images = images};
    for (json_t *request; (request = channel_receive(channel)); json_decref(request)) {
        g_auto(Result) result = {0};
        g_autoptr(json_t) answer = json_pack("{sb}", "done", true);
        bool ok = obey(&worker, request, answer, &result);
        channel_send(channel, ok ? json_incref(answer) : json_from_result(&result), NULL, 0);
    }
    g_free(worker.buffers);
}
