// A table of lines, in the format of each version of CPython. Its objects are in the replay cases.
#include "fuzz.h"
#include "runtimes/python/lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    position_lines lines = {0};
    for (uint32_t minor = 9; minor <= 11; minor++) {
        python_lines_decode(minor, (struct span){(const char *)data, size}, 100, &lines);
        vec_each (entry, &lines)
            REQUIRE(entry->line && (entry == lines.items || entry[-1].position <= entry->position));
    }
    vec_deinit(&lines);
    return 0;
}
