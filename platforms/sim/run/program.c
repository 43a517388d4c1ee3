#include "platforms/sim/run/program.h"

#include "platforms/sim/image.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

static void free_kernel(void *kernel)
{
    kernel_free(kernel);
}

const json_t *program_facts(const Program *program, const Symbol *symbol)
{
    return json_object_get(json_object_get(program->description, "symbols"),
                           symbol->declaration.name);
}

static void *stand_in_for(const Program *program, const Symbol *symbol)
{
    g_autofree char *name = g_strconcat(IMAGE_HOST_PREFIX, symbol->declaration.name, NULL);
    return program->library ? dlsym(program->library, name) : NULL;
}

/* A __managed__ variable lives in the host's stand-in for it, where both sides can reach it. */
static bool place_variable(Program *program, Symbol *symbol)
{
    const json_t *facts = program_facts(program, symbol);
    const char *name = facts ? json_get_text(facts, "name") : symbol->declaration.name;
    void *managed = json_get_bool(facts, "managed") ? stand_in_for(program, symbol) : NULL;
    size_t bytes = symbol->declaration.bytes;
    if (symbol->address && !managed)
        return true;
    Region *region = managed ? region_adopt(REGION_MANAGED, name, managed, bytes)
                             : region_new(REGION_VARIABLE, name, bytes, 0);
    if (!region)
        return false;
    if (managed)
        memcpy(managed, region_memory_at(symbol->address), bytes);
    region->owner = program;
    region->element_bytes = MAX(json_get_int(facts, "element_bytes"), 1);
    symbol->address = region->address;
    return true;
}

static bool place_variables(Program *program)
{
    const GPtrArray *symbols = program->module->symbols;
    for (guint i = 0; i < symbols->len; i++)
        if (((Symbol *)symbols->pdata[i])->kind == SYMBOL_GLOBAL &&
            !place_variable(program, symbols->pdata[i]))
            return false;
    return true;
}

/* A thread_local, or a binding of the C++ library's, can keep a shared object loaded for good. The
 * loader would then answer with it for the same file or path, so each load has a copy of its own,
 * whose descriptor is not given up before the object is. */
Program *program_new(int image_fd, bool has_host_code, Result *result)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(image_fd, FALSE, NULL);
    SimImage image = {0};
    if (!file || !sim_image_unpack(g_mapped_file_get_contents(file), g_mapped_file_get_length(file),
                                   &image)) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot read the compiled code");
        return NULL;
    }
    Program *program = g_new(Program, 1);
    *program =
        (Program){image.description,
                  json_get_bool(image.description, "checks"),
                  (int)json_get_int(image.description, "arch"),
                  ptx_module_new(image.ptx, image.ptx_bytes),
                  g_hash_table_new_full(NULL, NULL, NULL, free_kernel),
                  g_hash_table_new(NULL, NULL),
                  .host_fd = has_host_code ? files_in_memory(image.host, image.host_bytes) : -1,
                  .by_stand_in = g_hash_table_new(NULL, NULL)};
    if ((has_host_code && program->host_fd < 0) || !place_variables(program)) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot load the compiled code: %s",
                   g_strerror(errno));
        program_free(program);
        return NULL;
    }
    for (guint i = 0; i < program->module->symbols->len; i++) {
        const Symbol *symbol = program->module->symbols->pdata[i];
        if (symbol->kind == SYMBOL_GLOBAL)
            ptx_initialize(program->module, symbol, region_memory_at(symbol->address));
    }
    return program;
}

bool program_open_host(Program *program, const char *where, Result *result)
{
    g_autofree char *path = files_descriptor_path(program->host_fd);
    program->library = dlopen(path, RTLD_NOW);
    if (!program->library) {
        const char *error = dlerror(), *cause = strstr(error, "undefined symbol");
        return result_set(result, OUTCOME_BUILD_ERROR, "%s: the sources do not link: %s", where,
                          cause ? cause : error);
    }
    return place_variables(program);
}

void program_free(Program *program)
{
    /* Destructors may still free device memory. */
    if (program->library)
        dlclose(program->library);
    g_autofree char *path = program->library ? files_descriptor_path(program->host_fd) : NULL;
    if (!path || !dlopen(path, RTLD_NOW | RTLD_NOLOAD))
        files_close(&program->host_fd);
    const GPtrArray *regions = region_list();
    for (guint i = regions->len; i-- > 0;)
        if (((Region *)regions->pdata[i])->owner == program)
            region_free(regions->pdata[i]);
    g_hash_table_unref(program->kernels);
    g_hash_table_unref(program->allowed_shared);
    g_hash_table_unref(program->by_stand_in);
    ptx_module_free(program->module);
    json_decref(program->description);
    g_free(program);
}

const Kernel *program_kernel(Program *program, const Symbol *symbol)
{
    Kernel *kernel = g_hash_table_lookup(program->kernels, symbol);
    if (!kernel)
        g_hash_table_insert(program->kernels, (Symbol *)symbol,
                            kernel = kernel_decode(program->module, symbol));
    return kernel;
}

/* This asks the loader for the name at the address, which works during constructors too. */
const Symbol *program_symbol_at(Program *program, const void *stand_in)
{
    Symbol *symbol = g_hash_table_lookup(program->by_stand_in, stand_in);
    Dl_info info = {0};
    if (!symbol && dladdr(stand_in, &info) && info.dli_saddr == stand_in && info.dli_sname &&
        g_str_has_prefix(info.dli_sname, IMAGE_HOST_PREFIX)) {
        symbol = g_hash_table_lookup(program->module->by_name,
                                     info.dli_sname + strlen(IMAGE_HOST_PREFIX));
        g_hash_table_insert(program->by_stand_in, (void *)stand_in, symbol);
    }
    return symbol;
}

static const json_t *place_at(const Program *program, uint32_t place)
{
    return json_array_get(json_object_get(program->description, "places"), place);
}

const char *program_line(const Program *program, uint32_t place, size_t depth)
{
    return json_string_value(
        json_array_get(json_object_get(place_at(program, place), "lines"), depth));
}

const char *program_library_line(const Program *program, uint32_t place)
{
    return json_get_text(place_at(program, place), "library");
}

static bool is_users(const char *place)
{
    return !g_str_has_prefix(place, "??") && !g_str_has_prefix(place, "/usr/") &&
           !g_str_has_suffix(place, ":0") && !g_str_has_suffix(place, ":?") &&
           !strstr(place, "/include/cordon/") && !strstr(place, "/include/c++/") &&
           !strstr(place, ".yaml:");
}

GStrv program_host_lines(const Program *program, const void *const *addresses, int count)
{
    g_autofree char *path = files_descriptor_path(program->host_fd);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new(), places = g_strv_builder_new();
    g_strv_builder_add_many(arguments, "addr2line", "-i", "-e", path, "0", NULL);
    for (int i = 0; i < count; i++) {
        Dl_info info = {0};
        if (!dladdr(addresses[i], &info) || g_strcmp0(info.dli_fname, path) != 0)
            continue;
        /* A return address lies after its call. */
        g_autofree char *offset =
            g_strdup_printf("%tx", (const char *)addresses[i] - 1 - (const char *)info.dli_fbase);
        g_strv_builder_add(arguments, offset);
    }
    g_auto(GStrv) argv = g_strv_builder_end(arguments);
    g_autofree char *out = NULL;
    g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
                 &out, NULL, NULL, NULL);
    g_auto(GStrv) lines = g_strsplit(out ? out : "", "\n", -1);
    for (char **line = lines; *line && **line; line++) {
        char *note = strstr(*line, " (discriminator"), *place = *line;
        if (note)
            *note = '\0';
        while (g_str_has_prefix(place, "./"))
            place += 2;
        if (is_users(place))
            g_strv_builder_add(places, place);
    }
    return g_strv_builder_end(places);
}

char *program_host_place(const Program *program, const void *address)
{
    g_auto(GStrv) lines = program_host_lines(program, &address, 1);
    return g_strdup(lines[0]);
}

static void list_gaps_of(const Program *program, const Function *function, const char *where,
                         GPtrArray *gaps)
{
    for (guint i = 0; i < function->code->len; i++) {
        const Instruction *in = &g_array_index(function->code, Instruction, i);
        const char *line = in->gap ? program_line(program, in->place, 0) : NULL;
        if (in->gap)
            sim_add_gap(gaps, line ? line : where, in->gap);
    }
}

void program_list_gaps(Program *program, const char *where, GPtrArray *gaps)
{
    const GPtrArray *symbols = program->module->symbols;
    for (guint i = 0; i < symbols->len; i++) {
        const Symbol *symbol = symbols->pdata[i];
        if (symbol->kind != SYMBOL_KERNEL)
            continue;
        const Kernel *kernel = program_kernel(program, symbol);
        for (guint k = 0; k < symbols->len; k++) {
            const Function *function = g_hash_table_lookup(kernel->functions, symbols->pdata[k]);
            if (function)
                list_gaps_of(program, function, where, gaps);
        }
    }
    g_auto(GStrv) of_host = json_dup_strv(program->description, "gaps");
    for (char **gap = of_host; *gap; gap++) {
        char *construct = strstr(*gap, ": ");
        *construct = '\0';
        sim_add_gap(gaps, *gap, construct + 2);
    }
}
