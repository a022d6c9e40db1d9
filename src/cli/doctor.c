#include "capture/survey.h"
#include "cli/commands.h"
#include "cli/presentation.h"
#include "views/json.h"

static const char help[] =
    "Usage: jitscope doctor [OPTIONS]\n"
    "\n"
    "Says what this machine lets you record, which unwind mode will be used, and how to get more.\n"
    "It tries each feature on itself, and changes nothing. The exit status is 1 if nothing can be\n"
    "recorded.\n"
    "\n"
    "      --json  write the same as JSON\n"
    "\n"
    "Examples:\n"
    "  jitscope doctor\n"
    "  sudo jitscope doctor\n"
    "  jitscope doctor --json | jq -r .unwind\n";

static const struct option options[] = {
    {"json", no_argument, NULL, OPTION_JSON},
    {"help", no_argument, NULL, 'h'},
    {0},
};

enum { AVAILABILITY_COLUMN = 21, DETAIL_COLUMN = 30, WIDTH_OFF_A_TERMINAL = 100 };

static void print_check(struct printer *printer, const struct survey_check *check)
{
    static const enum style styles[] = {
        [AVAILABLE] = STYLE_JIT, [PARTLY_AVAILABLE] = STYLE_WARM, [UNAVAILABLE] = STYLE_HOT};
    print(printer, STYLE_PLAIN, "  %s", check->title);
    print_padding(printer, AVAILABILITY_COLUMN);
    print(printer, styles[check->availability], "%s", availability_names[check->availability]);
    print_padding(printer, DETAIL_COLUMN);
    print_paragraph(printer, STYLE_PLAIN, span_of(check->detail));
    if (!check->fix)
        return;
    print_padding(printer, DETAIL_COLUMN);
    print(printer, STYLE_SOURCE, "%s ", printer_glyph(printer, "→", "->"));
    print_paragraph(printer, STYLE_SOURCE, span_of(check->fix));
}

static void print_survey(struct printer *printer, const struct survey *survey)
{
    printer->width = printer->width ? printer->width : WIDTH_OFF_A_TERMINAL;
    if (survey->can_record)
        print(printer, STYLE_HEADING, "jitscope can record here, and will use --unwind %s.",
              unwind_mode_names[survey->unwind]);
    else
        print(printer, STYLE_HOT, "jitscope cannot record here. It can still read profiles.");
    print_newline(printer);
    print_newline(printer);
    vec_each (check, &survey->checks)
        print_check(printer, check);
}

static void write_json(FILE *stream, const struct survey *survey)
{
    struct json json;
    json_init(&json, stream);
    json_open_object(&json, NULL);
    json_bool(&json, "can_record", survey->can_record);
    json_optional_text(&json, "unwind",
                       span_of(survey->can_record ? unwind_mode_names[survey->unwind] : ""));
    json_open_array(&json, "checks");
    vec_each (check, &survey->checks) {
        json_open_object(&json, NULL);
        json_text(&json, "name", span_of(check->name));
        json_text(&json, "status", span_of(availability_names[check->availability]));
        json_text(&json, "detail", span_of(check->detail));
        json_optional_text(&json, "fix", span_of(check->fix ? check->fix : ""));
        json_close_object(&json);
    }
    json_close_array(&json);
    json_close_object(&json);
    json_deinit(&json);
}

int doctor_command(int count, char **arguments)
{
    bool is_json = false;
    for (int option; (option = next_option(count, arguments, "h", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (option == OPTION_INVALID)
            return EXIT_MISUSE;
        is_json |= option == OPTION_JSON;
    }
    if (optind < count) {
        say_error("doctor takes no arguments. See `jitscope doctor --help`.");
        return EXIT_MISUSE;
    }

    CLEANUP(survey_deinit) struct survey survey;
    survey_init(&survey);
    struct output output;
    if (!output_open(&output, NULL, false))
        return EXIT_FAILURE;
    if (is_json)
        write_json(output.printer.stream, &survey);
    else
        print_survey(&output.printer, &survey);
    return output_close(&output) || !survey.can_record;
}
