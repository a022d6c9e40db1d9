#include "runtimes/node/classes.h"

enum { DEEPEST_NESTING = 1000 };

enum bracket_role {
    BRACKET_PLAIN,
    BRACKET_CONDITION, // as of an `if`, so that a statement follows
    BRACKET_CLASS_BODY,
    BRACKET_SUBSTITUTION, // in a template
};

struct bracket {
    char closer;
    enum bracket_role role;
    struct text_range class_name;
    // A class has begun directly inside it, whose body is the next brace.
    bool awaits_body;
    struct text_range awaited_name;
};

struct token {
    struct text_range range;
    uint16_t sign; // 0 for a word, and a quote for any literal
    bool ends_value;
};

struct scanner {
    const utf16_text *text;
    size_t offset;
    struct token last, before_last;
    struct bracket brackets[DEEPEST_NESTING]; // the first stands for the script
    size_t depth;
    class_members *members;
    bool has_failed;
};

static uint16_t peek(const struct scanner *scanner, size_t ahead)
{
    size_t offset = scanner->offset + ahead;
    return offset < scanner->text->count ? scanner->text->items[offset] : 0;
}

static bool is_at_end(const struct scanner *scanner)
{
    return scanner->offset >= scanner->text->count;
}

static bool is_word(const struct scanner *scanner, struct text_range range, const char *word)
{
    size_t same = 0;
    while (same < range.size && scanner->text->items[range.start + same] == word[same])
        same++;
    return same == range.size && !word[same];
}

static bool is_any_word(const struct scanner *scanner, struct text_range range,
                        const char *const *words)
{
    while (*words && !is_word(scanner, range, *words))
        words++;
    return *words;
}

// Whether the last token is one of these keywords, and not a property of that name.
static bool follows(const struct scanner *scanner, const char *const *keywords)
{
    return !scanner->last.sign && scanner->before_last.sign != '.' &&
           is_any_word(scanner, scanner->last.range, keywords);
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool may_start_pattern(const struct scanner *scanner)
{
    return !scanner->last.ends_value ||
           follows(scanner,
                   WORDS("return", "typeof", "case", "in", "of", "instanceof", "void", "throw",
                         "new", "delete", "else", "do", "yield", "await", "default"));
}

static void open_bracket(struct scanner *scanner, char closer, enum bracket_role role,
                         struct text_range class_name)
{
    if (scanner->depth + 1 == DEEPEST_NESTING)
        scanner->has_failed = true;
    else
        scanner->brackets[++scanner->depth] =
            (struct bracket){closer, role, .class_name = class_name};
}

// These three begin after the opening character.
static void skip_quoted(struct scanner *scanner, uint16_t closer)
{
    bool is_in_set = false;
    for (uint16_t unit; !is_at_end(scanner) && (unit = peek(scanner, 0)) != '\n';) {
        bool is_escaped_line = unit == '\\' && peek(scanner, 1) == '\r' && peek(scanner, 2) == '\n';
        scanner->offset += 1U + (unit == '\\') + is_escaped_line;
        if (unit == closer && !is_in_set)
            return;
        if (closer == '/' && (unit == '[' || unit == ']'))
            is_in_set = unit == '[';
    }
    scanner->has_failed = true;
}

// Returns whether the template has ended, and not only paused for a substitution.
static bool skip_template(struct scanner *scanner)
{
    while (!is_at_end(scanner)) {
        uint16_t unit = peek(scanner, 0);
        bool is_substitution = unit == '$' && peek(scanner, 1) == '{';
        scanner->offset += 1U + (unit == '\\' || is_substitution);
        if (is_substitution)
            open_bracket(scanner, '}', BRACKET_SUBSTITUTION, (struct text_range){0});
        if (is_substitution || unit == '`')
            return !is_substitution;
    }
    scanner->has_failed = true;
    return true;
}

static bool skip_comment(struct scanner *scanner)
{
    uint16_t first = peek(scanner, 0), second = peek(scanner, 1);
    if ((first == '/' && second == '/') || (first == '#' && second == '!')) {
        while (!is_at_end(scanner) && peek(scanner, 0) != '\n')
            scanner->offset++;
    } else if (first == '/' && second == '*') {
        scanner->offset += 2;
        while (!is_at_end(scanner) && (peek(scanner, 0) != '*' || peek(scanner, 1) != '/'))
            scanner->offset++;
        scanner->offset += 2;
    } else {
        return false;
    }
    return true;
}

// Returns whether it ends a value.
static bool close_bracket(struct scanner *scanner, uint16_t closer)
{
    const struct bracket *bracket = &scanner->brackets[scanner->depth];
    scanner->has_failed |= bracket->closer != closer;
    if (scanner->has_failed)
        return false;
    scanner->depth--;
    if (bracket->role == BRACKET_SUBSTITUTION)
        return skip_template(scanner);
    return closer != '}' && bracket->role != BRACKET_CONDITION;
}

// Returns whether it ends a value.
static bool take_sign(struct scanner *scanner, uint16_t sign)
{
    struct bracket *outer = &scanner->brackets[scanner->depth];
    struct text_range none = {0};
    switch (sign) {
    case '(':
        if (outer->role == BRACKET_CLASS_BODY && outer->class_name.size)
            vec_push(scanner->members,
                     (struct class_member){(uint32_t)scanner->offset - 1, outer->class_name});
        bool is_condition = follows(scanner, WORDS("if", "while", "for", "with"));
        open_bracket(scanner, ')', is_condition ? BRACKET_CONDITION : BRACKET_PLAIN, none);
        return false;
    case '[':
        open_bracket(scanner, ']', BRACKET_PLAIN, none);
        return false;
    case '{':
        open_bracket(scanner, '}', outer->awaits_body ? BRACKET_CLASS_BODY : BRACKET_PLAIN,
                     outer->awaited_name);
        outer->awaits_body = false;
        return false;
    case ')':
    case ']':
    case '}':
        return close_bracket(scanner, sign);
    case '`':
        return skip_template(scanner);
    case '+':
    case '-':
        // As in `count++ / 2`.
        if (peek(scanner, 0) != sign)
            return false;
        scanner->offset++;
        return scanner->last.ends_value;
    default:
        if (sign != '"' && sign != '\'' && !(sign == '/' && may_start_pattern(scanner)))
            return false;
        skip_quoted(scanner, sign);
        return true;
    }
}

// `class` may be a property's name too. A class without a name takes that of its variable.
static void note_class(struct scanner *scanner, const struct token *next)
{
    struct bracket *outer = &scanner->brackets[scanner->depth];
    if (scanner->last.sign == 0 && is_word(scanner, scanner->last.range, "class") &&
        outer->awaits_body) {
        outer->awaits_body = !next->sign || next->sign == '{';
        if (!next->sign && !is_word(scanner, next->range, "extends"))
            outer->awaited_name = next->range;
    } else if (!next->sign && is_word(scanner, next->range, "class") && scanner->last.sign != '.' &&
               scanner->last.sign != '#') {
        bool is_assigned = scanner->last.sign == '=' && !scanner->before_last.sign;
        outer->awaits_body = true;
        outer->awaited_name = is_assigned ? scanner->before_last.range : (struct text_range){0};
    }
}

static void take_token(struct scanner *scanner)
{
    struct token token = {{(uint32_t)scanner->offset, 1}, peek(scanner, 0), true};
    scanner->offset++;
    if (is_word_character(token.sign)) {
        for (token.sign = 0; is_word_character(peek(scanner, 0)); token.range.size++)
            scanner->offset++;
    }
    note_class(scanner, &token);
    if (token.sign)
        token.ends_value = take_sign(scanner, token.sign);
    scanner->before_last = scanner->last;
    scanner->last = token;
}

void classes_find_members(const utf16_text *script, class_members *members)
{
    static const uint16_t keyword[] = {'c', 'l', 'a', 's', 's'};
    members->count = 0;
    if (!script->count ||
        !memmem(script->items, script->count * sizeof *keyword, keyword, sizeof keyword))
        return;
    AUTO_FREE struct scanner *scanner = memory_zeroed(1, sizeof *scanner);
    scanner->text = script;
    scanner->members = members;
    scanner->last.sign = scanner->before_last.sign = ';';
    while (!is_at_end(scanner) && !scanner->has_failed) {
        uint16_t unit = peek(scanner, 0);
        if (unit <= ' ' || (unit >= 0x80 && !is_word_character(unit)))
            scanner->offset++;
        else if (!skip_comment(scanner))
            take_token(scanner);
    }
    if (scanner->has_failed || scanner->depth)
        members->count = 0;
}
