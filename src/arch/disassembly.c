#include "arch/disassembly.h"

enum { LONGEST_DATA_PIECE = 8 };

enum mark { UNCLAIMED, STARTS_INSTRUCTION, INSIDE_INSTRUCTION };

struct splitter {
    const struct arch *arch;
    struct span code;
    uint64_t address;
    uint8_t *marks;
};

// Decodes an instruction that lies wholly in unclaimed bytes.
static bool decode_free(const struct splitter *splitter, size_t offset,
                        struct instruction *instruction)
{
    size_t room = 0;
    while (room < LONGEST_INSTRUCTION && offset + room < splitter->code.size &&
           splitter->marks[offset + room] == UNCLAIMED)
        room++;
    if (!room)
        return false;
    struct span bytes = {splitter->code.data + offset, room};
    return !arch_is_at_zeros(splitter->arch, bytes) &&
           splitter->arch->decode(bytes, splitter->address + offset, instruction);
}

static void claim(struct splitter *splitter, size_t offset, size_t size)
{
    memset(splitter->marks + offset, INSIDE_INSTRUCTION, size);
    splitter->marks[offset] = STARTS_INSTRUCTION;
}

static void follow_control(struct splitter *splitter, code_offsets *waiting)
{
    while (waiting->count) {
        size_t offset = waiting->items[--waiting->count];
        struct instruction instruction = {0};
        while (!instruction_ends_block(&instruction) &&
               decode_free(splitter, offset, &instruction)) {
            claim(splitter, offset, instruction.size);
            offset += instruction.size;
            if (instruction.target - splitter->address < splitter->code.size)
                vec_push(waiting, (uint32_t)(instruction.target - splitter->address));
        }
    }
}

// What is left may be reached through a table of jumps. A stretch counts as code if it decodes
// cleanly up to a jump, a return or known code.
static void sweep_gaps(struct splitter *splitter)
{
    for (size_t start = 0; start < splitter->code.size;) {
        size_t end = start;
        struct instruction instruction = {0};
        while (!instruction_ends_block(&instruction) && decode_free(splitter, end, &instruction))
            end += instruction.size;
        bool is_code = instruction_ends_block(&instruction) || end == splitter->code.size ||
                       splitter->marks[end] == STARTS_INSTRUCTION;
        for (; is_code && start < end && decode_free(splitter, start, &instruction);
             start += instruction.size)
            claim(splitter, start, instruction.size);
        start = instruction_ends_block(&instruction) ? end : end + 1;
    }
}

static void list_pieces(const struct splitter *splitter, code_pieces *pieces)
{
    struct span code = splitter->code;
    for (uint32_t offset = 0; offset < code.size;) {
        struct code_piece piece = {.offset = offset, .size = 1};
        piece.is_data =
            splitter->marks[offset] != STARTS_INSTRUCTION ||
            !splitter->arch->decode((struct span){code.data + offset, code.size - offset},
                                    splitter->address + offset, &piece.instruction);
        if (!piece.is_data)
            piece.size = piece.instruction.size;
        while (piece.is_data && piece.size < LONGEST_DATA_PIECE &&
               offset + piece.size < code.size && splitter->marks[offset + piece.size] == UNCLAIMED)
            piece.size++;
        vec_push(pieces, piece);
        offset += piece.size;
    }
}

void disassembly_split(const struct arch *arch, struct span code, uint64_t address,
                       const code_offsets *known_starts, code_pieces *pieces)
{
    pieces->count = 0;
    AUTO_FREE uint8_t *marks = memory_zeroed(code.size, 1);
    struct splitter splitter = {arch, code, address, marks};
    code_offsets waiting = {0};
    vec_each (offset, known_starts) {
        struct instruction instruction;
        if (!decode_free(&splitter, *offset, &instruction))
            continue;
        claim(&splitter, *offset, instruction.size);
        if (!instruction_ends_block(&instruction))
            vec_push(&waiting, *offset + instruction.size);
        if (instruction.target - address < code.size)
            vec_push(&waiting, (uint32_t)(instruction.target - address));
    }
    vec_push(&waiting, 0);
    follow_control(&splitter, &waiting);
    vec_deinit(&waiting);
    sweep_gaps(&splitter);
    list_pieces(&splitter, pieces);
}

void disassembly_format(const struct arch *arch, struct span code, uint64_t address,
                        const struct code_piece *piece, enum assembly_syntax syntax,
                        const char *target, struct buffer *text)
{
    struct span bytes = {code.data + piece->offset, piece->size};
    if (!piece->is_data && arch->format(bytes, address + piece->offset, syntax,
                                        piece->instruction.target ? target : NULL, text))
        return;
    for (size_t i = 0; i < bytes.size; i++)
        buffer_format(text, "%s0x%02x", i ? ", " : ".byte ", (uint8_t)bytes.data[i]);
}
