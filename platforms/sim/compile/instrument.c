/* Calls of the simulator that are added to the user's code. instructions/library.c has the other
 * end of each. */
#include "platforms/sim/compile/translate.h"

#include <string.h>

#define CHECK_ARRAY "cordon_sim_check_array"
#define CHECK_PRODUCT "cordon_sim_check_product"

enum { MAX_INDEX_DEPTH = 8 };

/* Clang gives the end of such a function the line of its body's brace or last statement. After a
 * call that does not return, the added call is never reached. */
void instrument_missing_returns(LLVMModuleRef module, LLVMValueRef function)
{
    if (llvm.GetTypeKind(llvm.GetReturnType(llvm.GlobalGetValueType(function))) == LLVMVoidTypeKind)
        return;
    GPtrArray *instructions = llvm_instructions(function);
    for (guint i = 0; i < instructions->len; i++)
        if (llvm_opcode(instructions->pdata[i]) == LLVMUnreachable)
            llvm_call(llvm_before(instructions->pdata[i]), module, "cordon_sim_missing_return",
                      (LLVMValueRef[]){NULL});
}

/* The source text from a location to the end of its line; empty for a library's. */
static const char *text_at(const Translation *translation, LLVMMetadataRef location)
{
    static GHashTable *lines_of_file;
    if (!lines_of_file)
        lines_of_file = g_hash_table_new(NULL, NULL);
    const char *file = places_file(translation, location);
    GPtrArray *lines = g_hash_table_lookup(lines_of_file, file);
    if (!lines) {
        char *text = NULL;
        g_hash_table_insert(lines_of_file, (char *)file, lines = g_ptr_array_new());
        if (places_is_users(translation, file))
            g_file_get_contents(file, &text, NULL, NULL);
        while (text)
            g_ptr_array_add(lines, strsep(&text, "\n"));
    }
    unsigned line = llvm.DILocationGetLine(location) - 1;
    unsigned column = llvm.DILocationGetColumn(location) - 1;
    return line < lines->len && column < strlen(lines->pdata[line])
               ? (const char *)lines->pdata[line] + column
               : "";
}

/* The bitcode has the same jump for `return` as for the end of a block, so the source must tell. A
 * jump inside a macro is given the benefit of the doubt. */
void instrument_returns(const Translation *translation, LLVMValueRef function)
{
    if (llvm.GetTypeKind(llvm.GetReturnType(llvm.GlobalGetValueType(function))) != LLVMVoidTypeKind)
        return;
    GPtrArray *instructions = llvm_instructions(function);
    for (guint i = 0; i < instructions->len; i++) {
        LLVMValueRef jump = instructions->pdata[i];
        LLVMMetadataRef location = llvm.InstructionGetDebugLoc(jump);
        bool is_jump = llvm_opcode(jump) == LLVMBr && llvm.GetNumOperands(jump) == 1;
        if (!location || !(is_jump || llvm_opcode(jump) == LLVMRet))
            continue;
        const char *text = text_at(translation, location);
        const char *target = is_jump ? llvm_name(llvm.GetOperand(jump, 0)) : "";
        bool is_in_macro = g_ascii_isupper(*text) && !g_str_has_suffix(target, ".cond") &&
                           !g_str_has_suffix(target, ".inc") && !g_str_has_suffix(target, ".body");
        if (g_str_has_prefix(text, "return") || is_in_macro)
            llvm_call(llvm_before(jump), translation->device, "cordon_sim_return",
                      (LLVMValueRef[]){NULL});
    }
}

static LLVMValueRef base_of(LLVMValueRef pointer, bool *is_constant)
{
    for (pointer = llvm_strip_casts(pointer); llvm_opcode(pointer) == LLVMGetElementPtr;
         pointer = llvm_strip_casts(llvm.GetOperand(pointer, 0)))
        for (int i = 1; i < llvm.GetNumOperands(pointer); i++)
            *is_constant &= llvm.IsAConstantInt(llvm.GetOperand(pointer, i)) != NULL;
    return pointer;
}

/* A tag's second operand is the type that is copied, whose third is its mangled name. */
static bool is_of_vector(LLVMValueRef tag)
{
    static GRegex *vectors;
    if (!vectors)
        vectors = g_regex_new("^_ZTS\\d+(u?(char|short|int|long|longlong)[24]|(float|double)[24]|"
                              "__half2|__(nv|hip)_bfloat162)$",
                              0, 0, NULL);
    LLVMValueRef type = tag && llvm.GetNumOperands(tag) > 1 ? llvm.GetOperand(tag, 1) : NULL;
    unsigned length = 0;
    const char *name = type && llvm.GetNumOperands(type) > 2
                           ? llvm.GetMDString(llvm.GetOperand(type, 2), &length)
                           : NULL;
    return name && g_regex_match_full(vectors, name, length, 0, 0, NULL, NULL);
}

/* For `*(float4 *)&tile[i]`, clang goes by the alignment of the array's elements. nvcc trusts the
 * cast, and makes one access that faults if the address is misaligned. */
void instrument_copies(LLVMValueRef function)
{
    unsigned type_kind = llvm.GetMDKindID("tbaa", strlen("tbaa"));
    unsigned fields_kind = llvm.GetMDKindID("tbaa.struct", strlen("tbaa.struct"));
    GPtrArray *instructions = llvm_instructions(function);
    for (guint i = 0; i < instructions->len; i++) {
        LLVMValueRef at = instructions->pdata[i];
        bool is_vector = llvm.IsAMemCpyInst(at) && is_of_vector(llvm.GetMetadata(at, type_kind));
        for (unsigned end = 0; is_vector && end < 2; end++)
            if (llvm.IsAGlobalVariable(base_of(llvm.GetOperand(at, end), &(bool){true})))
                llvm.SetInstrParamAlignment(
                    at, end + 1, MIN(llvm.ConstIntGetSExtValue(llvm.GetOperand(at, 2)), 16));
        llvm.SetMetadata(at, type_kind, NULL);
        llvm.SetMetadata(at, fields_kind, NULL);
    }
}

/* The distance in bytes from base_of(pointer). The builder folds it if it is constant. */
static LLVMValueRef build_offset(LLVMBuilderRef builder, LLVMTargetDataRef layout,
                                 LLVMValueRef pointer)
{
    pointer = llvm_strip_casts(pointer);
    if (llvm_opcode(pointer) != LLVMGetElementPtr)
        return llvm_integer(64, 0);
    LLVMValueRef offset = build_offset(builder, layout, llvm.GetOperand(pointer, 0));
    LLVMTypeRef type = llvm.GetGEPSourceElementType(pointer);
    for (int i = 1; i < llvm.GetNumOperands(pointer); i++) {
        LLVMValueRef index = llvm.GetOperand(pointer, i), step = NULL;
        if (i > 1 && llvm.GetTypeKind(type) == LLVMStructTypeKind) {
            unsigned member = (unsigned)llvm.ConstIntGetSExtValue(index);
            step = llvm_integer(64, (int64_t)llvm.OffsetOfElement(layout, type, member));
            type = llvm.StructGetTypeAtIndex(type, member);
        } else {
            type = i > 1 ? llvm.GetElementType(type) : type;
            step = llvm.BuildMul(builder,
                                 llvm.BuildIntCast2(builder, index, llvm.TypeOf(offset), true, ""),
                                 llvm_integer(64, (int64_t)llvm.ABISizeOfType(layout, type)), "");
        }
        offset = llvm.BuildAdd(builder, offset, step, "");
    }
    return offset;
}

static bool is_inside(LLVMValueRef offset, LLVMValueRef last)
{
    return llvm.IsAConstantInt(offset) && llvm.ConstIntGetSExtValue(offset) >= 0 &&
           llvm.ConstIntGetSExtValue(offset) <= llvm.ConstIntGetSExtValue(last);
}

/* A thread's arrays end up side by side on its stack, or in registers, so the simulator cannot tell
 * by an address which one was meant. */
static void check_array(const Translation *translation, LLVMValueRef access, LLVMValueRef pointer,
                        LLVMValueRef array, int64_t bytes)
{
    LLVMTargetDataRef layout = llvm.GetModuleDataLayout(translation->device);
    LLVMTypeRef type = llvm.GetAllocatedType(array);
    int64_t size = (int64_t)llvm.ABISizeOfType(layout, type);
    LLVMBuilderRef builder = llvm_before(access);
    LLVMValueRef offset = build_offset(builder, layout, pointer);
    LLVMValueRef last = llvm_integer(64, size - bytes);
    if (is_inside(offset, last) || !llvm.IsAConstantInt(llvm.GetOperand(array, 0)))
        return;
    json_t *arrays = json_object_get(translation->description, "arrays");
    LLVMValueRef number = llvm_integer(32, (int64_t)json_array_size(arrays));
    json_array_append_new(arrays,
                          json_pack("{so sI sI}", "name", json_text(llvm_plain_name(array)),
                                    "bytes", (json_int_t)size, "element_bytes",
                                    (json_int_t)llvm_element_bytes(translation->device, type)));
    llvm_call(builder, translation->device, CHECK_ARRAY,
              (LLVMValueRef[]){offset, last, number, NULL});
}

/* Follows an index back through plain arithmetic to its signed 32-bit products. A mask or a
 * remainder ends the search, since hashes overflow on purpose. */
static void check_products(LLVMModuleRef module, LLVMValueRef access, LLVMValueRef value, int depth)
{
    LLVMOpcode opcode = llvm.IsAInstruction(value) ? llvm_opcode(value) : 0;
    if (depth > MAX_INDEX_DEPTH ||
        (opcode != LLVMGetElementPtr && opcode != LLVMSExt && opcode != LLVMZExt &&
         opcode != LLVMAdd && opcode != LLVMSub && opcode != LLVMMul && opcode != LLVMSDiv))
        return;
    for (int i = 0; i < llvm.GetNumOperands(value); i++)
        check_products(module, access, llvm.GetOperand(value, i), depth + 1);
    if (opcode != LLVMMul || !llvm.GetNSW(value) ||
        llvm.TypeOf(value) != llvm.TypeOf(llvm_integer(32, 0)))
        return;
    LLVMValueRef left = llvm.GetOperand(value, 0), right = llvm.GetOperand(value, 1);
    LLVMBuilderRef builder = llvm_before(access);
    llvm.SetCurrentDebugLocation2(builder, llvm.InstructionGetDebugLoc(value));
    llvm_call(builder, module, CHECK_PRODUCT, (LLVMValueRef[]){left, right, NULL});
}

static void check_access(const Translation *translation, LLVMValueRef access, LLVMValueRef pointer,
                         int64_t bytes, bool is_inlined)
{
    bool is_constant = true;
    LLVMValueRef base = base_of(pointer, &is_constant);
    if (llvm.IsAAllocaInst(base) && (is_constant || is_inlined))
        check_array(translation, access, pointer, base, bytes);
    /* A variable is too small for an overflow to go unnoticed. */
    else if (is_inlined && !llvm.IsAGlobalVariable(base))
        check_products(translation->device, access, pointer, 0);
}

/* The address of a load or a store, and its size; NULL for any other instruction. */
static LLVMValueRef address_of(LLVMModuleRef module, LLVMValueRef at, int64_t *bytes)
{
    bool is_store = llvm_opcode(at) == LLVMStore;
    if (!is_store && llvm_opcode(at) != LLVMLoad)
        return NULL;
    LLVMTypeRef type = llvm.TypeOf(is_store ? llvm.GetOperand(at, 0) : at);
    *bytes = (int64_t)llvm.ABISizeOfType(llvm.GetModuleDataLayout(module), type);
    return llvm.GetOperand(at, is_store);
}

void instrument_indices(const Translation *translation, LLVMValueRef function, bool is_inlined)
{
    GPtrArray *instructions = llvm_instructions(function);
    for (guint i = 0; i < instructions->len; i++) {
        int64_t bytes = 0;
        LLVMValueRef at = instructions->pdata[i];
        LLVMValueRef address = address_of(translation->device, at, &bytes);
        if (address) {
            check_access(translation, at, address, bytes, is_inlined);
        } else if (llvm.IsAMemCpyInst(at) && llvm.IsAConstantInt(llvm.GetOperand(at, 2))) {
            for (unsigned end = 0; end < 2; end++)
                check_access(translation, at, llvm.GetOperand(at, end),
                             llvm.ConstIntGetSExtValue(llvm.GetOperand(at, 2)), is_inlined);
        }
    }
}

void instrument_drop_proven(LLVMModuleRef module)
{
    GPtrArray *calls = llvm_calls(llvm.GetNamedFunction(module, CHECK_ARRAY));
    for (guint i = 0; i < calls->len; i++)
        if (is_inside(llvm.GetOperand(calls->pdata[i], 0), llvm.GetOperand(calls->pdata[i], 1)))
            llvm.InstructionEraseFromParent(calls->pdata[i]);
}

static void tell_of_access(LLVMModuleRef module, LLVMValueRef access, LLVMValueRef pointer,
                           LLVMValueRef bytes, bool is_write)
{
    bool is_strong =
        !llvm.IsAMemIntrinsic(access) && (llvm.GetVolatile(access) || llvm.GetOrdering(access));
    if (!llvm.IsAAllocaInst(base_of(pointer, &(bool){true})))
        llvm_call(llvm_before(access), module, "cordon_sim_host_access",
                  (LLVMValueRef[]){pointer, bytes, llvm_integer(32, is_write),
                                   llvm_integer(32, is_strong), NULL});
}

void instrument_host_accesses(LLVMModuleRef module, LLVMValueRef function)
{
    GPtrArray *instructions = llvm_instructions(function);
    for (guint i = 0; i < instructions->len; i++) {
        int64_t bytes = 0;
        LLVMValueRef at = instructions->pdata[i], address = address_of(module, at, &bytes);
        if (address)
            tell_of_access(module, at, address, llvm_integer(64, bytes),
                           llvm_opcode(at) == LLVMStore);
        for (unsigned end = 0; llvm.IsAMemIntrinsic(at) && end < 2; end++)
            if (llvm.GetTypeKind(llvm.TypeOf(llvm.GetOperand(at, end))) == LLVMPointerTypeKind)
                tell_of_access(module, at, llvm.GetOperand(at, end), llvm.GetOperand(at, 2), !end);
    }
}
