// One function of over 10,000 instructions, nearly all inlined. It is valid C and C++.
// The tests look for the comments in capitals. Usage: inlined SECONDS
#include "inlined.h"
#include "cpu_time.h"

#include <stdlib.h>

#define ROUNDS_4(key)                                                                              \
    value = round_of(round_of(round_of(round_of(value, key), (key) + 1), (key) + 2), (key) + 3);
#define ROUNDS_16(key) ROUNDS_4(key) ROUNDS_4((key) + 4) ROUNDS_4((key) + 8) ROUNDS_4((key) + 12)
#define ROUNDS_64(key)                                                                             \
    ROUNDS_16(key) ROUNDS_16((key) + 16) ROUNDS_16((key) + 32) ROUNDS_16((key) + 48)

__attribute__((noinline)) static uint64_t digest(uint64_t value)
{
    ROUNDS_64(100) // DIGEST
    ROUNDS_64(200)
    ROUNDS_64(300)
    ROUNDS_64(400)
    ROUNDS_64(500)
    ROUNDS_64(600)
    ROUNDS_64(700)
    ROUNDS_64(800)
    return value;
}

int main(int count, char **arguments)
{
    FOR_CPU_SECONDS (count > 1 ? strtod(arguments[1], NULL) : 0) {
        for (int i = 0; i < 100; i++) {
            digest(next_slice()); // CALL
            sink = 0;             // AFTER
        }
    }
    return 0;
}
