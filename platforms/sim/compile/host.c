/* The host code of a `call`. It runs natively, against the runtime API of run/host.c. */
#include "platforms/sim/compile/translate.h"
#include "platforms/sim/compile/unsupported.h"

#include <string.h>

#define HOST_PASSES "function(sroa,early-cse,simplifycfg),always-inline,function(sroa),globaldce"

/* Units may each have a static kernel or variable of the same name. */
static const char *unique_name(LLVMValueRef global, guint unit)
{
    if (llvm.GetLinkage(global) == LLVMInternalLinkage) {
        llvm_rename(global, g_strdup_printf("%s$%u", llvm_name(global), unit));
        llvm.SetLinkage(global, LLVMExternalLinkage);
    }
    return g_strdup(llvm_name(global));
}

/* Clang lists the pairs in a constructor. That would keep every kernel alive, so it is emptied. */
void host_pair_symbols(Translation *translation, LLVMModuleRef host, LLVMModuleRef device,
                       guint unit)
{
    LLVMValueRef list = llvm.GetNamedFunction(host, "__cuda_register_globals");
    GPtrArray *instructions = list ? llvm_instructions(list) : g_ptr_array_new();
    for (guint i = 0; i < instructions->len; i++) {
        LLVMValueRef call = instructions->pdata[i];
        if (!llvm.IsACallInst(call))
            continue;
        LLVMValueRef name = llvm.GetInitializer(llvm.GetOperand(call, 2));
        LLVMValueRef original = llvm_find(device, llvm.GetAsString(name, &(size_t){0}));
        if (original)
            g_hash_table_insert(translation->device_names,
                                (char *)unique_name(llvm.GetOperand(call, 1), unit),
                                (char *)unique_name(original, unit));
    }
    LLVMValueRef constructor = llvm.GetNamedFunction(host, "__cuda_module_ctor");
    if (!constructor)
        return;
    LLVMValueRef empty = llvm.AddFunction(host, "", llvm.GlobalGetValueType(constructor));
    llvm.BuildRetVoid(llvm_define(empty));
    llvm.ReplaceAllUsesWith(constructor, empty);
}

static void export_stand_in(void *host_name, void *device_name, void *data)
{
    const Translation *translation = data;
    LLVMValueRef stand_in = llvm_find(translation->host, host_name);
    if (!stand_in)
        return;
    llvm.AddAlias2(translation->host, llvm.GlobalGetValueType(stand_in), 0, stand_in,
                   g_strconcat(IMAGE_HOST_PREFIX, device_name, NULL));
    g_hash_table_add(translation->device_roots, device_name);
}

/* A vendor's function that the simulator lacks gets a body that skips the task if it is called. */
static void resolve(const Translation *translation, LLVMValueRef declaration, GPtrArray *gaps)
{
    const char *name = llvm_name(declaration);
    if (g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "__cxa") ||
        g_str_has_prefix(name, "__gxx") || g_str_equal(name, "__dynamic_cast"))
        json_object_set_new(translation->description, "uses_cxx", json_true());
    if (!llvm.IsAFunction(declaration) || sim_exports(name))
        return;
    const char *construct = unsupported_function(llvm_plain_name(declaration));
    if (!construct)
        return;
    sim_add_gap(gaps, places_of_first_call(translation, declaration), construct);
    LLVMBuilderRef builder = llvm_define(declaration);
    llvm_call(builder, translation->host, "cordon_sim_unsupported",
              (LLVMValueRef[]){llvm.BuildGlobalStringPtr(builder, construct, ""), NULL});
    llvm.BuildUnreachable(builder);
}

/* Tells the runtime where the called function returns a constant, which may be an error. */
static void note_returned_errors(const Translation *translation, LLVMValueRef function)
{
    GPtrArray *instructions = llvm_instructions(function);
    for (guint i = 0; i < instructions->len; i++) {
        LLVMValueRef at = instructions->pdata[i];
        bool is_returning = llvm_opcode(at) == LLVMStore
                                ? g_str_equal(llvm_name(llvm.GetOperand(at, 1)), "retval")
                                : llvm_opcode(at) == LLVMRet && llvm.GetNumOperands(at);
        if (is_returning && llvm.IsAConstantInt(llvm.GetOperand(at, 0)))
            llvm_call(
                llvm_before(at), translation->host, "cordon_sim_returning",
                (LLVMValueRef[]){
                    llvm_integer(64, llvm.ConstIntGetSExtValue(llvm.GetOperand(at, 0))), NULL});
    }
}

/* Host code that has neither pinned nor managed memory cannot race with the device. */
static bool shares_memory(const Translation *translation)
{
    GPtrArray *calls = llvm_calls(llvm.GetNamedFunction(translation->host, "cordon_sim_allocate"));
    for (guint i = 0; i < calls->len; i++) {
        LLVMValueRef memory = llvm.GetOperand(calls->pdata[i], 2);
        int64_t kind = llvm.IsAConstantInt(memory) ? llvm.ConstIntGetSExtValue(memory) : -1;
        if (kind != CORDON_SIM_DEVICE && kind != CORDON_SIM_EVENT)
            return true;
    }
    for (LLVMValueRef at = llvm.GetFirstGlobal(translation->device); at;
         at = llvm.GetNextGlobal(at))
        if (g_strcmp0(llvm.GetSection(at), "cordon_managed") == 0)
            return true;
    return false;
}

void host_translate(Translation *translation)
{
    LLVMModuleRef host = translation->host;
    GHashTable *roots = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; translation->request->kernels[i]; i++) {
        g_hash_table_add(roots, g_strdup_printf("cordon_kernel_%d", i));
        g_hash_table_add(roots, g_strdup_printf("cordon_signature_%d", i));
    }
    llvm_keep_reachable(host, roots);
    g_hash_table_foreach(translation->device_names, export_stand_in, translation);

    LLVMValueRef assertion = llvm.GetNamedFunction(host, "__assert_fail");
    if (assertion)
        llvm_rename(assertion, "cordon_sim_assertion");
    const char *called = g_strjoinv(" ", translation->request->kernels);
    GPtrArray *globals = llvm_globals(host), *gaps = g_ptr_array_new();
    for (guint i = 0; i < globals->len; i++) {
        LLVMValueRef global = globals->pdata[i];
        if (!llvm.IsAFunction(global) || llvm.IsDeclaration(global))
            continue;
        instrument_missing_returns(host, global);
        if (strstr(called, llvm_plain_name(global)))
            note_returned_errors(translation, global);
    }
    llvm_run_passes(host, HOST_PASSES);
    globals = llvm_globals(host);
    bool is_watched = translation->request->has_checks && shares_memory(translation);
    for (guint i = 0; i < globals->len; i++) {
        if (llvm.IsDeclaration(globals->pdata[i]))
            resolve(translation, globals->pdata[i], gaps);
        else if (is_watched && llvm.IsAFunction(globals->pdata[i]))
            instrument_host_accesses(host, globals->pdata[i]);
    }
    g_ptr_array_add(gaps, NULL);
    json_object_set_new(translation->description, "gaps", json_from_strv((char **)gaps->pdata));
}
