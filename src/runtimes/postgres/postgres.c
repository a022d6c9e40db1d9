// PostgreSQL, whose JIT announces its code only if the server's settings say so.
#include "runtimes/common/runtime.h"

const struct runtime postgres_runtime = {
    .name = "PostgreSQL",
    .exported_symbol = "PostgresMain",
    .switches = "-c jit_profiling_support=on",
};
