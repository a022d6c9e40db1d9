// HotSpot. It is read from outside: see reader.h. With --setup, it is also given the agent.
#include "runtimes/common/programs.h"
#include "runtimes/common/runtime.h"
#include "runtimes/hotspot/agent_file.h"
#include "runtimes/hotspot/agent_protocol.h"
#include "runtimes/hotspot/reader.h"
#include "runtimes/hotspot/structs.h"

#include <ctype.h>

#define TOOL_OPTIONS "JAVA_TOOL_OPTIONS"

// Where this is wrongly false, the JVM is attached to instead.
static bool may_start_jvm(const struct command *command)
{
    struct span program = span_base_name(span_of(command->arguments.items[0]));
    if (span_starts_with(program, "node") || span_is(program, "npm"))
        return false;
    AUTO_FREE char *java = program_find(command, "java");
    return java || command_count_arguments_with(command, "java") ||
           *command_get_variable(command, "JAVA_HOME");
}

// Such a JVM refuses to start with an agent.
static bool may_write_archive(const struct command *command)
{
    for (const char *const *flag =
             STRINGS("-Xshare:dump", "-XX:ArchiveClassesAtExit", "-XX:+AutoCreateSharedArchive",
                     "-XX:+RecordDynamicDumpInfo", "-XX:AOT");
         *flag; flag++) {
        if (program_mentions(command, *flag) ||
            strstr(command_get_variable(command, TOOL_OPTIONS), *flag))
            return true;
    }
    return false;
}

// Where it does nothing, each JVM is attached to instead, or the reason is given.
static void add_agent(struct command *command, const char *words)
{
    AUTO_BUFFER path = {0};
    if (!may_start_jvm(command) || may_write_archive(command) || !jvm_agent_find_lasting(&path))
        return;
    AUTO_FREE char *option = memory_format("-agentpath:%s=%s", buffer_text(&path), words);
    const char *options = command_get_variable(command, TOOL_OPTIONS);
    AUTO_FREE char *joined = memory_format("%s%s%s", options, *options ? " " : "", option);
    // A JVM says on its standard error that it has picked up the variable.
    if (span_is(span_base_name(span_of(command->arguments.items[0])), "java"))
        command_insert_argument(command, 1, option);
    else
        command_set_variable(command, TOOL_OPTIONS, joined);
}

static const char *set_up(struct command *command)
{
    add_agent(command, AGENT_OPTION_LAUNCHED);
    return NULL;
}

static void set_up_events(struct command *command, vm_event_set events)
{
    AUTO_FREE char *words = memory_format(AGENT_OPTION_EVENTS "%u", events);
    add_agent(command, words);
}

// The name of a hidden class, such as a lambda's, ends in a number that differs from run to run.
static void append_without_addresses(struct buffer *output, struct span name)
{
    for (struct cursor text = cursor_over(name); cursor_left(&text);) {
        struct cursor ahead = text;
        uint8_t separator = cursor_u8(&ahead);
        if (strchr("./+", separator) && isdigit(cursor_peek(&ahead)) && cursor_hex(&ahead) &&
            cursor_peek(&ahead) == '.')
            text = ahead;
        else
            buffer_u8(output, cursor_u8(&text));
    }
}

// The agent writes `a.B.c(int)`, and the JVM's own perf map puts the result's type before that.
static bool parse_method(struct span announced, struct code_name *name)
{
    const char *parenthesis = memchr(announced.data, '(', announced.size);
    if (!parenthesis || !span_ends_with(announced, span_of(")")))
        return false;
    struct span method = {announced.data, (size_t)(parenthesis - announced.data)};
    const char *space = memchr(method.data, ' ', method.size);
    // Kotlin allows spaces in a method's name. The last dot comes before those.
    const char *dot = memrchr(method.data, '.', method.size);
    if (!dot)
        return false;
    if (space && space < dot)
        method = (struct span){space + 1, (size_t)(parenthesis - space - 1)};
    append_without_addresses(&name->function, method);
    name->parameters =
        (struct span){parenthesis, (size_t)(announced.data + announced.size - parenthesis)};
    return true;
}

static bool parse_name(struct span announced, struct code_name *name)
{
    if (!announced.size || parse_method(announced, name))
        return announced.size;
    // What follows these says only which of many it is.
    static const char *const families[] = {"I2C/C2I adapters", "StubRoutines"};
    struct span stub = announced;
    for (size_t i = 0; i < ARRAY_LENGTH(families); i++)
        stub = span_starts_with(announced, families[i]) ? span_of(families[i]) : stub;
    buffer_append(&name->function, stub.data, stub.size);
    name->is_runtime = true;
    return true;
}

const struct runtime hotspot_runtime = {
    .name = "Java",
    .exported_symbol = HOTSPOT_TABLE_SYMBOL,
    .baseline_tiers = STRINGS("C1"),
    .call_resolvers =
        STRINGS("resolve_static_call", "resolve_virtual_call", "resolve_opt_virtual_call"),
    .name_syntax = NAMES_ANY_REMAINING,
    .reader = &hotspot_reader,
    // A JVM knows only a class's package and its file's name.
    .source_roots =
        STRINGS("src/main/java/", "src/test/java/", "src/main/kotlin/", "src/main/scala/", "src/"),
    .source_archives = STRINGS("../src.zip", "../../../../src.zip"),
    .traits = IS_SET_UP_ON_REQUEST,
    .start_up = {"Threads::create_vm", "JNI_CreateJavaVM"},
    .set_up = set_up,
    .set_up_events = set_up_events,
    .parse_name = parse_name,
    .vocabulary =
        {
            .modules = STRINGS("libjvm.so", "libjli.so"),
            .interpreter = STRINGS("JavaCalls::call_helper"),
            .collector = STRINGS("VM_G1*::doit", "VM_*GC*::doit", "VM_*Collect*::doit",
                                 "G1*Task::work", "G1ConcurrentRefine*", "G1YoungCollector::*"),
            .compiler = STRINGS("CompileBroker::invoke_compiler_on_method"),
            .services =
                STRINGS("InterpreterRuntime::*", "SharedRuntime::resolve*",
                        "SharedRuntime::handle_*", "OptoRuntime::*", "Runtime1::*",
                        "Deoptimization::*", "SystemDictionary::*", "SafepointSynchronize::*"),
            .collector_threads =
                STRINGS("GC Thread#*", "G1 *", "ZWorker*", "ZDriver*", "XWorker*", "Shenandoah*"),
            .compiler_threads = STRINGS("C1 CompilerThre*", "C2 CompilerThre*", "JVMCI*"),
            .library_functions =
                STRINGS("java.*", "javax.*", "jdk.*", "sun.*", "com.sun.*", "jakarta.*", "kotlin.*",
                        "kotlinx.*", "scala.*", "clojure.*", "groovy.*", "org.apache.*",
                        "org.springframework.*", "org.hibernate.*", "org.eclipse.*", "org.slf4j.*",
                        "io.netty.*", "com.fasterxml.*", "com.google.common.*"),
        },
};
