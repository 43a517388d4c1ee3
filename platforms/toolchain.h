/* The interface between a compile worker and a compiler, and helpers for the toolchains that
 * implement it. Workers run in the project root, and paths below it are relative to it. */
#pragma once

#include "base/json.h"

/* What to compile, as cordon sends it to a compile worker. */
typedef struct {
    char *toolchain; /* a platform's name, or "c" for a golden */
    char *root;
    char *compiler; /* the manifest's choice */
    char *arch;
    GStrv sources, includes, defines, flags;
    GStrv kernels;       /* C++ names */
    GStrv kernel_places; /* file:line of each, for the compiler's errors */
    /* For each kernel, what its arguments need from the compiler, as a JSON object: the least
     * "count" of them, "has_lists", and as the keys of objects, the "constants" that they name,
     * each of their "structs" as the names of its fields, and for a call the paths of their
     * "numbers". See build/prologue.h. */
    GStrv kernel_uses;
    GStrv refused_constants; /* set by the worker, with prologue_drop_refused */
    bool is_call;        /* the one "kernel" is a host function, and the image a shared object */
    GStrv c_sources;     /* to compile as C and link with it */
    GStrv libraries;     /* to link with it, as for -l */
    GStrv library_files; /* the same, by path */
    bool is_relocatable; /* device code is compiled separately, and then linked */
    /* The project's own options for each source, by its path; or NULL. Each is an object that may
     * have the lists "macros", "includes", "system_includes", "headers", "host", "cuda" and "hip",
     * and the text "standard". See build/options.h. */
    json_t *source_options;
    char *torch_python;    /* the interpreter whose PyTorch to build against, or NULL */
    GStrv torch_libraries; /* the worker finds these; NULL without PyTorch */
    /* For a candidate: the Sandbox to compile in, which is NULL with --trusted, and the task's own
     * `libraries`. */
    bool is_candidate;
    json_t *sandbox;
    GStrv task_libraries;
    bool has_checks; /* build with a simulator's checks for bugs */
} CompileRequest;

/* One compile in progress. The worker sets the first two fields, and the toolchain sets the rest.
 */
typedef struct {
    const char *scratch; /* an empty directory, removed afterwards */
    /* Following #include lines finds every file that the sources use, because no macro or flag
     * names one. */
    bool includes_are_plain;

    Result result;
    bool killed;        /* the compiler died of a signal, most likely for lack of memory */
    bool is_disputable; /* a simulator's build error, which may be about valid code */
    bool lacks_symbols; /* the build error is about undefined symbols */
    GBytes *image;
    GPtrArray *symbols; /* one for each kernel */
    GPtrArray *inputs;  /* every file that the compiler read */
    /* For a compiler that does not list what it read: the other directories in which it looked for
     * headers. */
    GPtrArray *unlisted_includes;
} Compilation;

typedef struct {
    /* Returns text that changes when the compiler does, for the cache's key. If there is no
     * compiler, it sets the result and returns NULL. */
    char *(*identify)(const CompileRequest *request, Result *result);
    bool (*compile)(const CompileRequest *request, Compilation *compilation);
    /* Loads now what `compile` would load at its first call, for a worker that compiles in forks.
     * May be NULL. */
    void (*preload)(void);
    /* For a simulator: the platform whose compiler gets a source after a disputable error, and the
     * target to compile it for. */
    const char *vendor_toolchain, *vendor_arch;
} Toolchain;

void compile_request_clear(CompileRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CompileRequest, compile_request_clear)

/* Returns the compiler that an environment variable names, or else the usual one; NULL if it is not
 * installed. If the variable has options too, as in CXX="g++ -m64", the result is a quoted command
 * rather than a path. Either form can be the first argument for the functions below. */
char *toolchain_find(const char *variable, const char *usual);

/* Returns what a command prints, as borrowed text. Each command is run only once in a process. */
const char *toolchain_ask(char **argv);

/* Returns borrowed text that identifies a compiler for the cache: its version, its size, its
 * options and, if it is a script, a digest of what it does. */
const char *toolchain_version(const char *command);

/* Adds `prefix` joined to each of the values. */
void toolchain_add_each(GStrvBuilder *arguments, const char *prefix, char *const *values);

/* Appends a line to a response file of GCC, Clang or a linker: `prefix`, and the value escaped. */
void toolchain_add_response_word(GString *text, const char *prefix, const char *value);

/* Runs a compiler, and returns what it printed. If it cannot start, sets the result and returns
 * NULL. */
char *toolchain_try(char **argv, Compilation *compilation, bool *has_succeeded);

/* Runs a compiler, and turns its failure into the compilation's result. */
bool toolchain_run(GStrvBuilder *arguments, const CompileRequest *request,
                   Compilation *compilation);

/* Sets a build error whose message is the first error in a compiler's log. Returns false. */
bool toolchain_fail(const char *log, const CompileRequest *request, Compilation *compilation);

/* Takes the image from a file, and the inputs from a rule that `-MD` wrote. Either may be NULL. */
bool toolchain_collect(const char *image_path, const char *rule_path, Compilation *compilation);

/* Writes a file for a compiler to read. */
bool toolchain_write(const char *path, const char *text, Compilation *compilation);

/* The text of a translation unit for each source, as a project's own build would have: the defines,
 * the headers that its options name, the source, and a use of CORDON_KERNEL(index, address), which
 * `kernel_header` defines, for each kernel that the source seems to define. */
GStrv toolchain_units(const CompileRequest *request, const char *kernel_header);
