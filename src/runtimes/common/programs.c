#include "runtimes/common/programs.h"

#include "base/cursor.h"
#include "base/io.h"
#include "symbols/elf_file.h"

#include <fcntl.h>
#include <unistd.h>

enum { LONGEST_SCRIPT = 64 << 10, LONGEST_FIRST_LINE = 256 };

static char *find_on_path(const struct command *command, const char *name)
{
    if (strchr(name, '/'))
        return realpath(name, NULL);
    struct cursor directories = cursor_over(span_of(command_get_variable(command, "PATH")));
    while (cursor_left(&directories)) {
        struct span directory = cursor_until(&directories, ':');
        AUTO_FREE char *path = memory_format("%.*s/%s", SPAN_ARGS(directory), name);
        if (access(path, X_OK) == 0)
            return realpath(path, NULL);
    }
    return NULL;
}

char *program_find(const struct command *command, const char *name)
{
    vec_each (argument, &command->arguments) {
        if (span_is(span_base_name(span_of(*argument)), name))
            return find_on_path(command, *argument);
    }
    return find_on_path(command, name);
}

static int open_regular(const char *path)
{
    return path ? io_reopen_regular(open(path, O_PATH | O_CLOEXEC)) : -1;
}

bool program_lacks_text(const char *path, const char *text)
{
    int fd = open_regular(path);
    struct elf_file *file = fd >= 0 ? elf_file_create(fd) : NULL;
    GElf_Shdr header;
    Elf_Scn *constants = file ? elf_file_find_section(file, ".rodata", &header) : NULL;
    bool lacks = constants && !span_contains(elf_file_section_bytes(constants), text);
    elf_file_destroy(file);
    return lacks;
}

static bool script_mentions(const char *path, const char *text)
{
    AUTO_CLOSE int fd = open_regular(path);
    AUTO_BUFFER start = {0};
    if (fd < 0 || !io_read_at(fd, 0, LONGEST_SCRIPT, &start))
        return false;
    struct cursor lines = cursor_over(buffer_span(&start));
    struct span first = cursor_until(&lines, '\n');
    bool is_script = (span_starts_with(first, "#!") && span_contains(first, "sh")) ||
                     span_ends_with(span_of(path), span_of(".sh"));
    return is_script && span_contains(buffer_span(&start), text);
}

bool program_mentions(const struct command *command, const char *text)
{
    char *const *arguments = command->arguments.items;
    AUTO_FREE char *program = find_on_path(command, arguments[0]);
    return command_count_arguments_with(command, text) || script_mentions(program, text) ||
           (command->arguments.count > 1 && script_mentions(arguments[1], text));
}

bool program_is_script_for(const struct command *command, const char *interpreter)
{
    AUTO_FREE char *program = find_on_path(command, command->arguments.items[0]);
    AUTO_CLOSE int fd = open_regular(program);
    AUTO_BUFFER start = {0};
    if (fd < 0 || !io_read_at(fd, 0, LONGEST_FIRST_LINE, &start))
        return false;
    struct cursor lines = cursor_over(buffer_span(&start));
    if (!cursor_accept(&lines, "#!"))
        return false;
    for (struct cursor words = cursor_over(cursor_until(&lines, '\n')); cursor_left(&words);) {
        if (span_is(span_base_name(cursor_until(&words, ' ')), interpreter))
            return true;
    }
    return false;
}
