/* The C interface of the LLVM library that belongs to the user's clang. It is opened at run time,
 * so that cordon starts, and tests on GPUs, where there is no clang. */
#pragma once

#include "base/outcome.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Comdat.h>
#include <llvm-c/Core.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

/* clang-format off */
#define LLVM_FUNCTIONS(each)                                                                       \
    each(ABISizeOfType) each(AddAlias2) each(AddAttributeAtIndex) each(AddFunction)                \
    each(AppendBasicBlockInContext) each(BuildAdd) each(BuildCall2) each(BuildGEP2)                \
    each(BuildGlobalStringPtr) each(BuildIntCast2) each(BuildLoad2) each(BuildMul)                 \
    each(BuildRetVoid) each(BuildStore) each(BuildUnreachable) each(ConstInt)                      \
    each(ConstIntGetSExtValue) each(CreateBuilderInContext) each(CreateEnumAttribute)              \
    each(CreateMemoryBufferWithContentsOfFile) each(CreatePassBuilderOptions)                      \
    each(CreateStringAttribute) each(CreateTargetMachine) each(DeleteGlobal)                       \
    each(DIBuilderCreateDebugLocation) each(DIFileGetDirectory) each(DIFileGetFilename)            \
    each(DILocationGetColumn) each(DILocationGetInlinedAt) each(DILocationGetLine)                 \
    each(DILocationGetScope) each(DIScopeGetFile) each(FunctionType) each(GetAggregateElement)     \
    each(GetAllocatedType) each(GetAsString) each(GetCalledFunctionType)        \
    each(GetCalledValue) each(GetCallSiteEnumAttribute) each(GetConstOpcode) each(GetElementType)  \
    each(GetEnumAttributeKindForName) each(GetEnumAttributeValue) each(GetErrorMessage) each(GetFirstBasicBlock)               \
    each(GetFirstFunction) each(GetFirstGlobal) each(GetFirstInstruction) each(GetFirstUse)        \
    each(GetGEPSourceElementType) each(GetGlobalContext) each(GetInitializer) each(GetInlineAsm)   \
    each(GetInstructionOpcode) each(GetIntTypeWidth) each(GetLinkage) each(GetModuleDataLayout)    \
    each(GetNamedFunction) each(GetNamedGlobal) each(GetNextBasicBlock) each(GetNextFunction)      \
    each(GetNextGlobal) each(GetNextInstruction) each(GetNextUse) each(GetNSW)                     \
    each(GetNumArgOperands) each(GetNumOperands) each(GetOperand) each(GetPointerAddressSpace)     \
    each(GetPreviousInstruction) each(GetReturnType) each(GetSection) each(GetSubprogram)          \
    each(GetTarget) each(GetTargetFromTriple) each(GetTypeKind) each(GetMDKindID) each(GetMetadata) each(SetMetadata) each(GetMDString) each(SetInstrParamAlignment) each(GetUndef) each(GlobalClearMetadata) each(CountParamTypes) each(GetUser) each(GetValueName2)  \
    each(GlobalGetValueType) each(InstructionEraseFromParent) each(InstructionGetDebugLoc)         \
    each(InstructionSetDebugLoc) each(IntTypeInContext) each(IsAAllocaInst) each(IsACallInst)      \
    each(IsAConstantExpr) each(IsAConstantInt) each(IsAFunction) each(IsAGlobalVariable)           \
    each(IsAInstruction) each(IsAMemCpyInst) each(IsDeclaration) each(LinkModules2)                \
    each(OffsetOfElement) each(ParseBitcode2) each(ParseCommandLineOptions)                        \
    each(PositionBuilderAtEnd) each(PositionBuilderBefore) each(ReplaceAllUsesWith)                \
    each(RunPasses) each(SetComdat) each(SetCurrentDebugLocation2)              \
    each(SetLinkage) each(SetSection) each(SetValueName2) each(SetVisibility)                      \
    each(StructGetTypeAtIndex) each(TargetMachineEmitToFile) each(TypeOf) each(VectorType)         \
    each(VoidTypeInContext) each(GetOrdering) each(SetOrdering) each(GetVolatile)                  \
    each(SetVolatile) each(GetCmpXchgSuccessOrdering) each(IsAInlineAsm) each(IsAMemIntrinsic)     \
    each(GetInlineAsmAsmString)
/* clang-format on */

/* `llvm.BuildAdd` is LLVMBuildAdd. */
#define LLVM_MEMBER(name) __typeof__(LLVM##name) *name;
typedef struct {
    LLVM_FUNCTIONS(LLVM_MEMBER)
} Llvm;
extern Llvm llvm;

/* Opens the library of the clang that printed this for `--version`. */
bool llvm_load(const char *clang_version, Result *result);

/* The major number in that text, or 0 if it is not clang's. */
int llvm_major_version(const char *clang_version);

/* The rest is for the process that translates one task and then exits, so nothing is freed. */

void llvm_start(void);

/* Prints an error in the form of a compiler's, and exits. */
_Noreturn void llvm_fail(const char *format, ...) G_GNUC_PRINTF(1, 2);

LLVMModuleRef llvm_read(const char *path);
void llvm_run_passes(LLVMModuleRef module, const char *passes);
/* Writes PTX for a device module, and an object file for a host module. */
void llvm_emit(LLVMModuleRef module, const char *path);

const char *llvm_name(LLVMValueRef value);
void llvm_rename(LLVMValueRef value, const char *name);
/* The name in the source, with no scope, template arguments or parameters. */
char *llvm_plain_name(LLVMValueRef value);

/* A function or variable, or NULL. */
LLVMValueRef llvm_find(LLVMModuleRef module, const char *name);
/* Every function and variable. Like the next list, it is a copy, so the module may change. */
GPtrArray *llvm_globals(LLVMModuleRef module);
GPtrArray *llvm_instructions(LLVMValueRef function);
/* The calls of a function, which may be NULL. */
GPtrArray *llvm_calls(LLVMValueRef function);

/* Of an instruction or a constant expression; 0 for any other value. */
LLVMOpcode llvm_opcode(LLVMValueRef value);
LLVMValueRef llvm_strip_casts(LLVMValueRef value);
/* The size of a type's innermost array element, or else of the type. */
uint64_t llvm_element_bytes(LLVMModuleRef module, LLVMTypeRef type);
LLVMValueRef llvm_integer(unsigned bits, int64_t value);

/* A builder that inserts before an instruction, with that instruction's line. */
LLVMBuilderRef llvm_before(LLVMValueRef instruction);
/* Inserts a call of a function that returns nothing. `arguments` ends with NULL. */
void llvm_call(LLVMBuilderRef at, LLVMModuleRef module, const char *name, LLVMValueRef *arguments);
/* A builder for the body of a function that has none yet. */
LLVMBuilderRef llvm_define(LLVMValueRef function);

/* Drops every definition that `roots`, a set of names, does not reach. */
void llvm_keep_reachable(LLVMModuleRef module, GHashTable *roots);
