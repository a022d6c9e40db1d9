#include "runtimes/common/vocabulary.h"

static bool matches(const char *pattern, struct span name)
{
    const char *after_star = NULL;
    size_t at = 0, star_end = 0; // where the text that the last * stands for ends
    while (at < name.size) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = at;
            if (!*pattern)
                return true;
        } else if (*pattern && *pattern == name.data[at]) {
            pattern++;
            at++;
        } else if (after_star) {
            pattern = after_star;
            at = ++star_end;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

bool name_patterns_match(name_patterns patterns, struct span name)
{
    while (patterns && *patterns && !matches(*patterns, name))
        patterns++;
    return patterns && *patterns;
}
