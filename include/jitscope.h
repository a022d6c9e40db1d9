/* libjitscope: tells profilers about the code that a JIT generates.
 *
 *     struct jitscope *profiler;
 *     jitscope_open(NULL, &profiler);
 *     ...
 *     struct jitscope_function function = {sizeof function, "name", code, code_size};
 *     jitscope_announce(profiler, &function, NULL);
 *     ...
 *     jitscope_close(profiler);
 *
 * Nothing is written unless the options, JITSCOPE_OUTPUT or `jitscope record` ask for it. The
 * handle is otherwise NULL, which every function accepts and ignores.
 *
 * A handle may be used from many threads at once, and in a forked child, which gets files of its
 * own. No function may be called from a signal handler. None prints, aborts or keeps a pointer.
 *
 * Functions return 0, a negative errno, or an enum jitscope_error. A struct that starts with
 * `struct_size` may grow: set that to its size, and leave the fields that you do not use zero. */
#ifndef JITSCOPE_H
#define JITSCOPE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITSCOPE_API __attribute__((visibility("default")))

enum jitscope_error {
    /* After these two, the code has been announced without the part that is wrong. */
    JITSCOPE_BAD_DEBUG_INFO = -5000,
    JITSCOPE_BAD_UNWIND_INFO = -5001,

    JITSCOPE_BAD_OBJECT = -5002,
    JITSCOPE_BAD_ENVIRONMENT = -5003
};

/* A constant string for any status. */
JITSCOPE_API const char *jitscope_strerror(int status);

/* ---- Opening and closing ---- */

struct jitscope;

enum jitscope_output {
    JITSCOPE_JITDUMP = 1,  /* DIRECTORY/jitscope-PID-XXXXXX/jit-PID.dump */
    JITSCOPE_PERF_MAP = 2, /* /tmp/perf-PID.map, which holds only names */
    JITSCOPE_RECORDER = 4  /* a temporary dump that `jitscope record` asks for, and removes */
};

struct jitscope_options {
    size_t struct_size;
    uint32_t outputs; /* in addition to those that the environment asks for */
    int32_t pid;      /* the process that runs the code; 0 for the caller's */
    /* For the dump. By default $JITSCOPE_DIRECTORY, else $JITDUMPDIR, else /tmp. */
    const char *directory;
};

/* `options` may be NULL. `*profiler` becomes NULL if this fails, or if no output is asked for. */
JITSCOPE_API int jitscope_open(const struct jitscope_options *options, struct jitscope **profiler);
/* No other thread may be using the handle. The files stay. */
JITSCOPE_API void jitscope_close(struct jitscope *profiler);

/* The enum jitscope_output values that are on. JITSCOPE_RECORDER goes off when the recording ends.
 * If nothing else is on, announcing then returns -EPIPE, and the handle may as well be closed. */
JITSCOPE_API uint32_t jitscope_outputs(struct jitscope *profiler);
/* NULL if there is none, or if a forked child's own could not be made. It lasts until the handle is
 * closed or the process forks. */
JITSCOPE_API const char *jitscope_dump_path(struct jitscope *profiler);

/* ---- Functions ---- */

/* A call that was inlined. Calls are numbered from 1, and 0 is the function itself. */
struct jitscope_inline {
    const char *name; /* of the function that was called */
    const char *file; /* where the call is, */
    uint32_t line;
    uint32_t caller; /* and in which earlier call */
};

/* The source of the code from `offset` up to the next entry's. */
struct jitscope_line {
    uint32_t offset;
    uint32_t line; /* from 1; 0 for code that has none */
    const char *file;
    uint32_t column;  /* from 1, or 0 */
    uint32_t inlined; /* the innermost call that the code belongs to */
};

/* Text that `jitscope annotate` shows above some instructions, such as their IR. It may have
 * several lines. Remarks may overlap, and may come in any order. */
struct jitscope_remark {
    uint32_t offset, size;
    const char *text;
};

/* The registers that a step can name on x86-64, numbered as in DWARF. */
enum jitscope_register {
    JITSCOPE_RAX,
    JITSCOPE_RDX,
    JITSCOPE_RCX,
    JITSCOPE_RBX,
    JITSCOPE_RSI,
    JITSCOPE_RDI,
    JITSCOPE_RBP,
    JITSCOPE_R8 = 8,
    JITSCOPE_R9,
    JITSCOPE_R10,
    JITSCOPE_R11,
    JITSCOPE_R12,
    JITSCOPE_R13,
    JITSCOPE_R14,
    JITSCOPE_R15
};

/* On aarch64, xN is the number N. */
enum jitscope_aarch64_register { JITSCOPE_FP = 29, JITSCOPE_LR = 30 };

/* An instruction that does several things has a step for each, all at one offset. */
enum jitscope_step_kind {
    JITSCOPE_PUSH = 1,       /* push REGISTER; of a pair, the one at the higher address is first */
    JITSCOPE_POP,            /* pop REGISTER */
    JITSCOPE_GROW_STACK,     /* sub rsp, BYTES; negative for an add */
    JITSCOPE_SET_FRAME,      /* mov rbp, rsp; the stack pointer may then change without steps */
    JITSCOPE_RESTORE_STACK,  /* mov rsp, rbp; a `leave` is this and a pop */
    JITSCOPE_REMEMBER_FRAME, /* before an epilogue that is not the function's end, */
    JITSCOPE_RECALL_FRAME,   /* and after its return */
    JITSCOPE_STORE_CALLER_RBP,                            /* mov [rsp + BYTES], rbp */
    JITSCOPE_STORE_CALLER_FP = JITSCOPE_STORE_CALLER_RBP, /* str x29, [sp, #BYTES] */
    JITSCOPE_STORE_RETURN_ADDRESS,                        /* str x30, [sp, #BYTES] */
    JITSCOPE_SET_FRAME_AT,                                /* add x29, sp, #BYTES */
    JITSCOPE_RELOAD /* a load of REGISTER from where it was saved, which leaves the stack as it is
                     */
};

/* What an instruction does to the stack frame. */
struct jitscope_step {
    uint32_t offset; /* of the instruction's end */
    uint32_t kind;   /* an enum jitscope_step_kind */
    int32_t value;   /* its REGISTER or BYTES */
};

struct jitscope_function {
    size_t struct_size;
    const char *name;
    const void *code; /* NULL to have it read from the process that runs it */
    size_t code_size;
    uint64_t address; /* where it runs; 0 if that is at `code` */
    const char *tier; /* tells a function's compilations apart, such as "baseline" */

    const struct jitscope_line *lines; /* in order of offset */
    size_t line_count;
    const struct jitscope_inline *inlines;
    size_t inline_count;

    /* Unwind data is either steps, in order of offset. A function that never moves the stack
     * pointer has a pointer here all the same, and a count of 0. */
    const struct jitscope_step *steps;
    size_t step_count;
    /* Or an .eh_frame section, of which the FDEs that start in the function are taken. */
    const void *eh_frame;
    size_t eh_frame_size;
    uint64_t eh_frame_address; /* what its relative pointers assume; 0 if that is `eh_frame` */

    const struct jitscope_remark *remarks;
    size_t remark_count;
};

/* Call this when the code is final, and before it runs. It replaces whatever was announced at those
 * addresses. `id` may be NULL: it is only needed for a move. */
JITSCOPE_API int jitscope_announce(struct jitscope *profiler,
                                   const struct jitscope_function *function, uint64_t *id);
/* The function with this id was at `from`, and is now as `function` says. */
JITSCOPE_API int jitscope_move(struct jitscope *profiler, uint64_t id, uint64_t from,
                               const struct jitscope_function *function);

/* The function that starts here is gone. Only a JIT that announces code after it has begun to run
 * needs this: it keeps the old name from the first samples of whatever comes next. */
JITSCOPE_API int jitscope_retire(struct jitscope *profiler, uint64_t address);

/* perf maps a function's unwind data as if it followed the code. This is how many bytes after the
 * code's end no other function may use. It is 0 unless JITSCOPE_JITDUMP is on. With steps, the
 * function needs no address yet. If memory runs out, it is 0 and errno is ENOMEM. */
JITSCOPE_API size_t jitscope_room_after(const struct jitscope *profiler,
                                        const struct jitscope_function *function);

/* ---- Events ---- */

/* Compiled code has met a case that it was not made for, and is being left. */
struct jitscope_deoptimization {
    size_t struct_size;
    uint64_t address;   /* within the check that failed, in a function that was announced */
    const char *reason; /* in a few words that are the same each time, such as "overflow" */
    const char *file;   /* these two may be left out if the function has lines */
    uint32_t line;
    uint32_t reserved;
};

/* Call this before the function is replaced or retired. */
JITSCOPE_API int jitscope_deoptimized(struct jitscope *profiler,
                                      const struct jitscope_deoptimization *deoptimization);

/* The runtime has kept the program from running. Times are nanoseconds of CLOCK_MONOTONIC. */
struct jitscope_pause {
    size_t struct_size;
    const char *kind; /* such as "young" or "full" */
    uint64_t start;
    uint64_t end; /* 0 for now */
};

/* Call this once the pause is over. */
JITSCOPE_API int jitscope_paused(struct jitscope *profiler, const struct jitscope_pause *pause);

/* ---- Whole objects, in libjitscope-object ---- */

enum jitscope_object_flag {
    JITSCOPE_NO_DEBUG_INFO = 1,
    JITSCOPE_NO_UNWIND_INFO = 2,
    /* Take the code from the object even if it is relocatable: the JIT has linked it in place. */
    JITSCOPE_CODE_FROM_OBJECT = 4
};

/* An ELF object for this processor that has been given its addresses: a shared object or an
 * executable, or a relocatable object whose section headers say where each section went, as is
 * given to GDB. */
struct jitscope_object {
    size_t struct_size;
    const void *data;
    size_t size;
    uint64_t bias; /* is added to every address in it */
    uint32_t flags;
    uint32_t reserved;
    const char *tier;
};

/* Announces every function, with its lines, inlined calls and part of .eh_frame. */
JITSCOPE_API int jitscope_announce_object(struct jitscope *profiler,
                                          const struct jitscope_object *object);

#ifdef __cplusplus
}
#endif

#endif
