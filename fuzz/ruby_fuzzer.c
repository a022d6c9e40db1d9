// The two tables that give a Ruby method's lines. Its objects are in the replay cases.
#include "base/cursor.h"
#include "fuzz.h"
#include "runtimes/ruby/lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint32_t lines[UINT16_MAX];
    struct cursor input = cursor_over((struct span){(const char *)data, size});
    uint16_t count = cursor_u16(&input);
    struct span entries = cursor_array(&input, cursor_u8(&input), RUBY_LINE_ENTRY_SIZE);
    ruby_lines_decode(entries, cursor_rest(&input), count, lines);
    for (size_t i = 0; i < count; i++)
        REQUIRE(lines[i] <= INT32_MAX && (entries.size || !lines[i]));
    return 0;
}
