#include "exports/firefox_markers.h"

#include "base/clock.h"
#include "views/category.h"
#include "views/deoptimizations.h"

#define DEOPTIMIZATION "Deoptimization"
#define PAUSE "Pause"

enum column { DATA, NAME, START, END, PHASE, CATEGORY, COLUMN_COUNT };
enum { PHASE_INSTANT, PHASE_INTERVAL };

static int by_thread_and_time(const void *left, const void *right)
{
    const struct firefox_marker *a = left, *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->time, b->time);
}

void firefox_markers_init(struct firefox_markers *markers, const struct selection *selection,
                          const struct profile_sample *samples, size_t sample_count)
{
    const struct profile *profile = selection->profile;
    *markers = (struct firefox_markers){.selection = selection};
    profile_each (row, &profile->deoptimizations) {
        if (selection_has_deoptimization(selection, row))
            vec_push(&markers->all, (struct firefox_marker){row->time, row->thread, row, NULL});
    }
    profile_each (row, &profile->pauses) {
        if (selection_has_pause(selection, row))
            vec_push(&markers->all, (struct firefox_marker){row->start, row->thread, NULL, row});
    }
    AUTO_FREE bool *is_written = memory_zeroed(profile->threads.count, sizeof *is_written);
    AUTO_FREE uint32_t *firsts = memory_zeroed(profile->processes.count, sizeof *firsts);
    for (size_t i = sample_count; i-- > 0;) {
        is_written[samples[i].thread] = true;
        firsts[profile->threads.items[samples[i].thread].process] = samples[i].thread;
    }
    vec_each (marker, &markers->all) {
        if (!is_written[marker->thread])
            marker->thread = firsts[profile->threads.items[marker->thread].process];
    }
    vec_sort(&markers->all, by_thread_and_time);
}

void firefox_markers_deinit(struct firefox_markers *markers)
{
    vec_deinit(&markers->all);
}

static void write_data(struct json *json, const struct profile *profile,
                       const struct firefox_marker *marker)
{
    json_open_object(json, NULL);
    json_text(json, "type", span_of(marker->pause ? PAUSE : DEOPTIMIZATION));
    if (marker->pause) {
        json_text(json, "kind", profile_text(profile, marker->pause->kind));
    } else {
        struct deoptimization_group one = deoptimization_group_of(profile, marker->deoptimization);
        AUTO_BUFFER place = {0};
        if (one.line)
            buffer_format(&place, "%s:%u", profile_text(profile, one.file).data, one.line);
        json_text(json, "function",
                  profile_text(profile, profile->functions.items[one.function].name));
        json_text(json, "reason", span_of(deoptimization_reason(profile, one.reason)));
        json_text(json, "place", buffer_span(&place));
    }
    json_close_object(json);
}

static void write_time(struct json *json, const struct profile *profile, uint64_t time)
{
    uint64_t microseconds = profile_time_since_start(profile, time) / MICROSECOND;
    json_number(json, NULL, (double)microseconds / 1000);
}

static void write_cell(struct json *json, const struct profile *profile, struct interner *strings,
                       const struct firefox_marker *marker, enum column column)
{
    if (column == DATA)
        write_data(json, profile, marker);
    else if (column == NAME)
        json_count(json, NULL,
                   interner_add(strings, span_of(marker->pause ? PAUSE : DEOPTIMIZATION)) - 1);
    else if (column == START)
        write_time(json, profile, marker->time);
    else if (column == END && marker->pause)
        write_time(json, profile, marker->time + marker->pause->duration);
    else if (column == END)
        json_null(json, NULL);
    else if (column == PHASE)
        json_count(json, NULL, marker->pause ? PHASE_INTERVAL : PHASE_INSTANT);
    else
        json_count(json, NULL, marker->pause ? CATEGORY_NATIVE : CATEGORY_OPTIMISED);
}

void firefox_markers_write(const struct firefox_markers *markers, struct json *json,
                           struct interner *strings, uint32_t thread)
{
    static const char *const keys[] = {"data", "name", "startTime", "endTime", "phase", "category"};
    size_t end = vec_count_up_to(&markers->all, thread, thread);
    size_t first = thread ? vec_count_up_to(&markers->all, thread, thread - 1) : end;
    json_open_object(json, "markers");
    json_count(json, "length", end - first);
    for (enum column column = DATA; column < COLUMN_COUNT; column++) {
        json_open_array(json, keys[column]);
        for (size_t i = first; i < end; i++)
            write_cell(json, markers->selection->profile, strings, &markers->all.items[i], column);
        json_close_array(json);
    }
    json_close_object(json);
}

void firefox_markers_write_schema(struct json *json)
{
    static const struct {
        const char *name, *label, *fields[4];
    } kinds[] = {
        {DEOPTIMIZATION,
         "{marker.data.function}: {marker.data.reason}",
         {"function", "reason", "place"}},
        {PAUSE, "{marker.data.kind}", {"kind"}},
    };
    static const char *const places[] = {"marker-chart", "marker-table", "timeline-overview"};
    json_open_array(json, "markerSchema");
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        json_open_object(json, NULL);
        json_text(json, "name", span_of(kinds[i].name));
        json_text(json, "chartLabel", span_of(kinds[i].label));
        json_text(json, "tableLabel", span_of(kinds[i].label));
        json_open_array(json, "display");
        for (size_t place = 0; place < ARRAY_LENGTH(places); place++)
            json_text(json, NULL, span_of(places[place]));
        json_close_array(json);
        json_open_array(json, "fields");
        for (const char *const *field = kinds[i].fields; *field; field++) {
            json_open_object(json, NULL);
            json_text(json, "key", span_of(*field));
            json_text(json, "label", span_of(*field));
            json_text(json, "format", span_of("string"));
            json_close_object(json);
        }
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
}
