#include "platforms/sim/compile/llvm.h"

#include "base/text.h"
#include "platforms/gpu/library.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef __aarch64__
#define HOST_TARGET "AArch64"
#else
#define HOST_TARGET "X86"
#endif

Llvm llvm;

static char *(*demangle)(const char *name, char *buffer, size_t *size, int *status);
static void (*initializers[9])(void);
static LLVMBuilderRef builder;

int llvm_major_version(const char *clang_version)
{
    g_autofree char *major = text_find("clang version \\K\\d+", clang_version);
    return major ? (int)g_ascii_strtoll(major, NULL, 10) : 0;
}

#define LLVM_SYMBOL(name) {"LLVM" #name, &llvm.name},
#define TARGET_SYMBOL(target, part, index) {"LLVMInitialize" target part, &initializers[index]},
#define TARGET_SYMBOLS(target, first)                                                              \
    TARGET_SYMBOL(target, "TargetInfo", first)                                                     \
    TARGET_SYMBOL(target, "Target", first + 1)                                                     \
    TARGET_SYMBOL(target, "TargetMC", first + 2) TARGET_SYMBOL(target, "AsmPrinter", first + 3)

bool llvm_load(const char *clang_version, Result *result)
{
    static const LibrarySymbol SYMBOLS[] = {
        {"__cxa_demangle", &demangle},
        LLVM_FUNCTIONS(LLVM_SYMBOL) TARGET_SYMBOLS("NVPTX", 0) TARGET_SYMBOLS(HOST_TARGET, 4)
            TARGET_SYMBOL(HOST_TARGET, "AsmParser", 8){NULL}};
    if (initializers[G_N_ELEMENTS(initializers) - 1])
        return true;
    g_autofree char *directory = text_find("InstalledDir: \\K.*", clang_version);
    g_autofree char *name = g_strdup_printf("libLLVM.so.%d.1", llvm_major_version(clang_version));
    g_autofree char *beside = g_build_filename(directory ? directory : "", "../lib", name, NULL);
    return library_load((const char *[]){beside, name, NULL}, SYMBOLS,
                        "the simulator needs the LLVM library of its clang, with the NVPTX target; "
                        "install the distribution's clang-19",
                        result);
}

void llvm_start(void)
{
    /* Merging or copying code would blur its lines, and make two barriers of one or one of two.
     * Sinking would move a load into the branch that uses it, where its bug may never show. */
    static const char *const OPTIONS[] = {"cordon",
                                          "-inline-threshold=3000",
                                          "-disable-branch-fold",
                                          "-disable-machine-sink",
                                          "-disable-tail-duplicate",
                                          "-disable-early-taildup",
                                          "-disable-block-placement"};
    for (size_t i = 0; i < G_N_ELEMENTS(initializers); i++)
        initializers[i]();
    llvm.ParseCommandLineOptions(G_N_ELEMENTS(OPTIONS), OPTIONS, "");
    builder = llvm.CreateBuilderInContext(llvm.GetGlobalContext());
}

void llvm_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    dprintf(STDERR_FILENO, "%s\n", g_strdup_vprintf(format, arguments));
    va_end(arguments);
    _exit(1);
}

LLVMModuleRef llvm_read(const char *path)
{
    LLVMMemoryBufferRef buffer = NULL;
    LLVMModuleRef module = NULL;
    char *message = NULL;
    if (llvm.CreateMemoryBufferWithContentsOfFile(path, &buffer, &message) ||
        llvm.ParseBitcode2(buffer, &module))
        llvm_fail("error: the compiler wrote no bitcode; check `flags`");
    return module;
}

static bool is_for_device(LLVMModuleRef module)
{
    return g_str_has_prefix(llvm.GetTarget(module), "nvptx");
}

/* Each function names its own processor and features. */
static LLVMTargetMachineRef machine_for(LLVMModuleRef module, LLVMCodeGenOptLevel level)
{
    LLVMTargetRef target = NULL;
    char *message = NULL;
    if (llvm.GetTargetFromTriple(llvm.GetTarget(module), &target, &message))
        llvm_fail("error: %s", message);
    bool is_device = is_for_device(module);
    return llvm.CreateTargetMachine(target, llvm.GetTarget(module), is_device ? "sm_90a" : "",
                                    is_device ? "+ptx85" : "", level, LLVMRelocPIC,
                                    LLVMCodeModelDefault);
}

void llvm_run_passes(LLVMModuleRef module, const char *passes)
{
    LLVMErrorRef error = llvm.RunPasses(module, passes, machine_for(module, LLVMCodeGenLevelLess),
                                        llvm.CreatePassBuilderOptions());
    if (error)
        llvm_fail("error: %s", llvm.GetErrorMessage(error));
}

void llvm_emit(LLVMModuleRef module, const char *path)
{
    bool is_device = is_for_device(module);
    char *message = NULL;
    if (llvm.TargetMachineEmitToFile(
            machine_for(module, is_device ? LLVMCodeGenLevelLess : LLVMCodeGenLevelNone), module,
            (char *)path, is_device ? LLVMAssemblyFile : LLVMObjectFile, &message))
        llvm_fail("error: %s", message);
}

const char *llvm_name(LLVMValueRef value)
{
    return llvm.GetValueName2(value, &(size_t){0});
}

void llvm_rename(LLVMValueRef value, const char *name)
{
    llvm.SetValueName2(value, name, strlen(name));
}

char *llvm_plain_name(LLVMValueRef value)
{
    /* A dot starts what LLVM or the linking of units has added to tell names apart. */
    const char *name = llvm_name(value);
    char *symbol = g_strndup(name, strcspn(name, ".$"));
    char *whole = g_str_has_prefix(symbol, "_Z") ? demangle(symbol, NULL, NULL, NULL) : NULL;
    if (!whole)
        return symbol;
    const char *word = whole;
    int depth = 0;
    for (const char *at = whole; *at; at++) {
        depth += strchr("<([{", *at) ? 1 : strchr(">)]}", *at) ? -1 : 0;
        if (!depth && (*at == ':' || *at == ' ') && (g_ascii_isalpha(at[1]) || at[1] == '_') &&
            strcmp(at, " const") != 0)
            word = at + 1;
    }
    return g_strndup(word, strcspn(word, "<([ "));
}

LLVMValueRef llvm_find(LLVMModuleRef module, const char *name)
{
    LLVMValueRef function = llvm.GetNamedFunction(module, name);
    return function ? function : llvm.GetNamedGlobal(module, name);
}

GPtrArray *llvm_globals(LLVMModuleRef module)
{
    GPtrArray *all = g_ptr_array_new();
    for (LLVMValueRef at = llvm.GetFirstFunction(module); at; at = llvm.GetNextFunction(at))
        g_ptr_array_add(all, at);
    for (LLVMValueRef at = llvm.GetFirstGlobal(module); at; at = llvm.GetNextGlobal(at))
        g_ptr_array_add(all, at);
    return all;
}

GPtrArray *llvm_instructions(LLVMValueRef function)
{
    GPtrArray *all = g_ptr_array_new();
    for (LLVMBasicBlockRef block = llvm.GetFirstBasicBlock(function); block;
         block = llvm.GetNextBasicBlock(block))
        for (LLVMValueRef at = llvm.GetFirstInstruction(block); at;
             at = llvm.GetNextInstruction(at))
            g_ptr_array_add(all, at);
    return all;
}

GPtrArray *llvm_calls(LLVMValueRef function)
{
    GPtrArray *calls = g_ptr_array_new();
    for (LLVMUseRef use = function ? llvm.GetFirstUse(function) : NULL; use;
         use = llvm.GetNextUse(use)) {
        LLVMValueRef user = llvm.GetUser(use);
        if ((llvm_opcode(user) == LLVMCall || llvm_opcode(user) == LLVMInvoke) &&
            llvm.GetCalledValue(user) == function)
            g_ptr_array_insert(calls, 0, user);
    }
    return calls;
}

LLVMOpcode llvm_opcode(LLVMValueRef value)
{
    return llvm.IsAConstantExpr(value) ? llvm.GetConstOpcode(value)
                                       : llvm.GetInstructionOpcode(value);
}

LLVMValueRef llvm_strip_casts(LLVMValueRef value)
{
    while (llvm_opcode(value) == LLVMAddrSpaceCast || llvm_opcode(value) == LLVMBitCast)
        value = llvm.GetOperand(value, 0);
    return value;
}

uint64_t llvm_element_bytes(LLVMModuleRef module, LLVMTypeRef type)
{
    while (llvm.GetTypeKind(type) == LLVMArrayTypeKind)
        type = llvm.GetElementType(type);
    return MAX(llvm.ABISizeOfType(llvm.GetModuleDataLayout(module), type), 1);
}

LLVMValueRef llvm_integer(unsigned bits, int64_t value)
{
    return llvm.ConstInt(llvm.IntTypeInContext(llvm.GetGlobalContext(), bits), (uint64_t)value,
                         true);
}

LLVMBuilderRef llvm_before(LLVMValueRef instruction)
{
    llvm.PositionBuilderBefore(builder, instruction);
    llvm.SetCurrentDebugLocation2(builder, llvm.InstructionGetDebugLoc(instruction));
    return builder;
}

void llvm_call(LLVMBuilderRef at, LLVMModuleRef module, const char *name, LLVMValueRef *arguments)
{
    LLVMTypeRef types[4];
    unsigned count = 0;
    for (; arguments[count]; count++) {
        g_assert(count < G_N_ELEMENTS(types));
        types[count] = llvm.TypeOf(arguments[count]);
    }
    LLVMTypeRef type =
        llvm.FunctionType(llvm.VoidTypeInContext(llvm.GetGlobalContext()), types, count, false);
    LLVMValueRef function = llvm.GetNamedFunction(module, name);
    llvm.BuildCall2(at, type, function ? function : llvm.AddFunction(module, name, type), arguments,
                    count, "");
}

LLVMBuilderRef llvm_define(LLVMValueRef function)
{
    llvm.SetLinkage(function, LLVMInternalLinkage);
    /* The debug information of a declaration does not fit a definition. */
    llvm.GlobalClearMetadata(function);
    llvm.PositionBuilderAtEnd(
        builder, llvm.AppendBasicBlockInContext(llvm.GetGlobalContext(), function, ""));
    llvm.SetCurrentDebugLocation2(builder, NULL);
    return builder;
}

void llvm_keep_reachable(LLVMModuleRef module, GHashTable *roots)
{
    GPtrArray *globals = llvm_globals(module);
    for (guint i = 0; i < globals->len; i++) {
        LLVMValueRef global = globals->pdata[i];
        if (llvm.IsDeclaration(global) || g_str_has_prefix(llvm_name(global), "llvm.") ||
            llvm.GetLinkage(global) == LLVMAvailableExternallyLinkage)
            continue;
        llvm.SetComdat(global, NULL);
        llvm.SetVisibility(global, LLVMDefaultVisibility);
        if (g_hash_table_contains(roots, llvm_name(global)))
            llvm.SetLinkage(global, LLVMExternalLinkage);
        else
            llvm.SetLinkage(global, LLVMInternalLinkage);
    }
    llvm_run_passes(module, "globaldce");
}
