// A large program has millions of tokens. So the scanner goes from one bracket, literal or comment
// to the next, and looks back at the words only where they decide something.
#include "runtimes/node/classes.h"

enum { DEEPEST_NESTING = 1000 };

enum bracket_role {
    BRACKET_PLAIN,
    BRACKET_CLASS_BODY,
    BRACKET_SUBSTITUTION, // in a template
};

struct bracket {
    char closer;
    enum bracket_role role;
    size_t start;
    struct text_range class_name;
    // A class has begun directly inside it, whose body is the next brace.
    bool awaits_body;
    struct text_range awaited_name;
};

struct scanner {
    const uint16_t *units;
    size_t count, offset;
    size_t comments_start, comments_end;      // the last run of them
    size_t literal_end;                       // of the last
    size_t closed_start;                      // of the last bracket that was closed
    struct bracket brackets[DEEPEST_NESTING]; // the first stands for the script
    size_t depth;
    class_members *members;
    bool has_failed;
};

static const uint16_t class_keyword[] = {'c', 'l', 'a', 's', 's'};

// 0 outside the text, on either side.
static uint16_t unit_at(const struct scanner *scanner, size_t offset)
{
    return offset < scanner->count ? scanner->units[offset] : 0;
}

static uint16_t peek(const struct scanner *scanner, size_t ahead)
{
    return unit_at(scanner, scanner->offset + ahead);
}

static bool is_at_end(const struct scanner *scanner)
{
    return scanner->offset >= scanner->count;
}

static bool is_space(uint16_t unit)
{
    return unit <= ' ' || (unit >= 0x80 && !is_word_character(unit));
}

// Where the token before `offset` ends.
static size_t previous_end(const struct scanner *scanner, size_t offset)
{
    while (offset && offset != scanner->comments_end && is_space(unit_at(scanner, offset - 1)))
        offset--;
    return offset == scanner->comments_end ? scanner->comments_start : offset;
}

static uint16_t previous_unit(const struct scanner *scanner, size_t offset)
{
    return unit_at(scanner, previous_end(scanner, offset) - 1);
}

// Empty if the token before `offset` is no word.
static struct text_range previous_word(const struct scanner *scanner, size_t offset)
{
    size_t end = previous_end(scanner, offset), start = end;
    while (is_word_character(unit_at(scanner, start - 1)))
        start--;
    return (struct text_range){(uint32_t)start, (uint32_t)(end - start)};
}

static bool is_word(const struct scanner *scanner, struct text_range range, const char *word)
{
    size_t same = 0;
    while (same < range.size && scanner->units[range.start + same] == word[same])
        same++;
    return same == range.size && !word[same];
}

// Whether one of these keywords comes before `offset`, and not a property of that name.
static bool follows(const struct scanner *scanner, size_t offset, const char *const *keywords)
{
    struct text_range word = previous_word(scanner, offset);
    while (*keywords && !is_word(scanner, word, *keywords))
        keywords++;
    return *keywords && previous_unit(scanner, word.start) != '.';
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

// After a value, a slash divides.
static bool starts_pattern(const struct scanner *scanner, size_t slash)
{
    size_t end = previous_end(scanner, slash);
    uint16_t last = unit_at(scanner, end - 1);
    if (is_word_character(last))
        return follows(scanner, slash,
                       WORDS("return", "typeof", "case", "in", "of", "instanceof", "void", "throw",
                             "new", "delete", "else", "do", "yield", "await", "default"));
    if (last == ')')
        return follows(scanner, scanner->closed_start, WORDS("if", "while", "for", "with"));
    // As in `count++ / 2`.
    if (last == '+' || last == '-')
        return unit_at(scanner, end - 2) != last;
    return last != ']' && (!end || end != scanner->literal_end);
}

static void open_bracket(struct scanner *scanner, char closer, enum bracket_role role,
                         struct text_range class_name)
{
    if (scanner->depth + 1 == DEEPEST_NESTING)
        scanner->has_failed = true;
    else
        scanner->brackets[++scanner->depth] =
            (struct bracket){closer, role, scanner->offset - 1, .class_name = class_name};
}

// These two begin after the opening character.
static void skip_quoted(struct scanner *scanner, uint16_t closer)
{
    bool is_in_set = false;
    for (uint16_t unit; !is_at_end(scanner) && (unit = peek(scanner, 0)) != '\n';) {
        scanner->offset++;
        if (unit == closer && !is_in_set) {
            scanner->literal_end = scanner->offset;
            return;
        }
        if (unit == '\\')
            scanner->offset += 1U + (peek(scanner, 0) == '\r' && peek(scanner, 1) == '\n');
        else if (closer == '/' && (unit == '[' || unit == ']'))
            is_in_set = unit == '[';
    }
    scanner->has_failed = true;
}

// This goes as far as the template's end, or its next substitution.
static void skip_template(struct scanner *scanner)
{
    while (!is_at_end(scanner)) {
        uint16_t unit = peek(scanner, 0);
        bool is_substitution = unit == '$' && peek(scanner, 1) == '{';
        scanner->offset += 1U + (unit == '\\' || is_substitution);
        if (is_substitution)
            open_bracket(scanner, '}', BRACKET_SUBSTITUTION, (struct text_range){0});
        else if (unit == '`')
            scanner->literal_end = scanner->offset;
        if (is_substitution || unit == '`')
            return;
    }
    scanner->has_failed = true;
}

static bool skip_comment(struct scanner *scanner)
{
    uint16_t first = peek(scanner, 0), second = peek(scanner, 1);
    bool is_line = (first == '/' && second == '/') || (first == '#' && second == '!');
    if (!is_line && (first != '/' || second != '*'))
        return false;
    scanner->comments_start = previous_end(scanner, scanner->offset);
    size_t end = scanner->offset + 2;
    while (end < scanner->count &&
           (is_line ? scanner->units[end] != '\n'
                    : scanner->units[end] != '*' || unit_at(scanner, end + 1) != '/'))
        end++;
    scanner->offset = scanner->comments_end = end + (is_line ? 0 : 2);
    return true;
}

static void close_bracket(struct scanner *scanner, uint16_t closer)
{
    const struct bracket *bracket = &scanner->brackets[scanner->depth];
    scanner->has_failed |= bracket->closer != closer;
    if (scanner->has_failed)
        return;
    scanner->depth--;
    scanner->closed_start = bracket->start;
    if (bracket->role == BRACKET_SUBSTITUTION)
        skip_template(scanner);
}

static void take_sign(struct scanner *scanner)
{
    struct bracket *outer = &scanner->brackets[scanner->depth];
    struct text_range none = {0};
    size_t start = scanner->offset++;
    uint16_t sign = scanner->units[start];
    switch (sign) {
    case '(':
        if (outer->role == BRACKET_CLASS_BODY && outer->class_name.size)
            vec_push(scanner->members, (struct class_member){(uint32_t)start, outer->class_name});
        open_bracket(scanner, ')', BRACKET_PLAIN, none);
        break;
    case '[':
        open_bracket(scanner, ']', BRACKET_PLAIN, none);
        break;
    case '{':
        open_bracket(scanner, '}', outer->awaits_body ? BRACKET_CLASS_BODY : BRACKET_PLAIN,
                     outer->awaited_name);
        outer->awaits_body = false;
        break;
    case ')':
    case ']':
    case '}':
        close_bracket(scanner, sign);
        break;
    case '`':
        skip_template(scanner);
        break;
    default:
        if (sign == '/' ? starts_pattern(scanner, start) : sign != '#')
            skip_quoted(scanner, sign);
    }
}

// `class` may be a property's name too. A class without a name takes that of its variable.
static void take_class(struct scanner *scanner)
{
    size_t start = scanner->offset;
    scanner->offset += ARRAY_LENGTH(class_keyword);
    uint16_t before = previous_unit(scanner, start);
    if (is_word_character(unit_at(scanner, start - 1)) || is_word_character(peek(scanner, 0)) ||
        before == '.' || before == '#')
        return;
    struct bracket *outer = &scanner->brackets[scanner->depth];
    outer->awaited_name = before == '=' ? previous_word(scanner, previous_end(scanner, start) - 1)
                                        : (struct text_range){0};
    while (!is_at_end(scanner) && (is_space(peek(scanner, 0)) || skip_comment(scanner)))
        scanner->offset += is_space(peek(scanner, 0));
    struct text_range next = {(uint32_t)scanner->offset, 0};
    while (is_word_character(peek(scanner, next.size)))
        next.size++;
    outer->awaits_body = next.size || peek(scanner, 0) == '{';
    if (next.size && !is_word(scanner, next, "extends"))
        outer->awaited_name = next;
}

// Where those five letters come next, in a word or not. The text's end if they do not.
static size_t find_keyword(const struct scanner *scanner)
{
    const char *text = (const char *)scanner->units, *found;
    size_t size = scanner->count * sizeof *scanner->units;
    for (size_t from = scanner->offset * sizeof *scanner->units;
         from < size &&
         (found = memmem(text + from, size - from, class_keyword, sizeof class_keyword));
         from++) {
        from = (size_t)(found - text);
        if (from % sizeof *scanner->units == 0)
            return from / sizeof *scanner->units;
    }
    return scanner->count;
}

static void skip_to_sign(struct scanner *scanner, size_t limit)
{
    static const bool is_sign[0x80] = {
        ['('] = 1, [')'] = 1, ['['] = 1,  [']'] = 1, ['{'] = 1, ['}'] = 1,
        ['`'] = 1, ['"'] = 1, ['\''] = 1, ['/'] = 1, ['#'] = 1};
    size_t offset = scanner->offset;
    while (offset < limit && (scanner->units[offset] >= 0x80 || !is_sign[scanner->units[offset]]))
        offset++;
    scanner->offset = offset;
}

void classes_find_members(const utf16_text *script, class_members *members)
{
    members->count = 0;
    AUTO_FREE struct scanner *scanner = memory_zeroed(1, sizeof *scanner);
    scanner->units = script->items;
    scanner->count = script->count;
    scanner->members = members;
    size_t keyword = find_keyword(scanner);
    if (keyword == script->count)
        return;
    while (!scanner->has_failed) {
        keyword = keyword < scanner->offset ? find_keyword(scanner) : keyword;
        skip_to_sign(scanner, keyword);
        if (is_at_end(scanner))
            break;
        if (scanner->offset == keyword)
            take_class(scanner);
        else if (!skip_comment(scanner))
            take_sign(scanner);
    }
    if (scanner->has_failed || scanner->depth)
        members->count = 0;
}
