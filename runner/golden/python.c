/* A golden in Python. It runs in a process that python/cordon_server.py forks for this job, at the
 * other end of the job's `peer`; that file describes what they say to each other. */
#include "base/secrets.h"
#include "base/text.h"
#include "golden/convert.h"
#include "runner/golden/kind.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* An alignment that suits the offset of a mapping at every page size. */
enum { ALIGNMENT = 64 * 1024 };

/* How much is shown of a golden's error and of its traceback. */
enum { ERROR_BYTES = 300, TRACE_BYTES = 16384 };

/* A tensor travels in a file of its own if it is not in the tensor file, or as float32 if NumPy
 * lacks its dtype. */
typedef struct {
    Fd fd;
    char *data;
    size_t bytes;
} Exchange;

static void exchange_clear(Exchange *exchange)
{
    if (exchange->data && exchange->data != MAP_FAILED)
        munmap(exchange->data, exchange->bytes);
    files_close(&exchange->fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Exchange, exchange_clear)

/* The innermost line of the user's own in a traceback, or else the golden's name. */
static char *find_place(const Job *job, const char *trace, bool is_innermost_first)
{
    g_autoptr(GRegex) frame =
        g_regex_new("^ +File \"(/[^\"]+)\", line (\\d+)", G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    char *place = NULL;
    g_regex_match(frame, trace ? trace : "", 0, &match);
    for (; g_match_info_matches(match) && !(place && is_innermost_first);
         g_match_info_next(match, NULL)) {
        g_autofree char *path = g_match_info_fetch(match, 1), *line = g_match_info_fetch(match, 2);
        g_autofree char *plain = g_canonicalize_filename(path, NULL);
        const char *name = files_below(job->golden.root, plain);
        if (name ? !strstr(name, "/site-packages/") : g_str_equal(plain, job->golden_source)) {
            g_free(place);
            place = g_strconcat(name ? name : plain, ":", line, NULL);
        }
    }
    return place ? place : g_strdup(job->golden_source);
}

static bool explain_end(const Job *job, const json_t *end, Result *result)
{
    const char *trace = json_get_text(end, "trace");
    int status = (int)json_get_int(end, "status");
    g_autofree char *place = find_place(job, trace, true), *how = text_wait_status(status);
    g_autofree char *shown = secrets_head(trace ? trace : "", TRACE_BYTES);
    result_add_detail(result, "%s", shown);
    if (trace && g_str_has_prefix(trace, "Timeout"))
        return result_set(result, OUTCOME_TASK_ERROR, "%s: the golden failed: timed out after %g s",
                          place, (double)job->golden.timeout_ms / 1000);
    if (!end)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "%s: the Python that starts goldens has gone; check the runner's memory, "
                          "or name another in CORDON_PYTHON",
                          place);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "%s: Python was killed, most likely for lack of memory", place);
    return result_set(result, OUTCOME_TASK_ERROR, "%s: the golden failed: Python %s", place, how);
}

static bool explain_error(const Job *job, const json_t *answer, Result *result)
{
    const char *trace = json_get_text(answer, "trace");
    int64_t line = json_get_int(answer, "line");
    g_autofree char *place = line
                                 ? g_strdup_printf("%s:%" G_GINT64_FORMAT, job->golden_source, line)
                                 : find_place(job, trace, false);
    g_autofree char *shown = secrets_tail(trace ? trace : "", TRACE_BYTES);
    g_autofree char *error = secrets_head(json_get_text(answer, "error"), ERROR_BYTES);
    result_add_detail(result, "%s", shown);
    return result_set(result,
                      json_get_bool(answer, "environment") ? OUTCOME_ENVIRONMENT_ERROR
                      : json_get_bool(answer, "rejects")   ? OUTCOME_MISMATCH
                                                           : OUTCOME_TASK_ERROR,
                      "%s: %s", place, error);
}

/* Sends the request, which it frees, and returns the answer. Returns NULL, with the result set, if
 * the golden failed. */
static json_t *ask(Golden *golden, json_t *request, const Fd *fds, size_t count, Result *result)
{
    channel_send(golden->state, request, fds, count);
    g_autoptr(json_t) answer = channel_receive(golden->state);
    if (!answer || json_object_get(answer, "status")) {
        explain_end(golden->job, answer, result);
        channel_clear(golden->state);
        golden->has_ended = true;
        return NULL;
    }
    bool ok = !json_get_text(answer, "error") || explain_error(golden->job, answer, result);
    return ok ? g_steal_pointer(&answer) : NULL;
}

/* Nothing needs adding: the golden's file is among its Reads, and the key already covers the
 * interpreter. */
static bool identify(const Job *job, GChecksum *key)
{
    return true;
}

static bool open_golden(Golden *golden, Result *result)
{
    const Job *job = golden->job;
    golden->state = g_new(Channel, 1);
    channel_init(golden->state, dup(job->peer));
    g_autofree char *path = g_canonicalize_filename(job->golden_source, job->golden.root);
    g_autoptr(json_t) answer =
        ask(golden,
            json_pack("{ss ss sI sI}", "path", path, "directory", job->golden.directory, "seed",
                      (json_int_t)job->seed, "timeout_ms", (json_int_t)job->golden.timeout_ms),
            (Fd[]){STDOUT_FILENO, job->tensor_file}, 2, result);
    golden->has_inputs = json_get_bool(answer, "has_inputs");
    golden->has_check = json_get_bool(answer, "has_check");
    return answer;
}

static const Tensor *tensor_at(const GoldenCall *call, guint slot)
{
    g_assert(call->c->tensors->len);
    return case_tensor(call->c, slot % call->c->tensors->len);
}

/* Gives each of the call's tensors its offset in the exchange, or -1 if it stays where it is. */
static bool open_exchange(const GoldenCall *call, guint slots, Exchange *exchange, int64_t *offsets,
                          Result *result)
{
    for (guint i = 0; i < slots; i++) {
        const Tensor *tensor = tensor_at(call, i);
        DType dtype = convert_numpy_dtype(tensor->dtype);
        /* Python's `got` and `want` have only the outputs. */
        bool is_shown = tensor_is_compared(tensor) || i >= slots - call->c->tensors->len;
        bool moves = is_shown && (call->tensors[i].is_filled ||
                                  (call->tensors[i].offset >= 0 && dtype != tensor->dtype));
        offsets[i] = moves ? (int64_t)exchange->bytes : -1;
        if (moves)
            exchange->bytes +=
                (tensor_count(tensor) * dtype_info(dtype)->size / ALIGNMENT + 1) * ALIGNMENT;
    }
    if (!exchange->bytes)
        return true;
    exchange->fd = memfd_create("exchange", MFD_CLOEXEC);
    return (ftruncate(exchange->fd, (off_t)exchange->bytes) == 0 &&
            (exchange->data = mmap(NULL, exchange->bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                                   exchange->fd, 0)) != MAP_FAILED) ||
           result_set(result, OUTCOME_ENVIRONMENT_ERROR, "no memory for Python's tensors: %s",
                      g_strerror(errno));
}

static json_t *describe_row(const GoldenCall *call, const int64_t *offsets, guint row,
                            bool only_outputs)
{
    json_t *tensors = json_object();
    for (guint i = row * call->c->tensors->len; i < (row + 1) * call->c->tensors->len; i++) {
        const Tensor *tensor = tensor_at(call, i);
        const GoldenTensor *view = &call->tensors[i];
        if (only_outputs && !tensor_is_compared(tensor))
            continue;
        json_object_set_new(tensors, tensor->name,
                            json_pack("{ss so sb sI sb}", "dtype",
                                      dtype_info(convert_numpy_dtype(tensor->dtype))->long_name,
                                      "shape", plan_shape_to_json(tensor), "exchanged",
                                      offsets[i] >= 0, "offset",
                                      (json_int_t)(offsets[i] >= 0 ? offsets[i] : view->offset),
                                      "kept", view->kept));
    }
    return tensors;
}

static bool call_function(Golden *golden, const char *name, guint rows, const GoldenCall *call,
                          Result *result)
{
    const Case *c = call->c;
    g_auto(Exchange) exchange = {.fd = -1};
    g_autofree int64_t *offsets = g_new0(int64_t, rows * c->tensors->len);
    if (!open_exchange(call, rows * c->tensors->len, &exchange, offsets, result))
        return false;
    for (guint i = 0; i < rows * c->tensors->len; i++) {
        const Tensor *tensor = tensor_at(call, i);
        if (offsets[i] >= 0 && (tensor->init.kind != INIT_POISON || rows > 1))
            convert_elements(tensor->dtype, call->tensors[i].data,
                             convert_numpy_dtype(tensor->dtype), exchange.data + offsets[i],
                             tensor_count(tensor), call->threads);
    }
    json_t *request = json_pack("{ss sI so so}", "function", name, "seed", (json_int_t)call->seed,
                                "params", plan_parameters_to_json(c), "tensors",
                                describe_row(call, offsets, rows - 1, false));
    if (rows == CALL_CHECK_ROWS) {
        json_object_set_new(request, "got", describe_row(call, offsets, CALL_GOT, true));
        json_object_set_new(request, "want", describe_row(call, offsets, CALL_WANT, true));
    }
    g_autoptr(json_t) answer = ask(golden, request, &exchange.fd, exchange.fd >= 0, result);
    g_auto(GStrv) written = json_dup_strv(answer, "written");
    for (guint i = 0; i < c->tensors->len; i++) {
        const Tensor *tensor = case_tensor(c, i);
        if (offsets[i] >= 0 && g_strv_contains((const char *const *)written, tensor->name))
            convert_elements(DTYPE_F32, exchange.data + offsets[i], tensor->dtype,
                             call->tensors[i].data, tensor_count(tensor), call->threads);
    }
    return answer;
}

static bool generate_inputs(Golden *golden, const GoldenCall *call, Result *result)
{
    return call_function(golden, "generate_inputs", 1, call, result);
}

static bool compute_golden(Golden *golden, const GoldenCall *call, Result *result)
{
    return call_function(golden, "compute_golden", 1, call, result);
}

/* A kernel test loads the golden when it first needs it. */
static bool check(Golden *golden, const GoldenCall *call, Result *result)
{
    return (golden->state || open_golden(golden, result)) &&
           call_function(golden, "check", CALL_CHECK_ROWS, call, result);
}

static void take_reads(Reads *reads, const json_t *answer)
{
    if (!json_get_bool(answer, "complete"))
        reads_add_unknown(reads);
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(answer, "files"), name, value)
        reads_add_seen_file(reads, name, json_is_true(value));
    json_object_foreach (json_object_get(answer, "listings"), name, value)
        reads_add_listing(reads, name);
    json_object_foreach (json_object_get(answer, "variables"), name, value)
        reads_add_variable(reads, name);
}

static void close_golden(Golden *golden, bool needs_reads)
{
    g_autofree Channel *channel = golden->state;
    g_autoptr(json_t) answer = NULL;
    if (needs_reads && channel_send(channel, json_object(), NULL, 0))
        answer = channel_receive(channel);
    if (needs_reads)
        take_reads(golden->reads, answer);
    channel_clear(channel);
}

const GoldenOps golden_python = {identify,       open_golden,  generate_inputs,
                                 compute_golden, close_golden, check};
