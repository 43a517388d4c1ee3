#include "runner/python_test/team.h"

#include "base/secrets.h"
#include "base/statistics.h"
#include "base/text.h"
#include "runner/benchmark.h"
#include "runner/format/sandbox.h"
#include "runner/python_test/late_inputs.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>

enum { EMPTY_SAMPLES = 20, PIECE_BYTES = 64, MOST_MESSAGE_BYTES = 2000, MOST_DETAIL_BYTES = 8000 };

/* The time allowed for putting late pieces in place. It is several times the usual cost, because
 * that code is cold when it runs, and an honest candidate must never be charged for it. */
static const double LATE_PIECES_US = 1000;

/* What PyTorch says of a device that another process holds, and of a host that lacks something. */
static const char BUSY[] = "busy or unavailable|out of memory";
static const char HOST[] = "^ModuleNotFoundError|^MemoryError|out of memory|can't allocate memory|"
                           "no kernel image";
static const char NEEDS_GPU[] = "(?i)cuda|nvidia|\\bgpu|\\bhip\\b";

static bool mentions(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static const char *name_of(const Team *team)
{
    return team->is_candidate ? team->job->candidate_name : team->job->reference_name;
}

/* The outcome depends on what was asked. The text can only choose among those that blame the same
 * party, unless it is the reference's or no code of the user's has run yet. */
static Outcome classify(const Team *team, const char *text, bool is_fault)
{
    if (g_str_equal(team->verb, "start") || g_str_equal(team->verb, "time_nothing"))
        return mentions(BUSY, text) ? OUTCOME_BUSY : OUTCOME_ENVIRONMENT_ERROR;
    if (g_str_equal(team->verb, "judge"))
        return OUTCOME_MISMATCH;
    if (!team->is_candidate)
        return g_str_equal(team->verb, "check_host") || mentions(HOST, text)
                   ? OUTCOME_ENVIRONMENT_ERROR
                   : OUTCOME_TASK_ERROR;
    if (g_str_equal(team->verb, "import_candidate"))
        return OUTCOME_BUILD_ERROR;
    return is_fault ? OUTCOME_FAULT : OUTCOME_CRASH;
}

static void fail(const Team *team, int rank, const json_t *answer)
{
    const char *said = json_get_text(answer, "error"), *where = json_get_text(answer, "where");
    g_autofree char *text = secrets_head(said ? said : "", MOST_MESSAGE_BYTES);
    g_autofree char *place = secrets_head(where ? where : name_of(team), MOST_MESSAGE_BYTES);
    Result *result = team->result;
    Outcome outcome = classify(team, text, json_get_bool(answer, "is_fault"));
    if (g_str_equal(team->verb, "start"))
        result_set(result, outcome, "PyTorch cannot start on the device: %s", text);
    else if (g_str_equal(team->verb, "check_host"))
        result_set(result, outcome, "the candidate needs what this host lacks: %s", text);
    else
        result_set(result, outcome, "%s: %s", place, text);
    if (team->job->ranks > 1)
        result_set(result, outcome, "%s (rank %d)", result->message, rank);
    if (outcome == OUTCOME_ENVIRONMENT_ERROR && !mentions("memory", text))
        result_set(result, outcome, "%s; install it, or name another Python in CORDON_PYTHON",
                   result->message);
    else if (!team->job->on_gpu && mentions(NEEDS_GPU, text))
        result_set(result, outcome, "%s; PyTorch uses the CPU here, so add -p cuda or -p hip",
                   result->message);
    if (json_get_text(answer, "detail")) {
        g_autofree char *detail = secrets_tail(json_get_text(answer, "detail"), MOST_DETAIL_BYTES);
        result_add_detail(result, "%s", detail);
    }
}

/* At SIGTERM the stand-in has its fork ended, and then ends in the way that the fork did. */
static int reap(Member *member)
{
    int status = 0;
    if (member->pid)
        kill(member->pid, SIGTERM);
    while (member->pid && waitpid(member->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    member->pid = 0;
    return status;
}

void team_stop(Team *team)
{
    for (int rank = 0; team->members && rank < team->job->ranks; rank++) {
        reap(&team->members[rank]);
        channel_clear(&team->members[rank].channel);
    }
    g_clear_pointer(&team->members, g_free);
    g_clear_pointer(&team->weights, json_decref);
    g_clear_pointer(&team->late, json_decref);
    g_clear_pointer(&team->pieces, json_decref);
}

/* Returns the rank's answer if that has come whole. A death reads as an error. */
static json_t *take_answer(Member *member)
{
    Channel *channel = &member->channel;
    bool is_closed = !channel->pending->len && channel_fill(channel) == CHANNEL_CLOSED;
    g_array_set_size(channel->fds, 0);
    json_t *answer = channel_take(channel);
    if (!is_closed && !json_object_get(answer, "trace"))
        return answer;
    json_decref(answer);
    g_autofree char *how = text_wait_status(reap(member));
    return json_pack("{ss+}", "error", "Python ", how);
}

/* The first failure ends the wait, because the other ranks may wait for that one for ever. */
static json_t *await_answers(Team *team)
{
    int ranks = team->job->ranks;
    g_autoptr(json_t) answers = json_array();
    g_autofree struct pollfd *waiting = g_new(struct pollfd, ranks);
    for (int rank = 0; rank < ranks; rank++) {
        waiting[rank] = (struct pollfd){team->members[rank].channel.fd, POLLIN};
        json_array_append_new(answers, json_null());
    }
    for (int left = ranks;; poll(waiting, (nfds_t)ranks, -1)) {
        for (int rank = 0; rank < ranks; rank++) {
            json_t *answer = waiting[rank].fd < 0 ? NULL : take_answer(&team->members[rank]);
            if (!answer)
                continue;
            json_array_set_new(answers, (size_t)rank, answer);
            if (json_object_get(answer, "error")) {
                fail(team, rank, answer);
                return NULL;
            }
            waiting[rank].fd = -1;
            left--;
        }
        if (!left)
            return g_steal_pointer(&answers);
    }
}

/* If the rank has died, the wait for its answer shows that. */
static void send_request(Team *team, int rank, json_t *request, Fd file)
{
    g_clear_pointer(&team->pieces, json_decref);
    team->verb = g_intern_string(json_get_text(request, "do"));
    channel_send(&team->members[rank].channel, request, &file, file >= 0);
}

json_t *team_ask_each(Team *team, const char *verb, const Fd *files)
{
    for (int rank = 0; rank < team->job->ranks; rank++)
        send_request(team, rank, json_pack("{ss}", "do", verb), files[rank]);
    return await_answers(team);
}

json_t *team_ask(Team *team, json_t *request, Fd file)
{
    for (int rank = 0; rank < team->job->ranks; rank++)
        send_request(team, rank, json_incref(request), file);
    json_decref(request);
    return await_answers(team);
}

bool team_order(Team *team, json_t *request, Fd file)
{
    g_autoptr(json_t) answers = team_ask(team, request, file);
    return answers;
}

static json_t *ask_with_bundles(Team *team, const char *verb, const GPtrArray *bundles)
{
    for (int rank = 0; rank < team->job->ranks; rank++) {
        const Bundle *bundle = bundles->pdata[rank];
        json_t *request = bundle_describe_places(bundle);
        json_object_set_new(request, "do", json_string(verb));
        send_request(team, rank, request, bundle->file);
    }
    return await_answers(team);
}

bool team_give(Team *team, const char *verb, const GPtrArray *bundles)
{
    g_autoptr(json_t) answers = ask_with_bundles(team, verb, bundles);
    if (!team->weights)
        team->weights = json_incref(json_object_get(json_array_get(answers, 0), "weights"));
    return answers;
}

bool team_load_partly(Team *team, const GPtrArray *inputs)
{
    g_autoptr(GPtrArray) copies = bundles_new();
    json_decref(team->late);
    team->late = json_array();
    for (guint rank = 0; rank < inputs->len; rank++) {
        json_t *pieces = json_array();
        json_array_append_new(team->late, pieces);
        Bundle *copy =
            late_inputs_withhold(inputs->pdata[rank], team->job->threads, pieces, team->result);
        if (!copy)
            return false;
        g_ptr_array_add(copies, copy);
    }
    return team_give(team, "load", copies);
}

static bool has_piece(const Bundle *bundle, const json_t *piece)
{
    size_t size = (size_t)json_get_int(piece, "bytes");
    if (!size)
        return true;
    guint index = (guint)json_get_int(piece, "index");
    /* The piece was chosen from an earlier output, and a GPU MODE problem's may vary in size. */
    if (index >= bundle->c.tensors->len ||
        (size_t)json_get_int(piece, "offset") + size > tensor_bytes(case_tensor(&bundle->c, index)))
        return true;
    const char *elements = bundle_elements(bundle, index);
    g_autofree char *content =
        g_base64_encode((const guchar *)elements + json_get_int(piece, "offset"), size);
    return g_strcmp0(content, json_get_text(piece, "content")) == 0;
}

GPtrArray *team_fetch(Team *team, const char *verb, const json_t *described)
{
    g_autoptr(json_t) pieces = g_steal_pointer(&team->pieces);
    g_autoptr(GPtrArray) bundles = bundles_new();
    for (size_t rank = 0; rank < json_array_size(described); rank++) {
        Bundle *bundle = bundle_new(json_array_get(described, rank), -1, team->result);
        if (!bundle)
            return NULL;
        bundle_reserve(bundle, team->job->threads);
        g_ptr_array_add(bundles, bundle);
    }
    g_autoptr(json_t) answers = ask_with_bundles(team, verb, bundles);
    for (guint rank = 0; answers && rank < bundles->len; rank++) {
        Bundle *bundle = bundles->pdata[rank];
        json_object_del(bundle->facts, "changed");
        json_object_set(bundle->facts, "changed",
                        json_object_get(json_array_get(answers, rank), "changed"));
        if (!bundle_seal(bundle)) {
            result_set(team->result, team->is_candidate ? OUTCOME_FAULT : OUTCOME_ENVIRONMENT_ERROR,
                       "%s: the file of its tensors cannot be sealed: %s", name_of(team),
                       g_strerror(errno));
            return NULL;
        }
        if (team->is_candidate && !has_piece(bundle, json_array_get(pieces, rank))) {
            result_set(team->result, OUTCOME_FAULT,
                       "%s: its outputs changed after the clock had stopped; finish the work "
                       "before returning",
                       name_of(team));
            return NULL;
        }
    }
    return answers ? g_steal_pointer(&bundles) : NULL;
}

GPtrArray *team_fetch_unknown(Team *team, const json_t *described)
{
    int64_t room_bytes = team->job->room_bytes;
    if (bundles_would_fit(described, room_bytes))
        return team_fetch(team, "fetch_outputs", described);
    result_set(team->result, OUTCOME_FAULT,
               "%s: cordon takes up to %d outputs of %" G_GINT64_FORMAT " MiB in all; return less",
               name_of(team), BUNDLE_MOST_TENSORS, room_bytes >> 20);
    return NULL;
}

/* A piece of one output, at a place that the rank cannot foresee. `wanted` may be NULL. */
static json_t *choose_piece(const Bundle *wanted)
{
    guint count = wanted ? wanted->c.tensors->len : 0;
    int index = count ? g_random_int_range(0, (gint32)count) : 0;
    const Tensor *tensor = count ? case_tensor(&wanted->c, (guint)index) : NULL;
    size_t size = tensor ? tensor_bytes(tensor) : 0;
    size_t offset = (size_t)(g_random_double() * (double)size) / PIECE_BYTES * PIECE_BYTES;
    return json_pack("{ss si sI sI}", "name", tensor ? tensor->name : "output", "index", index,
                     "offset", (json_int_t)offset, "bytes",
                     (json_int_t)(wanted ? MIN(PIECE_BYTES, size - offset) : PIECE_BYTES));
}

/* A candidate can patch its process to answer at once, and do the work afterwards. So on a
 * leaderboard a piece of the outputs is fetched while the checker's clock still runs. */
static bool fetch_pieces(Team *team, const GPtrArray *wanted)
{
    g_autoptr(json_t) pieces = json_array();
    for (int rank = 0; rank < team->job->ranks; rank++) {
        json_t *piece = choose_piece(wanted ? wanted->pdata[rank] : NULL);
        json_array_append(pieces, piece);
        channel_send(&team->members[rank].channel, piece, NULL, 0);
    }
    g_autoptr(json_t) answers = await_answers(team);
    for (size_t rank = 0; rank < json_array_size(answers); rank++)
        json_object_set(json_array_get(pieces, rank), "content",
                        json_object_get(json_array_get(answers, rank), "content"));
    team->pieces = g_steal_pointer(&pieces);
    return answers;
}

/* `outside_us` is how long the request took by the checker's clock. */
static json_t *ask_to_time(Team *team, const char *verb, const GPtrArray *wanted,
                           double *outside_us)
{
    bool is_end_to_end = team->job->checks.unseen;
    g_autoptr(json_t) late = g_steal_pointer(&team->late);
    int64_t started_us = g_get_monotonic_time();
    for (int rank = 0; rank < team->job->ranks; rank++)
        send_request(team, rank,
                     json_pack("{ss sb sO*}", "do", verb, "is_end_to_end", is_end_to_end, "late",
                               json_array_get(late, (size_t)rank)),
                     -1);
    g_autoptr(json_t) answers = await_answers(team);
    bool ok = answers && (!is_end_to_end || fetch_pieces(team, wanted));
    *outside_us = (double)(g_get_monotonic_time() - started_us);
    return ok ? g_steal_pointer(&answers) : NULL;
}

json_t *team_time(Team *team, const GPtrArray *wanted, TimingSample *sample)
{
    bool has_new_inputs = team->late;
    double outside_us = 0, overhead_us = team->overhead_us + (has_new_inputs ? LATE_PIECES_US : 0);
    g_autoptr(json_t) answers = ask_to_time(team, "time", wanted, &outside_us);
    for (size_t rank = 0; rank < json_array_size(answers); rank++) {
        const json_t *times = json_array_get(answers, rank);
        sample->us = MAX(sample->us, json_get_real(times, "us"));
        /* On the CPU, new inputs push a run's outputs into new pages. In a virtual machine those
         * can take ten times as long, which is no sign that a candidate caches its outputs. */
        double paging_us = has_new_inputs ? json_get_real(times, "system_us") : 0;
        sample->waited_us = MAX(sample->waited_us, json_get_real(times, "waited_us") + paging_us);
        sample->unjoined_us = MAX(sample->unjoined_us, json_get_real(times, "unjoined_us"));
    }
    double claimed_us = sample->us;
    sample->us = benchmark_limit_claim(claimed_us, outside_us, overhead_us);
    /* Without a GPU, a late answer mostly means that some process had to wait for a CPU. */
    sample->waited_us += team->job->on_gpu ? 0 : MAX(sample->us - claimed_us, 0);
    return answers ? await_answers(team) : NULL;
}

/* This is done before the candidate is imported, so that it cannot make the cost look greater. */
static bool measure_overhead(Team *team)
{
    double outside_us[EMPTY_SAMPLES];
    for (int i = 0; i < EMPTY_SAMPLES; i++) {
        g_autoptr(json_t) answers = ask_to_time(team, "time_nothing", NULL, &outside_us[i]);
        if (!answers)
            return false;
    }
    team->overhead_us = statistics_summarise(outside_us, EMPTY_SAMPLES).median;
    return true;
}

/* A fork takes its stand-in's environment, and confines itself if that holds a sandbox. */
static bool start_member(const Team *team, Member *member, Channel *cordon)
{
    channel_send(cordon, json_pack("{sb}", "fork", true), NULL, 0);
    json_decref(channel_receive(cordon));
    g_auto(Fd) fork = channel_take_fd(cordon);
    if (fork < 0)
        return result_set(team->result, OUTCOME_BUSY, "Python's fork server has ended");
    g_auto(GStrv) environment = g_get_environ();
    /* The reference must not load what the candidate has left in its caches. */
    static const char *const CANDIDATES_OWN[] = {SANDBOX_VARIABLE, "TORCH_EXTENSIONS_DIR",
                                                 "TRITON_CACHE_DIR"};
    for (size_t i = 0; !team->is_candidate && i < G_N_ELEMENTS(CANDIDATES_OWN); i++)
        environment = g_environ_unsetenv(environment, CANDIDATES_OWN[i]);
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autoptr(GError) error = NULL;
    if (!channel_spawn(&member->channel, (char *[]){program, "fork", NULL}, environment, NULL,
                       G_SPAWN_DO_NOT_REAP_CHILD, &member->pid, &error))
        return result_set(team->result, OUTCOME_ENVIRONMENT_ERROR, "%s", error->message);
    channel_send(&member->channel, json_object(), &fork, 1);
    return true;
}

/* The file through which the ranks find each other. Confined ranks share only their /dev/shm. */
static char *name_store(const Team *team)
{
    bool is_confined = team->is_candidate && g_getenv(SANDBOX_VARIABLE);
    g_autofree char *name = g_uuid_string_random();
    return g_build_filename(is_confined ? "/dev/shm" : g_get_tmp_dir(), name, NULL);
}

bool team_start(Team *team, Channel *cordon, uint32_t seed)
{
    const PythonJob *job = team->job;
    team->members = g_new0(Member, job->ranks);
    g_autofree char *store = job->is_distributed && !job->only_imports ? name_store(team) : NULL;
    for (int rank = 0; rank < job->ranks; rank++) {
        if (!start_member(team, &team->members[rank], cordon))
            return false;
        /* The default tolerances are for true f32, but cuDNN's default is TF32. */
        json_t *request = json_pack(
            "{ss sb sb sb sb si si sI so}", "do", "start", "is_candidate", team->is_candidate,
            "on_gpu", job->on_gpu, "is_timed", job->checks.is_timed, "allows_tf32", job->atol >= 0,
            "rank", rank, "ranks", job->ranks, "seed", (json_int_t)seed, "store", json_text(store));
        send_request(team, rank, request, -1);
    }
    g_autoptr(json_t) answers = await_answers(team);
    return answers && (!job->checks.is_timed || measure_overhead(team));
}
