#include "cli/summary.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "views/health.h"

#include <sys/stat.h>

enum { LARGEST_PROFILE_TO_CHECK = 32 << 20 };

// Reading the file back shows the user what `report` will find in it.
static void describe_health(const char *path, struct buffer *summary)
{
    struct stat status;
    CLEANUP(input_deinit) struct input input = {0};
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > LARGEST_PROFILE_TO_CHECK)
        return;
    input_add_path(&input, path);
    if (!input_load(&input))
        return;
    input_say_warnings(&input);
    struct span why_not =
        profile_text(&input.profile, profile_fact(&input.profile, FACT_WHY_NOT_BPF)->text);
    if (why_not.size)
        say("used --unwind dwarf, since %s", why_not.data);
    CLEANUP(health_deinit) struct health health;
    health_init(&health, &input.selection);
    uint64_t total = input.selection.total.samples;
    if (total && summary)
        buffer_format(summary, " (%s%s%s named, %s with complete stacks)",
                      buffer_text(&health.headline), health.headline.count ? "; " : "",
                      text_percent(health.named, total).text,
                      text_percent(health.stacks[STACK_COMPLETE], total).text);
}

void summary_say(const char *path, uint64_t file_count, const struct session_progress *totals)
{
    AUTO_BUFFER health = {0}, place = {0}, option = {0};
    CLEANUP(path_list_deinit) path_list series = {0};
    if (file_count) {
        series_list(path, &series);
        if (series.count)
            describe_health(*vec_last(&series), NULL);
        buffer_format(&place, "%s file%s named %s.*", text_count(file_count).text,
                      text_plural(file_count), path);
    } else {
        describe_health(path, &health);
        buffer_format(&place, "%s", path);
    }
    say("%s sample%s in %.1f s%s written to %s (%s)", text_count(totals->sample_count).text,
        text_plural(totals->sample_count), (double)totals->elapsed / SECOND, buffer_text(&health),
        buffer_text(&place), text_bytes(totals->file_size).text);
    if (file_count || strcmp(path, DEFAULT_PROFILE_PATH) != 0) {
        buffer_format(&option, " -i ");
        text_append_shell_word(&option, span_of(path));
    }
    say("next: jitscope report%s%s", buffer_text(&option), file_count ? ".*Z" : "");
}
