// Compiles a file of LLVM IR with LLJIT, announces the code through libjitscope, and runs its main.
//
//     clang-19 -O2 -g -fomit-frame-pointer -S -emit-llvm program.c
//     jitscope record -- orc_host program.ll [ARG...]
#include <jitscope_llvm.h>

#include <llvm-c/IRReader.h>
#include <llvm-c/Target.h>

#include <stdlib.h>

static void check(LLVMErrorRef error)
{
    if (error) {
        fprintf(stderr, "orc_host: %s\n", LLVMGetErrorMessage(error));
        exit(1);
    }
}

static void warn(int status)
{
    if (status)
        fprintf(stderr, "orc_host: profiling: %s\n", jitscope_strerror(status));
}

static LLVMModuleRef read_module(LLVMContextRef context, const char *path)
{
    LLVMMemoryBufferRef text;
    LLVMModuleRef module;
    char *message;
    if (LLVMCreateMemoryBufferWithContentsOfFile(path, &text, &message) ||
        LLVMParseIRInContext(context, text, &module, &message)) {
        fprintf(stderr, "orc_host: cannot read %s: %s\n", path, message);
        exit(1);
    }
    return module;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        fprintf(stderr, "Usage: orc_host FILE.ll [ARG...]\n");
        return 2;
    }
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMInitializeNativeAsmParser();
    LLVMOrcLLJITRef jit;
    check(LLVMOrcCreateLLJIT(&jit, NULL));

    struct jitscope *profiler;
    struct jitscope_llvm adapter;
    warn(jitscope_open(NULL, &profiler));
    check(jitscope_llvm_attach(&adapter, profiler, jit, 0));

    LLVMOrcThreadSafeContextRef context = LLVMOrcCreateNewThreadSafeContext();
    LLVMModuleRef module = read_module(LLVMOrcThreadSafeContextGetContext(context), arguments[1]);
    jitscope_llvm_prepare(&adapter, module);
    check(LLVMOrcLLJITAddLLVMIRModule(jit, LLVMOrcLLJITGetMainJITDylib(jit),
                                      LLVMOrcCreateNewThreadSafeModule(module, context)));
    LLVMOrcDisposeThreadSafeContext(context);

    LLVMOrcExecutorAddress address;
    check(jitscope_llvm_lookup(&adapter, &address, "main"));
    warn(adapter.status);
    int status = ((int (*)(int, char **))(uintptr_t)address)(count - 1, arguments + 1);

    jitscope_close(profiler);
    check(LLVMOrcDisposeLLJIT(jit));
    return status;
}
