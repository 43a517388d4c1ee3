#include "platforms/sim/compile/translate.h"

#include <errno.h>
#include <unistd.h>

static void link_into(LLVMModuleRef *whole, LLVMModuleRef unit)
{
    if (!*whole)
        *whole = unit;
    else if (llvm.LinkModules2(*whole, unit))
        llvm_fail("error: the sources do not link");
}

/* A signature is a constant of nested arrays of characters. */
static void append_characters(GString *text, LLVMValueRef constant)
{
    if (llvm.IsAConstantInt(constant)) {
        g_string_append_c(text, (char)llvm.ConstIntGetSExtValue(constant));
        return;
    }
    for (unsigned i = 0; llvm.GetAggregateElement(constant, i); i++)
        append_characters(text, llvm.GetAggregateElement(constant, i));
}

static LLVMValueRef initializer_of(const Translation *translation, const char *prefix, int index)
{
    LLVMValueRef variable = llvm_find(translation->device, g_strdup_printf("%s%d", prefix, index));
    if (!variable)
        llvm_fail("%s: error: the compiler left out %s; check `flags`",
                  translation->request->kernel_places[index], translation->request->kernels[index]);
    return llvm.GetInitializer(variable);
}

/* <cordon/gpu_kernel.h> has made two variables for each kernel that the task launches. */
static void find_entries(const Translation *translation)
{
    json_t *entries = json_array(), *signatures = json_array();
    for (int i = 0; translation->request->kernels[i]; i++) {
        LLVMValueRef kernel = llvm_strip_casts(initializer_of(translation, "cordon_kernel_", i));
        if (!llvm.IsAFunction(kernel) || llvm.IsDeclaration(kernel))
            llvm_fail("%s: error: undefined reference to the kernel %s",
                      translation->request->kernel_places[i], translation->request->kernels[i]);
        llvm_rename(kernel, g_strdelimit(g_strdup(llvm_name(kernel)), ".", '$'));
        g_hash_table_add(translation->device_roots, g_strdup(llvm_name(kernel)));
        json_array_append_new(entries, json_text(llvm_name(kernel)));
        GString *signature = g_string_new(NULL);
        append_characters(signature, initializer_of(translation, "cordon_signature_", i));
        json_array_append_new(signatures, json_text(signature->str));
    }
    json_object_set_new(translation->description, "entries", entries);
    json_object_set_new(translation->description, "signatures", signatures);
}

void translate(const CompileRequest *request, const char *scratch, const char *toolkit)
{
    llvm_start();
    Translation translation = {
        request,
        toolkit,
        .device_names = g_hash_table_new(g_str_hash, g_str_equal),
        .device_roots = g_hash_table_new(g_str_hash, g_str_equal),
        .undefined = g_string_new(NULL),
        .description = json_pack("{s[] s{} s[] s[]}", "places", "symbols", "arrays", "gaps")};
    for (guint unit = 0; request->sources[unit]; unit++) {
        LLVMModuleRef device = llvm_read(g_strdup_printf(DEVICE_BITCODE, scratch, unit));
        if (request->is_call) {
            LLVMModuleRef host = llvm_read(g_strdup_printf(HOST_BITCODE, scratch, unit));
            host_pair_symbols(&translation, host, device, unit);
            link_into(&translation.host, host);
        }
        link_into(&translation.device, device);
    }
    for (guint i = 0; request->c_sources[i]; i++)
        link_into(&translation.host, llvm_read(g_strdup_printf(C_BITCODE, scratch, i)));
    if (request->is_call) {
        host_translate(&translation);
        llvm_emit(translation.host, g_strdup_printf(OBJECT_FILE, scratch));
    } else {
        find_entries(&translation);
    }
    device_translate(&translation);
    llvm_emit(translation.device, g_strdup_printf(PTX_FILE, scratch));
    if (json_dump_file(translation.description, g_strdup_printf(DESCRIPTION_FILE, scratch), 0) != 0)
        llvm_fail("error: cannot write to %s: %s", scratch, g_strerror(errno));
    _exit(0);
}
