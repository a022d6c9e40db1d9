#include "reduce.h"

#include "base/cursor.h"
#include "play.h"

// A larger piece is a table, whose every entry matters up to the last that does.
enum { WORD = sizeof(uint64_t), LARGEST_BLANKED = 4096 };

struct reducer {
    struct replay_case *saved;
    struct outcome wanted;
    bool needs_copies;
    bool keeps_exports; // without one, each replay may search the whole module for it
};

static bool replays_the_same(const struct reducer *reducer, const struct replay_case *trial)
{
    const struct outcome *wanted = &reducer->wanted;
    CLEANUP(outcome_deinit) struct outcome got = {0};
    play_case(trial, WALKER_COPY, &got);
    if (got.end != wanted->end ||
        !span_same(buffer_span(&got.frames), buffer_span(&wanted->frames)) ||
        !span_same(buffer_span(&got.sites), buffer_span(&wanted->sites)))
        return false;
    CLEANUP(outcome_deinit) struct outcome in_bpf = {0};
    play_case(trial, WALKER_BPF, &in_bpf);
    return in_bpf.is_copied == reducer->needs_copies &&
           span_same(buffer_span(&in_bpf.frames), buffer_span(&wanted->frames));
}

static bool may_drop(const struct reducer *reducer, const struct piece *piece)
{
    return piece->kind > PIECE_STACK && !(reducer->keeps_exports && piece->kind == PIECE_EXPORT);
}

static bool try_dropping(struct reducer *reducer, size_t first, size_t end)
{
    struct replay_case *saved = reducer->saved, trial = {0};
    for (size_t i = 0; i < saved->pieces.count; i++) {
        if (i < first || i >= end || !may_drop(reducer, &saved->pieces.items[i]))
            vec_push(&trial.pieces, saved->pieces.items[i]);
    }
    if (trial.pieces.count == saved->pieces.count || !replays_the_same(reducer, &trial)) {
        vec_deinit(&trial.pieces);
        return false;
    }
    for (size_t i = first; i < end; i++) {
        if (may_drop(reducer, &saved->pieces.items[i]))
            buffer_deinit(&saved->pieces.items[i].bytes);
    }
    vec_deinit(&saved->pieces);
    *saved = trial;
    return true;
}

// The later half goes first, so that the earlier one's indices still hold.
static void drop_pieces(struct reducer *reducer, size_t first, size_t end)
{
    if (try_dropping(reducer, first, end) || end - first < 2)
        return;
    drop_pieces(reducer, first + (end - first) / 2, end);
    drop_pieces(reducer, first, first + (end - first) / 2);
}

static void cut_short(struct reducer *reducer, struct buffer *bytes)
{
    size_t too_short = 0, enough = bytes->count;
    while (enough - too_short > 1) {
        bytes->count = too_short + (enough - too_short) / 2;
        if (replays_the_same(reducer, reducer->saved))
            enough = bytes->count;
        else
            too_short = bytes->count;
    }
    bytes->count = enough;
}

static void blank_words(struct reducer *reducer, char *bytes, size_t size)
{
    if (span_is_zeros((struct span){bytes, size}))
        return;
    AUTO_FREE char *original = memory_copy(bytes, size);
    memset(bytes, 0, size);
    if (replays_the_same(reducer, reducer->saved))
        return;
    memcpy(bytes, original, size);
    size_t half = (size / WORD + 1) / 2 * WORD;
    if (size > WORD) {
        blank_words(reducer, bytes, half);
        blank_words(reducer, bytes + half, size - half);
    }
}

static bool is_executable(const struct replay_case *saved, uint64_t address)
{
    vec_each (piece, &saved->pieces) {
        if (piece->kind == PIECE_MAPPING && address - piece->address < piece->size)
            return true;
    }
    return false;
}

static bool points_into(struct span words, const struct piece *piece)
{
    for (struct cursor rest = cursor_over(words); cursor_left(&rest);) {
        if (cursor_u64(&rest) - piece->address < piece->bytes.count)
            return true;
    }
    return false;
}

// Such code stays whole, since zeros can give the right rule for the wrong reason.
static bool is_running_code(const struct replay_case *saved, const struct piece *piece)
{
    return is_executable(saved, piece->address) &&
           (points_into(case_find(saved, PIECE_REGISTERS), piece) ||
            points_into(case_find(saved, PIECE_STACK), piece));
}

void reduce_case(struct replay_case *saved)
{
    struct reducer reducer = {.saved = saved, .keeps_exports = true};
    play_case(saved, WALKER_COPY, &reducer.wanted);
    CLEANUP(outcome_deinit) struct outcome in_bpf = {0};
    play_case(saved, WALKER_BPF, &in_bpf);
    reducer.needs_copies = in_bpf.is_copied;
    drop_pieces(&reducer, 0, saved->pieces.count);
    vec_each (piece, &saved->pieces) {
        bool is_data = piece->kind == PIECE_STACK || piece->kind == PIECE_MEMORY;
        bool may_blank = is_data && !is_running_code(saved, piece);
        // A number that is read in part looks the same if its other bytes are zeros.
        if ((is_data || piece->kind == PIECE_CODE) && piece->bytes.count > WORD)
            cut_short(&reducer, &piece->bytes);
        if (may_blank && piece->bytes.count > WORD &&
            (piece->kind == PIECE_STACK || piece->bytes.count <= LARGEST_BLANKED))
            blank_words(&reducer, piece->bytes.items, piece->bytes.count);
    }
    reducer.keeps_exports = false;
    drop_pieces(&reducer, 0, saved->pieces.count);
    outcome_deinit(&reducer.wanted);
}
