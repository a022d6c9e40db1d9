/* Attaches libjitscope to an LLJIT, through LLVM's C API (version 18 or later).
 * Link with libjitscope-object and your own LLVM.
 *
 *     struct jitscope_llvm adapter;
 *     jitscope_llvm_attach(&adapter, profiler, jit, 0);
 *     jitscope_llvm_prepare(&adapter, module);           // before adding each module
 *     jitscope_llvm_lookup(&adapter, &address, "main");  // in place of LLVMOrcLLJITLookup
 *
 * The C API has no callback for when an object has been linked. So this has LLVM list its objects
 * for debuggers, debug sections and all, and announces what is new in that list after a lookup.
 *
 * With a NULL profiler, it leaves the JIT as it is. One thread at a time may use an adapter. */
#ifndef JITSCOPE_LLVM_H
#define JITSCOPE_LLVM_H

#include <jitscope.h>

#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/LLJITUtils.h>

#include <stdio.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The GDB JIT interface, under names that cannot clash with LLVM's own headers. */
struct jitscope_gdb_entry {
    const struct jitscope_gdb_entry *older, *newer;
    const char *object;
    uint64_t size;
};

extern struct jitscope_gdb_descriptor {
    uint32_t version, action;
    const struct jitscope_gdb_entry *relevant, *newest;
} jitscope_gdb_descriptor __asm__("__jit_debug_descriptor");

struct jitscope_llvm {
    struct jitscope *profiler;
    LLVMOrcLLJITRef jit;
    uint32_t flags; /* enum jitscope_object_flag */
    int status;     /* the last failure to announce something, or 0 */
    const struct jitscope_gdb_entry *announced;
};

/* Call it before adding any code. It fails if the JIT does not link with JITLink. */
static inline LLVMErrorRef jitscope_llvm_attach(struct jitscope_llvm *adapter,
                                                struct jitscope *profiler, LLVMOrcLLJITRef jit,
                                                uint32_t flags)
{
    LLVMErrorRef error = profiler ? LLVMOrcLLJITEnableDebugSupport(jit) : LLVMErrorSuccess;
    adapter->profiler = error ? NULL : profiler;
    adapter->jit = jit;
    adapter->flags = flags;
    adapter->status = 0;
    adapter->announced = __atomic_load_n(&jitscope_gdb_descriptor.newest, __ATOMIC_ACQUIRE);
    return error;
}

/* More than the unwind data of a function is likely to need. Its size is not known until the code
 * has been laid out, and grows with each epilogue and each call that pushes arguments. */
static inline unsigned jitscope_llvm_estimate_room(LLVMValueRef function)
{
    unsigned room = 192;
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        room += 16;
        for (LLVMValueRef each = LLVMGetFirstInstruction(block); each;
             each = LLVMGetNextInstruction(each)) {
            if ((LLVMIsACallInst(each) || LLVMIsAInvokeInst(each)) &&
                LLVMGetNumArgOperands(each) > 6)
                room += 4 * LLVMGetNumArgOperands(each);
        }
    }
    return (room + 63) / 64 * 64; /* so that the code keeps its place in a cache line */
}

/* Asks for unwind data that holds at every instruction. If a jitdump is being written for perf, it
 * also leaves the room that perf needs, as padding before each function. Neither changes the code
 * that runs. Call it after optimising the module. */
static inline void jitscope_llvm_prepare(const struct jitscope_llvm *adapter, LLVMModuleRef module)
{
    if (!adapter->profiler || adapter->flags & JITSCOPE_NO_UNWIND_INFO)
        return;
    const LLVMAttributeIndex whole_function = ~0U;
    const char *padding = "patchable-function-prefix";
    const unsigned asynchronous = 2;
    LLVMContextRef context = LLVMGetModuleContext(module);
    unsigned uwtable = LLVMGetEnumAttributeKindForName("uwtable", (unsigned)strlen("uwtable"));
    unsigned room = 256; /* for the last function of whatever lies before this object */
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
         function = LLVMGetNextFunction(function)) {
        if (LLVMIsDeclaration(function))
            continue;
        LLVMAddAttributeAtIndex(function, whole_function,
                                LLVMCreateEnumAttribute(context, uwtable, asynchronous));
        if (!(jitscope_outputs(adapter->profiler) & JITSCOPE_JITDUMP))
            continue;
        char number[16];
        snprintf(number, sizeof number, "%u", room);
        if (!LLVMGetStringAttributeAtIndex(function, whole_function, padding,
                                           (unsigned)strlen(padding)))
            LLVMAddAttributeAtIndex(function, whole_function,
                                    LLVMCreateStringAttribute(context, padding,
                                                              (unsigned)strlen(padding), number,
                                                              (unsigned)strlen(number)));
        room = jitscope_llvm_estimate_room(function);
    }
}

/* Announces the objects that have been linked since the last call, and returns `status`. A JIT that
 * compiles lazily calls this itself. So does one that is about to remove code. */
static inline int jitscope_llvm_announce(struct jitscope_llvm *adapter)
{
    if (!adapter->profiler)
        return 0;
    const struct jitscope_gdb_entry *newest =
        __atomic_load_n(&jitscope_gdb_descriptor.newest, __ATOMIC_ACQUIRE);
    for (const struct jitscope_gdb_entry *entry = newest; entry && entry != adapter->announced;
         entry = entry->older) {
        struct jitscope_object object;
        memset(&object, 0, sizeof object);
        object.struct_size = sizeof object;
        object.data = entry->object;
        object.size = entry->size;
        object.flags = adapter->flags;
        int status = jitscope_announce_object(adapter->profiler, &object);
        adapter->status = status ? status : adapter->status;
    }
    adapter->announced = newest;
    return adapter->status;
}

static inline LLVMErrorRef jitscope_llvm_lookup(struct jitscope_llvm *adapter,
                                                LLVMOrcExecutorAddress *address, const char *name)
{
    LLVMErrorRef error = LLVMOrcLLJITLookup(adapter->jit, address, name);
    if (!error)
        jitscope_llvm_announce(adapter);
    return error;
}

#ifdef __cplusplus
}
#endif

#endif
