/* Lines of the source. PTX from LLVM gives an instruction one line and forgets the calls that it
 * was inlined into, so the image has a table of whole chains, and the "line" is an index of it. */
#include "base/files.h"
#include "platforms/sim/compile/translate.h"

#include <string.h>

const char *places_file(const Translation *translation, LLVMMetadataRef location)
{
    static GHashTable *paths;
    if (!paths)
        paths = g_hash_table_new(NULL, NULL);
    LLVMMetadataRef file = llvm.DIScopeGetFile(llvm.DILocationGetScope(location));
    if (!g_hash_table_contains(paths, file)) {
        unsigned length = 0;
        const char *text = llvm.DIFileGetDirectory(file, &length);
        char *directory = g_canonicalize_filename(length ? g_strndup(text, length) : ".",
                                                  translation->request->root);
        text = llvm.DIFileGetFilename(file, &length);
        g_hash_table_insert(
            paths, file, g_canonicalize_filename(length ? g_strndup(text, length) : "", directory));
    }
    return g_hash_table_lookup(paths, file);
}

static bool is_cordons(const char *file)
{
    return strstr(file, FILES_HEADERS "/") || g_str_has_suffix(file, ".yaml") ||
           g_str_has_suffix(file, ".yml");
}

bool places_is_users(const Translation *translation, const char *file)
{
    const char *root = translation->request->root;
    if (is_cordons(file) || (translation->toolkit && files_below(translation->toolkit, file)))
        return false;
    /* Projects often bring their own copy of CCCL or CUTLASS. */
    static const char *const LIBRARIES[] = {"/include/c++/",  "/cccl/",
                                            "/cub/cub/",      "/include/cub/",
                                            "/include/cute/", "/include/cutlass/arch/"};
    for (size_t i = 0; i < G_N_ELEMENTS(LIBRARIES); i++)
        if (strstr(file + strlen(files_below(root, file) ? root : ""), LIBRARIES[i]))
            return false;
    return files_below(root, file) ||
           !(g_str_has_prefix(file, "/usr/include/") || g_str_has_prefix(file, "/usr/lib/") ||
             g_str_has_prefix(file, "/usr/local/include/"));
}

static json_t *describe(const Translation *translation, LLVMMetadataRef location)
{
    json_t *lines = json_array(), *place = json_pack("{so}", "lines", lines);
    for (; location; location = llvm.DILocationGetInlinedAt(location)) {
        const char *file = places_file(translation, location);
        unsigned line = llvm.DILocationGetLine(location);
        if (!line || is_cordons(file))
            continue;
        bool is_users = places_is_users(translation, file);
        const char *below =
            is_users ? files_below(translation->request->root, file) : g_strrstr(file, "/include/");
        below += !is_users && below ? strlen("/include/") : 0;
        g_autofree char *text = g_strdup_printf("%s:%u", below ? below : file, line);
        if (is_users)
            json_array_append_new(lines, json_text(text));
        else if (!json_array_size(lines) && !json_object_get(place, "library"))
            json_object_set_new(place, "library", json_text(text));
    }
    return place;
}

const char *places_of_first_call(const Translation *translation, LLVMValueRef function)
{
    GPtrArray *calls = llvm_calls(function);
    for (guint i = 0; i < calls->len; i++) {
        json_t *place = describe(translation, llvm.InstructionGetDebugLoc(calls->pdata[i]));
        json_t *line = json_array_get(json_object_get(place, "lines"), 0);
        if (line)
            return json_string_value(line);
    }
    return translation->request->kernel_places[0];
}

typedef struct {
    const Translation *translation;
    GHashTable *by_location, *by_text;
} PlaceTable;

static unsigned number_of(const PlaceTable *table, LLVMMetadataRef location)
{
    void *number = NULL;
    if (g_hash_table_lookup_extended(table->by_location, location, NULL, &number))
        return GPOINTER_TO_UINT(number);
    json_t *places = json_object_get(table->translation->description, "places");
    json_t *place = describe(table->translation, location);
    char *text = json_dumps(place, JSON_COMPACT);
    if (!g_hash_table_lookup_extended(table->by_text, text, NULL, &number)) {
        number = GUINT_TO_POINTER(json_array_size(places));
        g_hash_table_insert(table->by_text, text, number);
        json_array_append_new(places, place);
    }
    g_hash_table_insert(table->by_location, location, number);
    return GPOINTER_TO_UINT(number);
}

void places_number(const Translation *translation)
{
    PlaceTable table = {translation, g_hash_table_new(NULL, NULL),
                        g_hash_table_new(g_str_hash, g_str_equal)};
    /* Line 0 means no line to LLVM, and so it does here. */
    number_of(&table, NULL);
    for (LLVMValueRef function = llvm.GetFirstFunction(translation->device); function;
         function = llvm.GetNextFunction(function)) {
        LLVMMetadataRef scope = llvm.GetSubprogram(function);
        GPtrArray *instructions = llvm_instructions(function);
        for (guint i = 0; scope && i < instructions->len; i++) {
            LLVMValueRef instruction = instructions->pdata[i];
            unsigned number = number_of(&table, llvm.InstructionGetDebugLoc(instruction));
            llvm.InstructionSetDebugLoc(
                instruction,
                llvm.DIBuilderCreateDebugLocation(llvm.GetGlobalContext(), number, 0, scope, NULL));
        }
    }
}
