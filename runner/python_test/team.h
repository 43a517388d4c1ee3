/* A Team is the Python processes of one side, the reference's or the candidate's: a fork of the
 * fork server for each rank (python/cordon_eval.py). Nothing that a candidate's team says is
 * trusted, and whatever goes wrong in it after `start` counts against the candidate.
 *
 * A request is {"do": VERB, ...}, and may come with one file. Every rank answers it, or says
 * {"error": TEXT, "where", "detail", "is_fault"}, the last for a broken rule or a kernel's fault.
 *
 *   start              opens the device, and joins the other ranks
 *   import_reference   runs the file's top level, as `import_candidate` does
 *   make, fetch_made   the reference makes arguments, and writes them to a bundle
 *   build              constructs the model from a bundle of arguments
 *   load               puts a bundle of inputs on the device
 *   run, time          calls the model, and describes its outputs; `time` may bring late pieces
 *   run_precisely      likewise, but computes in f64
 *   fetch_outputs      writes those to a bundle
 *   judge              a GPU MODE problem's reference checks a bundle of outputs
 *   profile            calls the model, and writes a trace to the file
 *   time_nothing       shows what a timed request costs by itself
 *   check_host         the reference tries Triton and the tools for extensions
 */
#pragma once

#include "platforms/platform.h"
#include "runner/format/channel.h"
#include "runner/format/python_job.h"
#include "runner/python_test/bundle.h"

typedef struct {
    Channel channel;
    GPid pid; /* of the `cordon-runner fork` that stands in for it; 0 once that is reaped */
} Member;

/* Fill in the first group of fields and zero the rest. A function that fails sets `result`. */
typedef struct {
    const PythonJob *job;
    bool is_candidate;
    Result *result;

    Member *members;    /* NULL unless it is running */
    const char *verb;   /* interned; of the latest request */
    json_t *weights;    /* the first elements of each parameter, by its name; or NULL */
    json_t *pieces;     /* of the outputs of a timed run that has just ended, or NULL */
    json_t *late;       /* for each rank, the pieces of its inputs that it still lacks; or NULL */
    double overhead_us; /* of a timed request */
} Team;

/* Asks cordon for the forks, and starts them. The seed is for the weights and for dropout. */
bool team_start(Team *team, Channel *cordon, uint32_t seed);

/* Ends its processes, if it has any. It can be started again. */
void team_stop(Team *team);

/* Sends every rank the request, which this frees, and the file unless that is -1. Returns an array
 * of their answers, or NULL. */
json_t *team_ask(Team *team, json_t *request, Fd file);
bool team_order(Team *team, json_t *request, Fd file);

/* The same, with a file for each rank. */
json_t *team_ask_each(Team *team, const char *verb, const Fd *files);

/* Gives each rank its own bundle to read. */
bool team_give(Team *team, const char *verb, const GPtrArray *bundles);

/* Loads inputs of which some pieces are late (late_inputs.h). The next request must be team_time.
 */
bool team_load_partly(Team *team, const GPtrArray *inputs);

/* Has each rank fill a new bundle, laid out as its element of `described` says. */
GPtrArray *team_fetch(Team *team, const char *verb, const json_t *described);

/* Fetches outputs whose layout only the team itself has given. They must fit the job's room. */
GPtrArray *team_fetch_unknown(Team *team, const json_t *described);

/* Times one run, for which the slowest rank counts. Returns the descriptions of its outputs,
 * which should be laid out as the `wanted` bundles are. */
json_t *team_time(Team *team, const GPtrArray *wanted, TimingSample *sample);
