#include "cli/commands.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "exports/firefox.h"
#include "exports/flame.h"
#include "exports/folded.h"
#include "exports/page.h"
#include "exports/pprof.h"

#include <unistd.h>

static const char help[] =
    "Usage: jitscope export [OPTIONS] --format FORMAT\n"
    "\n"
    "Writes a profile in another tool's format.\n"
    "\n"
    "      --format FORMAT     one of:\n"
    "                            folded   a line for each stack, as flame graph tools read\n"
    "                            pprof    for `go tool pprof`, and stores such as Pyroscope\n"
    "                            firefox  for the Firefox Profiler\n"
    "                            svg      a flame graph\n"
    "                            html     the page that `jitscope view` opens\n"
    "  -o, --output FILE       where to write (default: standard output)\n"
    "      --mark-inlines      folded: end the names of inlined functions with _[i]\n"
    "      --no-source         html: leave source text out\n" PATH_MAP_HELP "\n" INPUT_HELP "\n"
    "Examples:\n"
    "  jitscope export --format folded -o stacks.txt\n"
    "  jitscope export --format pprof -o cpu.pb.gz\n"
    "  jitscope export --format svg --thread main -o main.svg\n";

enum { OPTION_FORMAT = FIRST_COMMAND_OPTION, OPTION_MARK_INLINES, OPTION_NO_SOURCE };

static const struct option options[] = {
    INPUT_OPTIONS,
    PATH_MAP_OPTION,
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"mark-inlines", no_argument, NULL, OPTION_MARK_INLINES},
    {"no-source", no_argument, NULL, OPTION_NO_SOURCE},
    {"output", required_argument, NULL, 'o'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

enum format { FORMAT_FOLDED, FORMAT_PPROF, FORMAT_FIREFOX, FORMAT_SVG, FORMAT_HTML, FORMAT_COUNT };

struct request {
    enum frame_choice frames;
    enum format format;
    const char *path;
    bool marks_inlines, has_no_source;
};

#define FORMAT_LIST "folded, pprof, firefox, svg or html"

static bool parse_format(const char *text, enum format *format)
{
    static const char *const names[FORMAT_COUNT] = {"folded", "pprof", "firefox", "svg", "html"};
    for (*format = 0; *format < FORMAT_COUNT; ++*format) {
        if (strcmp(text, names[*format]) == 0)
            return true;
    }
    say_error("cannot export the format '%s'. Use --format " FORMAT_LIST ".", text);
    return false;
}

static void write_format(FILE *stream, struct input *input, const struct request *request)
{
    const struct selection *selection = &input->selection;
    if (request->format == FORMAT_FOLDED) {
        folded_write(stream, selection, request->marks_inlines);
    } else if (request->format == FORMAT_PPROF) {
        AUTO_BUFFER bytes = {0};
        pprof_append(&bytes, selection);
        fwrite(buffer_text(&bytes), 1, bytes.count, stream);
    } else if (request->format == FORMAT_FIREFOX) {
        firefox_write(stream, selection);
    } else if (request->format == FORMAT_SVG) {
        CLEANUP(flame_deinit) struct flame flame = {0};
        flame_add(&flame, selection, FLAME_NEW);
        string_id command = profile_fact(&input->profile, FACT_COMMAND)->text;
        flame_write_svg(stream, &flame,
                        (struct flame_style){.title = profile_text(&input->profile, command)});
    } else {
        page_write(stream, selection, request->frames,
                   request->has_no_source ? NULL : &input->sources);
    }
}

static bool take_option(struct request *request, struct input *input, int option)
{
    switch (option) {
    case OPTION_FORMAT:
        return parse_format(optarg, &request->format);
    case OPTION_MARK_INLINES:
        request->marks_inlines = true;
        return true;
    case OPTION_NO_SOURCE:
        request->has_no_source = true;
        return true;
    case 'o':
        request->path = optarg;
        return true;
    default:
        return input_take_option(input, option, optarg);
    }
}

int export_command(int count, char **arguments)
{
    CLEANUP(input_deinit) struct input input = {0};
    struct request request = {.format = FORMAT_COUNT};
    for (int option;
         (option = next_option(count, arguments, INPUT_LETTERS "o:h", options)) != OPTION_END;) {
        if (option == 'h')
            return fputs(help, stdout) < 0;
        if (!take_option(&request, &input, option))
            return EXIT_MISUSE;
    }
    if (!input_take_operands(&input, count, arguments) || !input_check_output(&input, request.path))
        return EXIT_MISUSE;
    if (request.format == FORMAT_COUNT) {
        say_error("export needs a format. Add --format " FORMAT_LIST ".");
        return EXIT_MISUSE;
    }
    if (request.format == FORMAT_PPROF && !request.path && isatty(STDOUT_FILENO)) {
        say_error("pprof's format is not for a terminal. Name a file with -o.");
        return EXIT_MISUSE;
    }

    request.frames = input.filter.frames;
    if (request.format == FORMAT_HTML)
        input.filter.frames = page_frames_needed(request.frames);
    struct output output;
    if (!input_load(&input) || !output_open(&output, request.path, false))
        return EXIT_FAILURE;
    input_say_warnings(&input);
    write_format(output.printer.stream, &input, &request);
    return output_close(&output);
}
