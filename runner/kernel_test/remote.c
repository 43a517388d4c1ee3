#include "runner/kernel_test/remote.h"

#include "base/secrets.h"
#include "base/statistics.h"
#include "base/text.h"
#include "runner/benchmark.h"
#include "runner/format/sandbox.h"
#include "runner/kernel_test/wire.h"
#include "runner/rendezvous.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { EMPTY_SAMPLES = 20, PIECE_BYTES = 256, LATE_BYTES = 4096 };

/* Copying outputs of up to this size takes a small part of the clock's slack. */
enum { QUICK_SNAPSHOT_BYTES = 16 << 20 };

/* A part of a timed run's outputs, fetched before the checker's clock stopped. */
typedef struct {
    uint64_t address; /* in the snapshot, where it is found again if the run is checked */
    size_t bytes;
    char content[PIECE_BYTES];
} Piece;

/* A part of an input that the worker gets only once the checker's clock runs. */
typedef struct {
    uint64_t address;
    size_t bytes;
    char content[LATE_BYTES];
} LatePiece;

struct Remote {
    Channel channel;
    GPid pid; /* 0 once it is reaped */
    int death;
    char *window;
    bool is_simulated, is_confined;
    double overhead_us; /* of one timed request and its piece, if the clock is watched; else 0 */
    double upload_us;   /* what each late piece adds to that */
    Piece piece;
    GArray *late; /* LatePiece */
};

static Remote *chosen;

static int reap(Remote *remote)
{
    int status = 0;
    while (remote->pid && waitpid(remote->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    remote->pid = 0;
    return status;
}

int remote_dismiss(Remote *remote)
{
    channel_clear(&remote->channel);
    return reap(remote);
}

void remote_end(Remote *remote)
{
    if (remote->pid)
        kill(remote->pid, remote->is_confined ? SIGTERM : SIGKILL);
    remote_dismiss(remote);
}

void remote_free(Remote *remote)
{
    remote_end(remote);
    if (remote->window && remote->window != MAP_FAILED)
        munmap(remote->window, REMOTE_WINDOW_BYTES);
    g_array_unref(remote->late);
    g_free(remote);
}

int remote_death(const Remote *remote)
{
    return remote->death;
}

/* Whether an honest worker could give this outcome for this request. A candidate's host code can
 * write answers itself, and would claim to be busy or skipped to avoid failing. */
static bool is_possible(const Remote *remote, const char *verb, Outcome outcome)
{
    if (outcome == OUTCOME_BUSY)
        return g_str_equal(verb, "open") ||
               (g_str_equal(verb, "allocate") && !remote->is_simulated);
    return outcome != OUTCOME_SKIP ||
           ((g_str_equal(verb, "run") || g_str_equal(verb, "encode")) && remote->is_simulated);
}

/* Sends the request, which it frees. Returns the answer, or NULL with the result set. `fd` may be
 * -1. */
static json_t *ask(Remote *remote, json_t *request, Fd fd, Result *result)
{
    g_autofree char *verb = g_strdup(json_get_text(request, "do"));
    g_autoptr(json_t) answer = NULL;
    if (!remote->pid)
        json_decref(request);
    else if (channel_send(&remote->channel, request, &fd, fd >= 0))
        answer = channel_receive(&remote->channel);
    while (answer && rendezvous_relay(answer, &remote->channel)) {
        json_decref(answer);
        answer = channel_receive(&remote->channel);
    }
    if (!answer) {
        g_autofree char *how = text_wait_status(remote->death = remote_dismiss(remote));
        result_set(result, OUTCOME_CRASH, "the process %s%s", how,
                   remote->death ? "" : " before it had a result");
        return NULL;
    }
    if (json_get_bool(answer, "done"))
        return g_steal_pointer(&answer);
    Outcome outcome = outcome_from_name(json_get_text(answer, "outcome"));
    const char *message = json_get_text(answer, "message");
    const char *detail = json_get_text(answer, "detail");
    g_autofree char *headline = secrets_head(message ? message : "", 2000);
    g_autofree char *excerpt = secrets_head(detail ? detail : "", 8000);
    if (outcome == OUTCOME_NONE || outcome == OUTCOME_PASS || !message)
        result_set(result, OUTCOME_FAULT, "the program wrote to descriptor %d, which is cordon's",
                   CHANNEL_FD);
    else
        result_set(result, is_possible(remote, verb, outcome) ? outcome : OUTCOME_FAULT, "%s",
                   headline);
    result_add_detail(result, "%s", excerpt);
    return NULL;
}

static bool order(const char *verb, uint64_t address, uint64_t value, size_t bytes, Result *result)
{
    g_autoptr(json_t) answer =
        ask(chosen,
            json_pack("{ss sI sI sI}", "do", verb, "address", (json_int_t)address, "value",
                      (json_int_t)value, "bytes", (json_int_t)bytes),
            -1, result);
    return answer;
}

static bool allocate(Buffer *buffers, size_t count, Result *result)
{
    g_autoptr(json_t) answer =
        ask(chosen,
            json_pack("{ss so}", "do", "allocate", "buffers",
                      fields_array_to_json(BUFFER_FIELDS, buffers, count, sizeof(Buffer))),
            -1, result);
    const json_t *places = json_object_get(answer, "places");
    for (size_t i = 0; i < count; i++)
        fields_from_json(PLACE_FIELDS, json_array_get(places, i), &buffers[i]);
    return answer;
}

static void release(const Buffer *buffers, size_t count)
{
    g_auto(Result) unused = {0};
    chosen->piece.bytes = 0;
    g_array_set_size(chosen->late, 0);
    if (chosen->pid)
        order("release", 0, 0, 0, &unused);
}

static bool upload(uint64_t to, const void *from, size_t bytes, Result *result)
{
    for (size_t done = 0, part; (part = MIN(bytes - done, REMOTE_WINDOW_BYTES)); done += part) {
        memcpy(chosen->window, (const char *)from + done, part);
        if (!order("upload", to + done, 0, part, result))
            return false;
    }
    return true;
}

bool remote_upload_input(Remote *remote, const Buffer *to, uint64_t copy, const char *from,
                         Result *result)
{
    chosen = remote;
    if (!remote->overhead_us || !to->bytes)
        return upload(to->address, from, to->bytes, result);
    size_t bytes = MIN(LATE_BYTES, to->bytes);
    size_t start = (size_t)(g_random_double() * (double)(to->bytes - bytes)), end = start + bytes;
    LatePiece piece = {to->address + start, bytes};
    memcpy(piece.content, from + start, bytes);
    g_array_append_val(remote->late, piece);
    piece.address = copy + start;
    g_array_append_vals(remote->late, &piece, copy != 0);
    return upload(to->address, from, start, result) &&
           upload(to->address + end, from + end, to->bytes - end, result);
}

static bool upload_late_pieces(Result *result)
{
    bool ok = true;
    for (guint i = 0; ok && i < chosen->late->len; i++) {
        const LatePiece *piece = &g_array_index(chosen->late, LatePiece, i);
        ok = upload(piece->address, piece->content, piece->bytes, result);
    }
    g_array_set_size(chosen->late, 0);
    return ok;
}

static bool download(void *to, uint64_t from, size_t bytes, Result *result)
{
    for (size_t done = 0, part; (part = MIN(bytes - done, REMOTE_WINDOW_BYTES)); done += part) {
        if (!order("download", from + done, 0, part, result))
            return false;
        memcpy((char *)to + done, chosen->window, part);
    }
    const Piece *piece = &chosen->piece;
    uint64_t first = MAX(from, piece->address),
             end = MIN(from + bytes, piece->address + piece->bytes);
    if (first < end && memcmp((char *)to + (first - from),
                              piece->content + (first - piece->address), end - first) != 0)
        return result_set(result, OUTCOME_FAULT,
                          "the outputs changed after the clock had stopped; finish the work before "
                          "returning");
    return true;
}

static bool fill(uint64_t to, uint8_t byte, size_t bytes, Result *result)
{
    return order("fill", to, byte, bytes, result);
}

static bool copy(uint64_t to, uint64_t from, size_t bytes, Result *result)
{
    return order("copy", to, from, bytes, result);
}

static bool encode_tensor_map(const TensorMap *map, void *encoded, Result *result)
{
    memcpy(chosen->window, map, sizeof *map);
    return order("encode", 0, 0, 0, result) && memcpy(encoded, chosen->window, TENSOR_MAP_BYTES);
}

static bool ask_to_run(const Work *work, Result *result)
{
    chosen->piece.bytes = 0;
    g_autoptr(json_t) answer = ask(
        chosen, json_pack("{ss so}", "do", "run", "work", wire_work(work)), work->image_fd, result);
    if (work->sample) {
        work->sample->us = benchmark_limit_claim(json_get_real(answer, "us"), 0, 0);
        work->sample->waited_us = json_get_real(answer, "waited_us");
        work->sample->unjoined_us = json_get_real(answer, "unjoined_us");
    }
    return answer;
}

/* Host code can patch its worker to answer at once, and do the work when the outputs are fetched.
 * So a piece of them, whose place the worker cannot foresee, is fetched while the clock runs. */
static bool fetch_piece(const DeviceCopy *outputs, size_t total_bytes, bool is_copied,
                        Result *result)
{
    size_t offset = MIN((size_t)g_random_double_range(0, (double)total_bytes), total_bytes - 1);
    for (; offset >= outputs->bytes; outputs++)
        offset -= outputs->bytes;
    offset -= offset % PIECE_BYTES;
    Piece piece = {outputs->to + offset, MIN(PIECE_BYTES, outputs->bytes - offset)};
    bool ok = download(piece.content, (is_copied ? outputs->to : outputs->from) + offset,
                       piece.bytes, result);
    chosen->piece = piece;
    return ok;
}

/* `wall_us` is how long the run took by the checker's clock. Large outputs are copied to their
 * snapshots only afterwards, since the piece would have to wait for that. */
static bool run_watched(const Work *work, double *wall_us, Result *result)
{
    TimingSample *sample = work->sample;
    size_t count = sample->snapshot_count, total_bytes = 0;
    for (size_t i = 0; i < count; i++)
        total_bytes += sample->snapshots[i].bytes;
    bool is_quick = total_bytes <= QUICK_SNAPSHOT_BYTES;
    sample->snapshot_count = is_quick ? count : 0;
    int64_t started_us = g_get_monotonic_time();
    bool ok = upload_late_pieces(result) && ask_to_run(work, result) &&
              (!total_bytes || fetch_piece(sample->snapshots, total_bytes, is_quick, result));
    *wall_us = (double)(g_get_monotonic_time() - started_us);
    for (size_t i = sample->snapshot_count; ok && i < count; i++)
        ok = copy(sample->snapshots[i].to, sample->snapshots[i].from, sample->snapshots[i].bytes,
                  result);
    return ok;
}

static bool run(const Work *work, Result *result)
{
    if (!work->sample || !chosen->overhead_us)
        return ask_to_run(work, result);
    double wall_us = 0, overhead_us = chosen->overhead_us + chosen->late->len * chosen->upload_us;
    /* An empty run first waits for any fills and copies, so that they are not timed. */
    if (!ask_to_run(&(Work){.image_fd = -1}, result) || !run_watched(work, &wall_us, result))
        return false;
    work->sample->us = benchmark_limit_claim(work->sample->us, wall_us, overhead_us);
    return true;
}

const DeviceOps *remote_device(Remote *remote)
{
    static const DeviceOps OPS = {.allocate = allocate,
                                  .release = release,
                                  .upload = upload,
                                  .download = download,
                                  .fill = fill,
                                  .copy = copy,
                                  .encode_tensor_map = encode_tensor_map,
                                  .run = run};
    chosen = remote;
    return &OPS;
}

bool remote_watch_clock(Remote *remote, Result *result)
{
    /* A simulator's samples are in CPU time. */
    if (remote->is_simulated)
        return true;
    chosen = remote;
    Buffer buffers[] = {
        {"output", PIECE_BYTES, 1}, {"snapshot", PIECE_BYTES, 1}, {"input", LATE_BYTES, 1}};
    if (!allocate(buffers, G_N_ELEMENTS(buffers), result))
        return false;
    DeviceCopy snapshot = {buffers[1].address, buffers[0].address, PIECE_BYTES};
    double walls_us[EMPTY_SAMPLES], uploads_us[EMPTY_SAMPLES];
    for (int i = 0; i < EMPTY_SAMPLES; i++) {
        int64_t started_us = g_get_monotonic_time();
        if (!upload(buffers[2].address, (char[LATE_BYTES]){0}, LATE_BYTES, result))
            return false;
        uploads_us[i] = (double)(g_get_monotonic_time() - started_us);
        if (!run_watched(&(Work){.image_fd = -1, .sample = &(TimingSample){true, &snapshot, 1}},
                         &walls_us[i], result))
            return false;
    }
    release(buffers, G_N_ELEMENTS(buffers));
    remote->overhead_us = statistics_summarise(walls_us, EMPTY_SAMPLES).median;
    remote->upload_us = statistics_summarise(uploads_us, EMPTY_SAMPLES).median;
    return true;
}

/* Returns the command line that runs `argv` in this process's sandbox, or NULL if it has none. */
static GStrv confine(char *const *argv, const Job *job, RemoteRole role)
{
    g_auto(Sandbox) sandbox = {0};
    if (!sandbox_inherit(&sandbox))
        return NULL;
    sandbox.group = job->ranks > 1 ? g_strdup_printf("ranks.%d", role) : NULL;
    sandbox_add_path(&sandbox.writable, role == REMOTE_PROFILED ? job->profile : NULL, NULL);
    return sandbox_wrap(&sandbox, argv);
}

static bool spawn(Remote *remote, const char *platform_name, const Job *job, RemoteRole role,
                  Result *result)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    if (role == REMOTE_PROFILED)
        g_strv_builder_addv(words, (const char **)job->profiler);
    g_strv_builder_add_many(words, program, "device-worker", platform_name, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    g_autofree char *found = g_find_program_in_path(argv[0]);
    if (!found)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "there is no '%s'; install it, or add it to PATH", argv[0]);
    g_auto(GStrv) confined = confine(argv, job, role);
    remote->is_confined = confined;
    g_autoptr(GError) error = NULL;
    return channel_spawn(&remote->channel, confined ? confined : argv, NULL, NULL,
                         G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH, &remote->pid, &error) ||
           result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s", error->message);
}

Remote *remote_start(const char *platform_name, const Job *job, RemoteRole role, Result *result)
{
    g_autoptr(Remote) remote = g_new0(Remote, 1);
    remote->late = g_array_new(FALSE, FALSE, sizeof(LatePiece));
    g_auto(Fd) window = memfd_create("window", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (ftruncate(window, REMOTE_WINDOW_BYTES) != 0 ||
        fcntl(window, F_ADD_SEALS, F_SEAL_SHRINK) != 0 ||
        (remote->window = mmap(NULL, REMOTE_WINDOW_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                               window, 0)) == MAP_FAILED) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "no memory to pass tensors through: %s",
                   g_strerror(errno));
        return NULL;
    }
    if (!spawn(remote, platform_name, job, role, result))
        return NULL;
    g_autoptr(json_t) answer = ask(remote, json_pack("{ss}", "do", "open"), window, result);
    remote->is_simulated = json_get_bool(answer, "simulated");
    return answer ? g_steal_pointer(&remote) : NULL;
}
