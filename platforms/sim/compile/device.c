/* The device code. It is optimised by a short list of passes that neither move nor merge accesses
 * to memory and draw no conclusions from undefined behaviour, so that each bug stays on its line.
 */
#include "platforms/sim/compile/translate.h"
#include "platforms/sim/compile/unsupported.h"
#include "platforms/sim/instructions/library.h"

#include <string.h>

#define TIDY "sroa,early-cse,simplifycfg"
#define UNROLL "loop(loop-rotate),loop(loop-unroll-full),sroa,sccp,early-cse,simplifycfg"
#define INLINING_PASSES "function(" TIDY "),cgscc(inline,function(" TIDY ")),globaldce"
#define FINAL_PASSES                                                                               \
    "function(lower-expect,lower-constant-intrinsics," UNROLL "," UNROLL ",instsimplify,adce),"    \
    "globaldce"

enum { SHARED_SPACE = 3, VECTOR_BYTES = 16, MAX_VECTORISED_COPY = 256, MAX_ARGUMENTS = 6 };

static void add_attributes(LLVMValueRef function)
{
    /* With this one, no pass reads memory earlier than the source does. */
    static const char SANITIZED[] = "sanitize_thread", NO_TABLES[] = "no-jump-tables";
    LLVMContextRef context = llvm.GetGlobalContext();
    unsigned kind = llvm.GetEnumAttributeKindForName(SANITIZED, strlen(SANITIZED));
    llvm.AddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                             llvm.CreateEnumAttribute(context, kind, 0));
    llvm.AddAttributeAtIndex(
        function, LLVMAttributeFunctionIndex,
        llvm.CreateStringAttribute(context, NO_TABLES, strlen(NO_TABLES), "true", 4));
}

static GPtrArray *defined_functions(LLVMModuleRef module)
{
    GPtrArray *functions = g_ptr_array_new();
    for (LLVMValueRef at = llvm.GetFirstFunction(module); at; at = llvm.GetNextFunction(at))
        if (!llvm.IsDeclaration(at))
            g_ptr_array_add(functions, at);
    return functions;
}

static int64_t alignment_of_argument(LLVMValueRef call, unsigned index)
{
    LLVMAttributeRef attribute = llvm.GetCallSiteEnumAttribute(
        call, index + 1, llvm.GetEnumAttributeKindForName("align", strlen("align")));
    return attribute ? (int64_t)llvm.GetEnumAttributeValue(attribute) : 1;
}

/* nvcc copies a float4 with one instruction, which needs all of its alignment. LLVM uses two. */
static void vectorise_copy(LLVMValueRef copy)
{
    LLVMValueRef size = llvm.GetOperand(copy, 2);
    int64_t bytes = llvm.IsAConstantInt(size) ? llvm.ConstIntGetSExtValue(size) : 1;
    if (bytes % VECTOR_BYTES || bytes > MAX_VECTORISED_COPY ||
        MIN(alignment_of_argument(copy, 0), alignment_of_argument(copy, 1)) < VECTOR_BYTES)
        return;
    LLVMBuilderRef builder = llvm_before(copy);
    LLVMTypeRef vector = llvm.VectorType(llvm.TypeOf(llvm_integer(32, 0)), 4);
    for (int64_t i = 0; i < bytes / VECTOR_BYTES; i++) {
        LLVMValueRef index = llvm_integer(64, i);
        LLVMValueRef to = llvm.BuildGEP2(builder, vector, llvm.GetOperand(copy, 0), &index, 1, "");
        LLVMValueRef from =
            llvm.BuildGEP2(builder, vector, llvm.GetOperand(copy, 1), &index, 1, "");
        llvm.BuildStore(builder, llvm.BuildLoad2(builder, vector, from, ""), to);
    }
    llvm.InstructionEraseFromParent(copy);
}

static const char *constraint_for(LLVMTypeRef type)
{
    LLVMTypeKind kind = llvm.GetTypeKind(type);
    return kind == LLVMFloatTypeKind                                         ? "f"
           : kind == LLVMDoubleTypeKind                                      ? "d"
           : kind == LLVMIntegerTypeKind && llvm.GetIntTypeWidth(type) <= 32 ? "r"
                                                                             : "l";
}

static LLVMValueRef build_assembly(LLVMValueRef before, LLVMTypeRef type, char *text,
                                   char *constraints, LLVMValueRef *arguments)
{
    LLVMValueRef assembly =
        llvm.GetInlineAsm(type, text, strlen(text), constraints, strlen(constraints), true, false,
                          LLVMInlineAsmDialectATT, false);
    return llvm.BuildCall2(llvm_before(before), type, assembly, arguments,
                           llvm.CountParamTypes(type), "");
}

static void remove_call(LLVMValueRef call, LLVMValueRef result)
{
    if (llvm.GetFirstUse(call))
        llvm.ReplaceAllUsesWith(call, result ? result : llvm.GetUndef(llvm.TypeOf(call)));
    llvm.InstructionEraseFromParent(call);
}

/* A real call would pass its arguments through memory, one lane at a time. */
static void replace_with_instruction(LLVMValueRef call, const char *opcode)
{
    LLVMTypeRef type = llvm.GetCalledFunctionType(call), returned = llvm.GetReturnType(type);
    bool has_result = llvm.GetTypeKind(returned) != LLVMVoidTypeKind;
    GString *text = g_string_new(NULL), *constraints = g_string_new(NULL);
    g_string_printf(text, "%s %s", opcode, has_result ? "$0" : "_");
    if (has_result)
        g_string_printf(constraints, "=%s,", constraint_for(returned));
    unsigned count = llvm.GetNumArgOperands(call);
    if (count > MAX_ARGUMENTS)
        llvm_fail("error: %s is declared with too many parameters", opcode);
    LLVMValueRef arguments[MAX_ARGUMENTS];
    for (unsigned i = 0; i < count; i++) {
        arguments[i] = llvm.GetOperand(call, i);
        g_string_append_printf(text, ", $%u", i + has_result);
        g_string_append_printf(constraints, "%s,", constraint_for(llvm.TypeOf(arguments[i])));
    }
    g_string_append(text, ";");
    g_string_append(constraints, "~{memory}");
    remove_call(call, build_assembly(call, type, text->str, constraints->str, arguments));
}

static void note_undefined(const Translation *translation, const char *place, const char *symbol)
{
    g_string_append_printf(translation->undefined, "%s: error: undefined reference to `%s'\n",
                           place, symbol);
}

/* An instruction with no operands. */
static void build_statement(LLVMValueRef before, char *text)
{
    LLVMTypeRef type =
        llvm.FunctionType(llvm.VoidTypeInContext(llvm.GetGlobalContext()), NULL, 0, false);
    build_assembly(before, type, text, "~{memory}", NULL);
}

/* LLVM drops the order of an atomic, or has no PTX for it, so fences take its place. */
static void spell_out_order(LLVMValueRef at)
{
    LLVMOpcode opcode = llvm_opcode(at);
    bool is_access = opcode == LLVMLoad || opcode == LLVMStore;
    if (!is_access && opcode != LLVMAtomicRMW && opcode != LLVMAtomicCmpXchg && opcode != LLVMFence)
        return;
    LLVMAtomicOrdering order =
        opcode == LLVMAtomicCmpXchg ? llvm.GetCmpXchgSuccessOrdering(at) : llvm.GetOrdering(at);
    if (order <= LLVMAtomicOrderingMonotonic)
        return;
    if (order != LLVMAtomicOrderingAcquire && opcode != LLVMLoad)
        build_statement(at, "fence.release.sys;");
    if (order != LLVMAtomicOrderingRelease && opcode != LLVMStore)
        build_statement(llvm.GetNextInstruction(at), "fence.acquire.sys;");
    if (is_access)
        llvm.SetOrdering(at, LLVMAtomicOrderingMonotonic);
    if (opcode == LLVMFence)
        llvm.InstructionEraseFromParent(at);
}

static LLVMValueRef address_of_atomic(LLVMValueRef at)
{
    if (llvm_opcode(at) == LLVMAtomicRMW || llvm_opcode(at) == LLVMAtomicCmpXchg)
        return llvm.GetOperand(at, 0);
    LLVMValueRef assembly =
        llvm.IsACallInst(at) ? llvm.IsAInlineAsm(llvm.GetCalledValue(at)) : NULL;
    size_t length = 0;
    const char *text = assembly ? llvm.GetInlineAsmAsmString(assembly, &length) : "";
    return g_str_has_prefix(text, "atom.") && llvm.GetNumArgOperands(at) ? llvm.GetOperand(at, 0)
                                                                         : NULL;
}

/* `if (x > *most) atomicMax(most, x)` reads while others update, and means to. So a load that an
 * atomic at the same address follows becomes volatile. */
static void excuse_peeks(const GPtrArray *instructions)
{
    g_autoptr(GHashTable) updated = g_hash_table_new(NULL, NULL);
    for (guint i = instructions->len; i-- > 0;) {
        LLVMValueRef at = instructions->pdata[i], address = address_of_atomic(at);
        if (address)
            g_hash_table_add(updated, llvm_strip_casts(address));
        else if (llvm_opcode(at) == LLVMLoad &&
                 g_hash_table_contains(updated, llvm_strip_casts(llvm.GetOperand(at, 0))))
            llvm.SetVolatile(at, true);
    }
}

/* A call of what the simulator lacks becomes an instruction that is just its name in quotes, and
 * that skips the task if it is executed. */
static void resolve(const Translation *translation, LLVMValueRef declaration)
{
    const char *name = llvm_name(declaration);
    GPtrArray *calls = llvm_calls(declaration);
    if (g_str_has_prefix(name, "llvm.") || !calls->len)
        return;
    const char *opcode = library_opcode(name);
    if (opcode) {
        for (guint i = 0; i < calls->len; i++)
            replace_with_instruction(calls->pdata[i], opcode);
        return;
    }
    const char *construct = unsupported_function(llvm_plain_name(declaration));
    if (!construct) {
        note_undefined(translation, places_of_first_call(translation, declaration), name);
        return;
    }
    char *text = g_strdup_printf("\"%s\";", construct);
    for (guint i = 0; i < calls->len; i++) {
        build_statement(calls->pdata[i], text);
        remove_call(calls->pdata[i], NULL);
    }
}

static void describe(const Translation *translation, LLVMValueRef global, guint number)
{
    bool is_variable = llvm.IsAGlobalVariable(global) != NULL;
    if (g_str_has_prefix(llvm_name(global), "llvm.") ||
        (!is_variable && llvm.IsDeclaration(global)))
        return;
    const char *name = llvm_plain_name(global), *section = llvm.GetSection(global);
    json_t *facts = json_pack("{so}", "name", json_text(*name ? name : "a constant"));
    if (is_variable) {
        LLVMModuleRef module = translation->device;
        bool is_shared = llvm.GetPointerAddressSpace(llvm.TypeOf(global)) == SHARED_SPACE;
        if (llvm.IsDeclaration(global) && !is_shared)
            note_undefined(translation, translation->request->kernel_places[0], llvm_name(global));
        uint64_t bytes = llvm_element_bytes(module, llvm.GlobalGetValueType(global));
        json_object_set_new(facts, "element_bytes", json_integer((json_int_t)bytes));
        json_object_set_new(facts, "managed", json_boolean(section && *section));
        llvm.SetSection(global, "");
        /* Otherwise LLVM would declare it inside the one function that uses it. */
        llvm.SetLinkage(global, LLVMExternalLinkage);
    }
    if (!*llvm_name(global) || strchr(llvm_name(global), '.'))
        llvm_rename(global, g_strdup_printf("cordon_%u", number));
    json_object_set_new(json_object_get(translation->description, "symbols"), llvm_name(global),
                        facts);
}

static void optimise(const Translation *translation)
{
    LLVMModuleRef module = translation->device;
    bool has_checks = translation->request->has_checks;
    GPtrArray *functions = defined_functions(module);
    for (guint i = 0; i < functions->len; i++) {
        add_attributes(functions->pdata[i]);
        instrument_copies(functions->pdata[i]);
        instrument_missing_returns(module, functions->pdata[i]);
        if (has_checks) {
            instrument_returns(translation, functions->pdata[i]);
            instrument_indices(translation, functions->pdata[i], false);
        }
    }
    llvm_run_passes(module, INLINING_PASSES);
    functions = defined_functions(module);
    for (guint i = 0; has_checks && i < functions->len; i++)
        instrument_indices(translation, functions->pdata[i], true);
    llvm_run_passes(module, FINAL_PASSES);
    instrument_drop_proven(module);
}

/* An annotation is a function, a text, a file, a line, and a variable with any arguments. */
static void note_clusters(const Translation *translation)
{
    json_t *clusters = json_object();
    json_object_set_new(translation->description, "clusters", clusters);
    LLVMValueRef list = llvm_find(translation->device, "llvm.global.annotations"), entry = NULL;
    for (unsigned i = 0; list && (entry = llvm.GetAggregateElement(llvm.GetInitializer(list), i));
         i++) {
        LLVMValueRef text = llvm.GetInitializer(llvm_strip_casts(llvm.GetOperand(entry, 1)));
        LLVMValueRef arguments = llvm_strip_casts(llvm.GetOperand(entry, 4)), side = NULL;
        if (!g_str_equal(llvm.GetAsString(text, &(size_t){0}), "cordon_cluster") ||
            !llvm.IsAGlobalVariable(arguments))
            continue;
        json_t *sides = json_array();
        for (unsigned k = 0; (side = llvm.GetAggregateElement(llvm.GetInitializer(arguments), k));
             k++)
            json_array_append_new(
                sides,
                json_integer(llvm.IsAConstantInt(side) ? llvm.ConstIntGetSExtValue(side) : 1));
        json_object_set_new(clusters, llvm_name(llvm_strip_casts(llvm.GetOperand(entry, 0))),
                            sides);
    }
}

void device_translate(Translation *translation)
{
    LLVMModuleRef module = translation->device;
    note_clusters(translation);
    static const char *const KEEP_LISTS[] = {"llvm.used", "llvm.compiler.used",
                                             "llvm.global.annotations"};
    for (size_t i = 0; i < G_N_ELEMENTS(KEEP_LISTS); i++)
        if (llvm_find(module, KEEP_LISTS[i]))
            llvm.DeleteGlobal(llvm_find(module, KEEP_LISTS[i]));
    llvm_keep_reachable(module, translation->device_roots);
    optimise(translation);

    GPtrArray *functions = defined_functions(module);
    for (guint i = 0; i < functions->len; i++) {
        GPtrArray *instructions = llvm_instructions(functions->pdata[i]);
        excuse_peeks(instructions);
        for (guint k = 0; k < instructions->len; k++) {
            if (llvm.IsAMemCpyInst(instructions->pdata[k]))
                vectorise_copy(instructions->pdata[k]);
            else
                spell_out_order(instructions->pdata[k]);
        }
    }
    GPtrArray *globals = llvm_globals(module);
    for (guint i = 0; i < globals->len; i++) {
        if (llvm.IsAFunction(globals->pdata[i]) && llvm.IsDeclaration(globals->pdata[i]))
            resolve(translation, globals->pdata[i]);
        describe(translation, globals->pdata[i], i);
    }
    if (translation->undefined->len)
        llvm_fail("%s", translation->undefined->str);
    places_number(translation);
}
