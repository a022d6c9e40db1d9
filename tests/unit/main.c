// Usage: unit_tests [--list | NAME]
#include "unit.h"

#include <stdio.h>

static struct CMUnitTest tests[512];
static size_t test_count;

void unit_register(const char *name, CMUnitTestFunction function)
{
    if (test_count == ARRAY_LENGTH(tests))
        abort();
    tests[test_count++] = (struct CMUnitTest){.name = name, .test_func = function};
}

int main(int count, char **arguments)
{
    if (count > 1 && strcmp(arguments[1], "--list") == 0) {
        for (size_t i = 0; i < test_count; i++)
            puts(tests[i].name);
        return 0;
    }
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return _cmocka_run_group_tests("unit", tests, test_count, NULL, NULL) != 0;
}
