/* Runs a golden that is written in C. It is a shared object, which the golden job loads. */
#include "base/secrets.h"
#include "base/text.h"
#include "golden/c_golden.h"
#include "runner/golden/kind.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* The functions that a golden may import and still be cached. None of them can read a file, a
 * variable or another process without cordon seeing it. The functions of libm are recognised
 * separately. */
static const char SELF_CONTAINED[] =
    "^(__(isoc\\d+_)?)?(cordon_\\w+|mem(cpy|move|set|cmp|chr)|str[a-z_]+|ato[fil]|[mc]alloc|"
    "realloc|aligned_alloc|posix_memalign|free|qsort|bsearch|l*(abs|div)|s?rand(om|_r)?|"
    "[dlmse]rand48|ldexpf?|frexpf?|modff?|scalbnf?|copysignf?|v?(f|s|sn)?printf|[fs]scanf|f?puts|"
    "f?putc(har)?|f?getc|ungetc|fgets|getline|getdelim|fread|fwrite|fseek|ftell|rewind|feof|ferror|"
    "fflush|fclose|perror|stdout|stderr|abort|exit|assert_fail|errno_location|ctype_\\w+|"
    "stack_chk_(fail|guard)|tls_get_addr|pthread_\\w+|sysconf|(u|nano)?sleep|clock|clock_gettime"
    ")(_chk)?$";

typedef void (*Function)(cordon_case *);

/* <cordon/golden.h> redirects a golden's fopen and getenv to the functions below. Those have no
 * parameter for a context, so they find the golden's Reads here. */
static Reads *watched;

#pragma GCC visibility push(default)
FILE *cordon_fopen(const char *path, const char *mode);
char *cordon_getenv(const char *name);
#pragma GCC visibility pop

FILE *cordon_fopen(const char *path, const char *mode)
{
    if (watched && (mode[0] == 'r' || g_str_has_prefix(mode, "a+")))
        reads_add_file(watched, path);
    return fopen64(path, mode);
}

char *cordon_getenv(const char *name)
{
    if (watched)
        reads_add_variable(watched, name);
    return (char *)g_getenv(name);
}

static bool imports_are_self_contained(const char *image, const Elf64_Shdr *symbols,
                                       const Elf64_Shdr *names)
{
    g_autoptr(GRegex) known = g_regex_new(SELF_CONTAINED, G_REGEX_RAW, 0, NULL);
    const Elf64_Sym *symbol = (const void *)(image + symbols->sh_offset);
    for (size_t left = symbols->sh_size / sizeof *symbol; left--; symbol++) {
        const char *name = image + names->sh_offset + symbol->st_name;
        Dl_info origin;
        if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL &&
            !g_regex_match(known, name, 0, NULL) &&
            !(dladdr(dlsym(RTLD_DEFAULT, name), &origin) && strstr(origin.dli_fname, "/libm.so")))
            return false;
    }
    return true;
}

static bool identify(const Job *job, GChecksum *key)
{
    const Image *compiled = job->golden_image;
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(compiled->fd, FALSE, NULL);
    if (!file || g_mapped_file_get_length(file) < sizeof(Elf64_Ehdr))
        return false;
    const char *image = g_mapped_file_get_contents(file);
    const Elf64_Ehdr *header = (const void *)image;
    if (memcmp(image, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);
    bool is_self_contained = false;
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++)
        if (section->sh_type == SHT_DYNSYM)
            is_self_contained =
                imports_are_self_contained(image, section, &sections[section->sh_link]);
    g_checksum_update(key, (const guchar *)image, (gssize)compiled->bytes);
    g_checksum_update(key, (const guchar *)gnu_get_libc_version(), -1);
    return is_self_contained;
}

static Function find(const Golden *golden, const char *name)
{
    return (Function)dlsym(golden->state, name);
}

static bool open_golden(Golden *golden, Result *result)
{
    const Job *job = golden->job;
    g_autofree char *path = files_descriptor_path(job->golden_image->fd);
    watched = golden->reads;
    golden->state = dlopen(path, RTLD_NOW);
    if (!golden->state)
        return result_set(result, OUTCOME_TASK_ERROR, "%s does not link: %s", job->golden_source,
                          dlerror());
    golden->has_inputs = find(golden, "generate_inputs");
    golden->has_check = find(golden, "check");
    return find(golden, "compute_golden") ||
           result_set(result, OUTCOME_TASK_ERROR,
                      "%s: define `void compute_golden(cordon_case *c)`", job->golden_source);
}

static bool call_generate_inputs(Golden *golden, const GoldenCall *call, Result *result)
{
    return c_golden_call(find(golden, "generate_inputs"), call, result);
}

static bool call_compute_golden(Golden *golden, const GoldenCall *call, Result *result)
{
    return c_golden_call(find(golden, "compute_golden"), call, result);
}

/* What the process that runs `check` leaves for its parent. */
typedef struct {
    Outcome outcome;
    char message[1024];
} CheckAnswer;

static void run_check(const Job *job, const GoldenCall *call, CheckAnswer *answer)
{
    g_auto(Result) result = {OUTCOME_PASS};
    Golden own = {job};
    if (chdir(job->golden.directory) != 0)
        result_set(&result, OUTCOME_ENVIRONMENT_ERROR, "cannot enter %s: %s", job->golden.directory,
                   g_strerror(errno));
    else if (open_golden(&own, &result))
        c_golden_check((CGoldenCheck)dlsym(own.state, "check"), call, &result);
    (void)fflush(stdout);
    g_autofree char *shown =
        secrets_head(result.message ? result.message : "", sizeof answer->message / 2);
    g_strlcpy(answer->message, shown, sizeof answer->message);
    answer->outcome = result.outcome;
}

/* A wrong output can crash a check, as when it holds indices, so each call has a process of its
 * own. A crash counts as a rejection, since the check has returned for the golden's own outputs. */
static bool call_check(Golden *golden, const GoldenCall *call, Result *result)
{
    CheckAnswer *answer =
        mmap(NULL, sizeof *answer, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    (void)fflush(stdout);
    pid_t child = answer == MAP_FAILED ? -1 : fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        run_check(golden->job, call, answer);
        _exit(0);
    }
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s: cannot start a process for check: %s",
                   call->source, g_strerror(errno));
    bool ok = child > 0 && answer->outcome == OUTCOME_PASS;
    g_autofree char *how = text_wait_status(status);
    if (child > 0 && answer->outcome == OUTCOME_NONE)
        result_set(result, status == SIGKILL ? OUTCOME_ENVIRONMENT_ERROR : OUTCOME_MISMATCH,
                   "%s: check %s", call->source, how);
    else if (child > 0 && !ok)
        result_set(result, answer->outcome, "%s", answer->message);
    if (answer != MAP_FAILED)
        munmap(answer, sizeof *answer);
    return ok;
}

static void close_golden(Golden *golden, bool needs_reads)
{
    watched = NULL;
}

const GoldenOps golden_c = {identify,     open_golden, call_generate_inputs, call_compute_golden,
                            close_golden, call_check};
