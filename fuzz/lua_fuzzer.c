// A Lua source file, from which a function's name is taken.
#include "fuzz.h"
#include "runtimes/luajit/names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span source = {(const char *)data, size};
    for (uint32_t line = 1; line <= 3; line++) {
        struct span name = lua_name_on_line(source, line);
        REQUIRE(!name.size ||
                (name.data >= source.data && name.data + name.size <= source.data + size));
        REQUIRE(!span_contains(name, "\n") && !span_contains(name, "("));
    }
    return 0;
}
