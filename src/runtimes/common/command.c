#include "runtimes/common/command.h"

#include "base/cursor.h"

// Takes over `text`.
static void insert(string_list *list, size_t index, char *text)
{
    vec_reserve(list, list->count + 2);
    vec_insert(list, index, text);
    list->items[list->count] = NULL;
}

static void init_from_array(string_list *list, char *const *strings)
{
    list->items = memory_zeroed(1, sizeof *list->items);
    for (; strings && *strings; strings++)
        insert(list, list->count, memory_format("%s", *strings));
}

static void init_from_block(string_list *list, struct span block)
{
    init_from_array(list, NULL);
    for (struct cursor cursor = cursor_over(block); cursor_left(&cursor);) {
        struct span text = cursor_until(&cursor, '\0');
        insert(list, list->count, memory_copy(text.data, text.size));
    }
}

void command_init(struct command *command, char *const *arguments, char *const *environment)
{
    *command = (struct command){0};
    init_from_array(&command->arguments, arguments);
    init_from_array(&command->environment, environment);
}

void command_init_from_proc(struct command *command, struct span arguments, struct span environment)
{
    *command = (struct command){0};
    init_from_block(&command->arguments, arguments);
    init_from_block(&command->environment, environment);
}

void command_deinit(struct command *command)
{
    vec_each (text, &command->arguments)
        free(*text);
    vec_each (text, &command->environment)
        free(*text);
    vec_deinit(&command->arguments);
    vec_deinit(&command->environment);
}

static char **find_variable(const struct command *command, const char *name)
{
    vec_each (entry, &command->environment) {
        if (span_starts_with(span_of(*entry), name) && (*entry)[strlen(name)] == '=')
            return entry;
    }
    return NULL;
}

const char *command_get_variable(const struct command *command, const char *name)
{
    char **entry = find_variable(command, name);
    return entry ? *entry + strlen(name) + 1 : "";
}

bool command_has_variable(const struct command *command, const char *name)
{
    return find_variable(command, name);
}

bool command_variable_is(const struct command *command, const char *name, const char *value)
{
    return strcmp(command_get_variable(command, name), value) == 0;
}

void command_set_variable(struct command *command, const char *name, const char *value)
{
    char *text = memory_format("%s=%s", name, value);
    char **entry = find_variable(command, name);
    if (entry) {
        free(*entry);
        *entry = text;
    } else {
        insert(&command->environment, command->environment.count, text);
    }
}

void command_set_default(struct command *command, const char *name, const char *value)
{
    if (!command_has_variable(command, name))
        command_set_variable(command, name, value);
}

void command_prepend(struct command *command, const char *name, const char *item, char separator)
{
    const char *list = command_get_variable(command, name);
    AUTO_FREE char *joined = memory_format("%s%.*s%s", item, *list != 0, &separator, list);
    command_set_variable(command, name, joined);
}

void command_insert_argument(struct command *command, size_t index, const char *argument)
{
    insert(&command->arguments, index, memory_format("%s", argument));
}

size_t command_count_arguments_with(const struct command *command, const char *text)
{
    size_t count = 0;
    vec_each (argument, &command->arguments)
        count += strstr(*argument, text) != NULL;
    return count;
}
