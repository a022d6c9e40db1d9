#include "fuzz.h"

#include "base/io.h"
#include "inspect/inspection.h"

#include <sys/mman.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's name for a replacement
int __wrap_io_reopen_regular(int path_fd);

// Inputs name sources and debug files. A result must not depend on what this machine has there.
int __wrap_io_reopen_regular(int path_fd)
{
    io_close(&path_fd);
    return -1;
}
// NOLINTEND(bugprone-reserved-identifier)

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, condition);
    abort();
}

void fuzz_touch(struct span bytes)
{
    free(memory_copy(bytes.data, bytes.size));
}

int fuzz_file(struct span bytes)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(io_write_all(fd, bytes));
    return fd;
}

static ssize_t check_output(void *cookie, const char *text, size_t size)
{
    (void)cookie;
    for (size_t i = 0; i < size; i++)
        REQUIRE(text[i] == '\n' || ((uint8_t)text[i] >= ' ' && text[i] != 0x7f));
    return (ssize_t)size;
}

FILE *fuzz_terminal(void)
{
    static FILE *stream;
    if (stream)
        fflush(stream);
    else
        stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = check_output});
    return stream;
}

void fuzz_inspect(struct span bytes)
{
    CLEANUP(inspection_deinit) struct inspection inspection;
    inspection_init(&inspection, bytes);
    CLEANUP(printer_deinit) struct printer printer = {fuzz_terminal(), .width = bytes.size % 100};
    inspection_print(&printer, &inspection, (struct inspection_style){.shows_lines = true});
    inspection_write_json(printer.stream, &inspection);
    fflush(printer.stream);
}
