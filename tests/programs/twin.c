// Spends SECONDS in a function named TWIN. With a second argument, it first waits for a line.
#include "cpu_time.h"

#include <stdio.h>

void TWIN(uint64_t turns);

__attribute__((noinline)) void TWIN(uint64_t turns)
{
    for (volatile uint64_t turn = turns; turn; turn--) {
    }
}

int main(int count, char **arguments)
{
    if (count < 2)
        return 2;
    if (count > 2) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    FOR_CPU_SECONDS (strtod(arguments[1], NULL))
        TWIN(4 * next_slice());
    return 0;
}
