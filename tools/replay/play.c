#include "play.h"

#include "case_process.h"
#include "recorder.h"

// The BPF walker starts with no rows, and learns them from copies. It then walks the sample twice:
// the second time from its cache, and with the first as the thread's last stack.
enum { MOST_BPF_WALKS = 5, WALKS_WITHOUT_COPY = 2 };

void outcome_deinit(struct outcome *outcome)
{
    buffer_deinit(&outcome->frames);
    buffer_deinit(&outcome->names);
    buffer_deinit(&outcome->sites);
}

static struct thread_state state_of(const struct replay_case *saved)
{
    struct thread_state state = {CASE_PID, CASE_PID, .stack = case_find(saved, PIECE_STACK)};
    struct cursor values = cursor_over(case_find(saved, PIECE_REGISTERS));
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        registers_set(&state.registers, number, cursor_u64(&values));
    return state;
}

// Returns false if it kept needing copies, or its walks differed from each other.
static bool walk_in_bpf(struct recorder *recorder, const struct thread_state *state,
                        struct profile_sample *sample)
{
    uint32_t stacks[WALKS_WITHOUT_COPY];
    size_t count = 0;
    for (int walk = 0; walk < MOST_BPF_WALKS && count < WALKS_WITHOUT_COPY; walk++) {
        if (recorder_walk_in_bpf(recorder, state, sample))
            stacks[count++] = sample->stack;
    }
    return count == WALKS_WITHOUT_COPY && stacks[0] == stacks[1];
}

void play_case(const struct replay_case *saved, enum replay_walker walker, struct outcome *outcome)
{
    CLEANUP(case_process_deinit) struct case_process process = {0};
    CLEANUP(recorder_deinit) struct recorder recorder;
    recorder_init(&recorder);
    case_process_init(&process, saved, &recorder.pipeline);
    struct thread_state state = state_of(saved);
    struct profile_sample sample;
    if (walker == WALKER_BPF)
        outcome->is_copied = !walk_in_bpf(&recorder, &state, &sample);
    else
        sample = recorder_walk_copy(&recorder, &state);
    outcome->end = recorder_describe_end(sample);
    recorder_describe_stack(&recorder, sample, false, &outcome->names);
    recorder_describe_stack(&recorder, sample, true, &outcome->frames);
    recorder_describe_sites(&recorder, CASE_PID, &outcome->sites);
}

bool play_and_check(const struct replay_case *saved, enum replay_walker walker,
                    struct buffer *problem)
{
    struct span arch = case_find(saved, PIECE_ARCH), end = case_find(saved, PIECE_END);
    if (arch_named(arch) != arch_of_host()) {
        buffer_format(problem, "it is for the processor '%.*s'\n", SPAN_ARGS(arch));
        return false;
    }
    AUTO_BUFFER expected = {0};
    vec_each (piece, &saved->pieces) {
        if (piece->kind == PIECE_FRAME)
            buffer_format(&expected, "%.*s\n", SPAN_ARGS(buffer_span(&piece->bytes)));
    }
    CLEANUP(outcome_deinit) struct outcome outcome = {0};
    play_case(saved, walker, &outcome);
    if (!span_same(buffer_span(&expected), buffer_span(&outcome.frames)) ||
        !span_is(end, outcome.end))
        buffer_format(problem, "expected a %.*s stack:\n%sbut got a %s one:\n%s", SPAN_ARGS(end),
                      buffer_text(&expected), outcome.end, buffer_text(&outcome.frames));
    // A walk that leads nowhere always ends in a copy.
    else if (outcome.is_copied && span_is(end, "complete"))
        buffer_format(problem, "it did not settle on those frames without a copy\n");
    return !problem->count;
}
