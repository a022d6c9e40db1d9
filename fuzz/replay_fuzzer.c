// A replay case: a whole sample with its modules, announced code and runtime's memory, through the
// readers and both walkers. The cases under tests/replay are the seeds.
#include "fuzz.h"
#include "replay/play.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

static void mutate_piece(struct piece *piece, unsigned choice)
{
    uint64_t *numbers[] = {&piece->address, &piece->size, &piece->bias};
    if (piece->bytes.count && choice % 4)
        piece->bytes.count = LLVMFuzzerMutate((uint8_t *)piece->bytes.items, piece->bytes.count,
                                              piece->bytes.capacity);
    else
        LLVMFuzzerMutate((uint8_t *)numbers[choice / 4 % ARRAY_LENGTH(numbers)], sizeof(uint64_t),
                         sizeof(uint64_t));
}

// Most changes to the text would only make it unreadable, so most are made to what it holds.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    ON_OUT_OF_MEMORY {
        abort();
    }
    CLEANUP(case_deinit) struct replay_case saved = {0};
    AUTO_BUFFER text = {0};
    if (seed % 16 && case_parse(&saved, (struct span){(char *)data, size}, &(struct error){0}) &&
        saved.pieces.count) {
        mutate_piece(&saved.pieces.items[(seed >> 12) % saved.pieces.count], seed >> 4);
        case_format(&saved, &text);
    }
    if (!text.count || text.count > capacity)
        return LLVMFuzzerMutate(data, size, capacity);
    memcpy(data, text.items, text.count);
    return text.count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ON_OUT_OF_MEMORY {
        abort();
    }
    CLEANUP(case_deinit) struct replay_case saved = {0};
    if (!case_parse(&saved, (struct span){(const char *)data, size}, &(struct error){0}))
        return 0;
    // The BPF walker starts with copies, so this runs both.
    CLEANUP(outcome_deinit) struct outcome outcome = {0};
    play_case(&saved, WALKER_BPF, &outcome);
    return 0;
}
