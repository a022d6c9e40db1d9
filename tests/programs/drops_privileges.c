// Preloaded into a program that root starts, this makes it nobody's before main(), as a server
// does. It first says "ready" and waits for a line.
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NOBODY = 65534 };

__attribute__((constructor)) static void drop_privileges(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
    if (setgroups(0, NULL) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0)
        abort();
}
