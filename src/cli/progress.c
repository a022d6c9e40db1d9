#include "cli/progress.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/terminal.h"

#include <unistd.h>

static size_t shown_length;

// The command shares the terminal. So the text goes at the right-hand end of the cursor's line, and
// the cursor goes back to where it was: a prompt or a half-written line stays as it is.
static void draw(const char *text)
{
    struct printer terminal = terminal_printer(stderr);
    const char *type = getenv("TERM");
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    size_t length = MAX(strlen(text), shown_length);
    if (terminal.width <= length || (type && strcmp(type, "dumb") == 0) ||
        (foreground > 0 && foreground != getpgrp()))
        return;
    fprintf(stderr, "\0337\033[%zuG%*s\0338", terminal.width - length, (int)length, text);
    shown_length = strlen(text);
}

void progress_show(const struct session_progress *progress)
{
    char text[96];
    snprintf(text, sizeof text, "[recording: %.0f s, %s samples]",
             (double)progress->elapsed / SECOND, text_count(progress->sample_count).text);
    draw(text);
}

void progress_clear(void)
{
    if (shown_length)
        draw("");
}
