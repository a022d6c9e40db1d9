// A jitdump, with its lines and unwinding records, through the recorder's source and `inspect`.
#include "follow.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span bytes = {(const char *)data, size};
    fuzz_follow(bytes, false);
    fuzz_inspect(bytes);
    return 0;
}
