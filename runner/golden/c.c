/* Runs a golden that is written in C. It is a shared object, which the golden job loads. */
#include "golden/c_golden.h"
#include "runner/golden/kind.h"

#include <dlfcn.h>
#include <elf.h>
#include <gnu/libc-version.h>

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
    const Image *compiled = job->images->pdata[0];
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
    g_autofree char *path = files_descriptor_path(((const Image *)job->images->pdata[0])->fd);
    watched = golden->reads;
    golden->state = dlopen(path, RTLD_NOW);
    if (!golden->state)
        return result_set(result, OUTCOME_TASK_ERROR, "%s does not link: %s", job->golden_source,
                          dlerror());
    golden->has_inputs = find(golden, "generate_inputs");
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

static void close_golden(Golden *golden, bool needs_reads)
{
    watched = NULL;
}

const GoldenOps golden_c = {identify, open_golden, call_generate_inputs, call_compute_golden,
                            close_golden};
