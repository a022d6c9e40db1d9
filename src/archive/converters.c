// The archive preloads this library, so that its glibc takes the converters for UTF-16 and UTF-32
// from beside it and not from the host. glibc reads the variable once, so it is put back at once.
#include <dlfcn.h>
#include <iconv.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void choose_converters(void)
{
    static const char variable[] = "GCONV_PATH";
    Dl_info own;
    char *path = dladdr(variable, &own) ? strdup(own.dli_fname) : NULL;
    const char *users = getenv(variable);
    if (path && setenv(variable, dirname(path), 1) == 0) {
        iconv_close(iconv_open("UTF-8", "UTF-16LE"));
        if (users)
            setenv(variable, users, 1);
        else
            unsetenv(variable);
    }
    free(path);
}
