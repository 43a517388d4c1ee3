/* A Job is the work that cordon sends to a runner. While the runner does it, it sends these
 * messages, which orchestrator/workers/runner.c follows:
 *
 *   {"open": true}       the device is open, and the runner waits for its job
 *   {"case": NAME}       it has begun this case
 *   {"case_end": RESULT} that case has passed or given a wrong answer, and the process goes on
 *   {"circumstance": TEXT} what it now tries beyond the plain case, as under --stress; or null
 *   {"baseline": BOOL}   whether it is now running the baseline's kernels
 *   {"under": PROGRAM}   its kernels have passed, and now run under this profiler
 *   {"gather": BASE64}   it waits for {"gathered": [BASE64...]}, which holds every rank's part
 *   {"vacate": true}     it waits for {"vacant": BOOL}, which says whether it has the device alone
 *   {"outcome": ...}     the job's Result. It has "unopened" if the device would not open, "stays"
 *                        if the runner now waits for another job, "repeated" if a wrong answer came
 *                        twice, and "wait_status" if a checker's device worker has died
 */
#pragma once

#include "runner/format/check_options.h"
#include "runner/format/golden_job.h"
#include "runner/format/image.h"
#include "runner/format/plan.h"

typedef enum {
    JOB_GOLDEN,     /* fill the tensor file */
    JOB_ATTEMPT,    /* run the plans and compare with the tensor file */
    JOB_REFERENCE,  /* run the plans and put what they give into the tensor file */
    JOB_PROBE,      /* the known-answer test */
    JOB_LONG_PROBE, /* the same at length, for a device that returns from quarantine */
    JOB_DRILL,      /* run in place of a command, to act out a drill on its device */
} JobKind;

/* A fault to act out on a simulated device. */
typedef enum {
    DRILL_NONE,
    DRILL_INIT,
    DRILL_ECC,
    DRILL_LOST,
    DRILL_HANG,
    DRILL_CORRUPT,
    DRILL_SILENT,
    DRILL_SLOW,
} Drill;

typedef struct {
    JobKind kind;
    Drill drill;
    uint64_t seed;
    int repeat; /* which one of --repeat this is, from 0; it chooses a simulator's schedule */
    int threads;
    int rank, ranks;     /* it runs every `ranks`-th plan from the `rank`-th; 0 ranks count as 1 */
    bool may_stay;       /* after a job that leaves it sound, it waits for another */
    bool has_more;       /* the task's next batch of cases follows, so it waits if it can */
    bool has_fences;     /* tensors get them where the platform can, except in timed runs */
    char *sanitizer;     /* the tool of compute-sanitizer that it runs under, or NULL */
    GPtrArray *plans;    /* Plan; NULL for a job with no tensor file */
    GPtrArray *images;   /* Image: one for each plan; NULL for a JOB_GOLDEN */
    char *wanted_cases;  /* '1' for each case to run and '0' for the others; NULL for a candidate */
    char *golden_source; /* for messages */
    Fd tensor_file;      /* the tensor files of the plans, one after another */
    char *dump;          /* the directory for the tensors of a mismatch, or NULL */
    CheckOptions checks;
    GPtrArray *baseline_plans, *baseline_images; /* as many as `plans`; else NULL or empty */
    GStrv profiler; /* the command that runs a candidate's process, or NULL */
    char *profile;  /* the directory that it must write to */
    /* A JOB_GOLDEN has the golden, and so has a JOB_ATTEMPT if that defines `check`. */
    GoldenJob golden;
    Image *golden_image; /* for GOLDEN_C alone */
    Fd peer;             /* for GOLDEN_PYTHON alone: a socket to its process */
} Job;

/* The suffix of a job's `dump` directory. */
#define JOB_DUMP_SUFFIX ".tensors"

/* The most distinct images that one job can have. */
enum { JOB_MAX_IMAGES = CHANNEL_MAX_FDS - 1 };

bool job_send(const Channel *channel, const Job *job);

/* Returns false if cordon has gone, or has dismissed this runner. */
bool job_receive(Channel *channel, Job *job);

/* Frees a job that came from job_receive. A job that is sent only borrows its members. */
void job_clear(Job *job);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

size_t job_tensor_file_bytes(const GPtrArray *plans, const CheckOptions *checks);

/* The offset in the tensor file of one plan's tensors, in one set of inputs. */
off_t job_tensor_file_offset(const Job *job, int set, guint plan);
