#include "case.h"

#include "base/cursor.h"

#include <inttypes.h>

enum { WORD = sizeof(uint64_t), SHORTEST_ZERO_RUN = 4, NEAR = 1 << 16 };

static const struct {
    const char *keyword;
    size_t number_count;
    bool has_data; // and not text
} kinds[PIECE_KIND_COUNT] = {
    [PIECE_COMMENT] = {"#", 0, false},
    [PIECE_ARCH] = {"arch", 0, false},
    [PIECE_FRAME] = {"frame", 0, false},
    [PIECE_END] = {"end", 0, false},
    [PIECE_REGISTERS] = {"registers", 0, true},
    [PIECE_STACK] = {"stack", 1, true},
    [PIECE_MAPPING] = {"mapping", 2, false},
    [PIECE_MEMORY] = {"memory", 1, true},
    [PIECE_MODULE] = {"module", 4, false},
    [PIECE_DUMP_FUNCTION] = {"dump-function", 2, false},
    [PIECE_MAP_FUNCTION] = {"map-function", 2, false},
    [PIECE_SYMBOL] = {"symbol", 2, false},
    [PIECE_EXPORT] = {"export", 1, false},
    [PIECE_TIER] = {"tier", 0, false},
    [PIECE_CODE] = {"code", 1, true},
    [PIECE_EH_FRAME] = {"eh-frame", 1, true},
};

void case_deinit(struct replay_case *saved)
{
    vec_each (piece, &saved->pieces)
        buffer_deinit(&piece->bytes);
    vec_deinit(&saved->pieces);
}

void case_add(struct replay_case *saved, struct piece piece, struct span bytes)
{
    buffer_append(&piece.bytes, bytes.data, bytes.size);
    vec_push(&saved->pieces, piece);
}

struct span case_find(const struct replay_case *saved, enum piece_kind kind)
{
    vec_each (piece, &saved->pieces) {
        if (piece->kind == kind)
            return buffer_span(&piece->bytes);
    }
    return span_of("");
}

const struct piece *case_end_of_owned(const struct replay_case *saved, const struct piece *owner)
{
    const struct piece *end = owner + 1;
    while (end <= vec_last(&saved->pieces) && end->kind >= PIECE_FIRST_OWNED)
        end++;
    return end;
}

static bool parse_hex_bytes(struct cursor token, struct buffer *bytes)
{
    while (cursor_left(&token)) {
        struct cursor digits = cursor_split(&token, 2);
        buffer_u8(bytes, (uint8_t)cursor_hex(&digits));
        if (digits.failed || cursor_left(&digits))
            return false;
    }
    return true;
}

static bool parse_data(struct cursor *line, struct buffer *bytes)
{
    while (cursor_left(line) && bytes->count <= LARGEST_PIECE) {
        if (cursor_accept(line, "\"")) {
            struct span text = cursor_until(line, '"');
            buffer_append(bytes, text.data, text.size);
            buffer_u8(bytes, 0);
        } else if (cursor_accept(line, "=")) {
            buffer_u64(bytes, cursor_hex(line));
        } else if (cursor_accept(line, "z")) {
            uint64_t count = cursor_hex(line);
            vec_extend(bytes, bytes->count + MIN(count, LARGEST_PIECE + 1));
        } else if (!parse_hex_bytes(cursor_over(cursor_until(line, ' ')), bytes)) {
            return false;
        }
        cursor_blanks(line);
    }
    return bytes->count <= LARGEST_PIECE;
}

static bool parse_line(struct replay_case *saved, struct cursor line)
{
    struct span keyword = cursor_until(&line, ' ');
    struct piece piece = {0};
    while (piece.kind < PIECE_KIND_COUNT && !span_is(keyword, kinds[piece.kind].keyword))
        piece.kind++;
    if (piece.kind == PIECE_KIND_COUNT)
        return false;
    if (kinds[piece.kind].number_count && saved->pieces.count && cursor_accept(&line, "+"))
        piece.address = vec_last(&saved->pieces)->address;
    uint64_t *numbers[] = {&piece.address, &piece.size, &piece.bias, &piece.entry};
    for (size_t i = 0; i < kinds[piece.kind].number_count; i++) {
        *numbers[i] += cursor_hex(&line);
        cursor_blanks(&line);
    }
    bool has_data = kinds[piece.kind].has_data;
    case_add(saved, piece, has_data ? span_of("") : cursor_rest(&line));
    return (!has_data || parse_data(&line, &vec_last(&saved->pieces)->bytes)) && !line.failed;
}

bool case_parse(struct replay_case *saved, struct span text, struct error *error)
{
    struct cursor lines = cursor_over(text);
    for (size_t number = 1; cursor_left(&lines); number++) {
        struct span whole = cursor_until(&lines, '\n');
        whole.size -= span_ends_with(whole, span_of("\r"));
        struct cursor line = cursor_over(whole);
        cursor_blanks(&line);
        if (cursor_left(&line) && !parse_line(saved, line))
            return error_set(error, "line %zu is not in the format of docs/replay.md", number);
    }
    return true;
}

static size_t count_zeros(struct span bytes)
{
    size_t count = 0;
    while (count < bytes.size && !bytes.data[count])
        count++;
    return count;
}

static bool is_c_string(struct span bytes)
{
    for (size_t i = 0; i + 1 < bytes.size; i++) {
        if (bytes.data[i] < ' ' || bytes.data[i] > '~' || bytes.data[i] == '"')
            return false;
    }
    return bytes.size > 2 && !bytes.data[bytes.size - 1];
}

// Words are for what looks like addresses and small numbers, which are hard to read as bytes.
static void format_data(const struct piece *piece, struct buffer *text)
{
    bool may_have_words = piece->kind != PIECE_CODE && piece->kind != PIECE_EH_FRAME;
    struct cursor data = cursor_over(buffer_span(&piece->bytes));
    if (piece->bytes.items && is_c_string(buffer_span(&piece->bytes))) {
        buffer_format(text, " \"%s\"", piece->bytes.items);
        return;
    }
    for (bool is_in_bytes = false; cursor_left(&data);) {
        struct cursor ahead = data, rest = data;
        uint64_t word = cursor_u64(&ahead);
        size_t zeros = count_zeros(cursor_rest(&rest));
        bool is_word = may_have_words && !ahead.failed && word >> 48 == 0 &&
                       (piece->address + data.offset) % WORD == 0;
        zeros -= is_word ? zeros % WORD : 0;
        if (zeros >= SHORTEST_ZERO_RUN) {
            buffer_format(text, " z%zx", zeros);
            cursor_skip(&data, zeros);
        } else if (is_word) {
            buffer_format(text, " =%" PRIx64, word);
            data = ahead;
        } else {
            buffer_format(text, is_in_bytes ? "%02x" : " %02x", cursor_u8(&data));
        }
        is_in_bytes = zeros < SHORTEST_ZERO_RUN && !is_word;
    }
}

void case_format(const struct replay_case *saved, struct buffer *text)
{
    vec_each (piece, &saved->pieces) {
        buffer_format(text, "%s%s", piece->kind >= PIECE_FIRST_OWNED ? "  " : "",
                      kinds[piece->kind].keyword);
        uint64_t numbers[] = {piece->address, piece->size, piece->bias, piece->entry};
        bool is_near = piece > saved->pieces.items && piece->kind == PIECE_MEMORY &&
                       piece->address - piece[-1].address < NEAR;
        numbers[0] -= is_near ? piece[-1].address : 0;
        for (size_t i = 0; i < kinds[piece->kind].number_count; i++)
            buffer_format(text, " %s%" PRIx64, is_near ? "+" : "", numbers[i]);
        if (kinds[piece->kind].has_data)
            format_data(piece, text);
        else if (piece->bytes.count)
            buffer_format(text, " %.*s", SPAN_ARGS(buffer_span(&piece->bytes)));
        buffer_u8(text, '\n');
    }
}
