#include "base/text.h"
#include "views/annotate.h"
#include "views/json.h"

static struct span name_of(const struct profile *profile, uint32_t function)
{
    return profile_text(profile, profile->functions.items[function].name);
}

static void write_place(struct json *json, const struct profile *profile, const char *file_key,
                        const char *line_key, const struct profile_location *location)
{
    json_optional_text(json, file_key, profile_text(profile, location->file));
    json_optional_count(json, line_key, location->line);
}

static void write_callees(struct json *json, const struct profile *profile,
                          const struct annotated_piece *piece)
{
    json_open_array(json, "callees");
    vec_each (callee, &piece->called) {
        json_open_object(json, NULL);
        json_text(json, "name", name_of(profile, callee->function));
        json_count(json, "samples", callee->amount.samples);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_piece(struct json *json, const struct annotation *annotation,
                        const struct version *version, const struct annotated_piece *piece,
                        enum assembly_syntax syntax)
{
    const struct profile *profile = annotation->selection->profile;
    json_open_object(json, NULL);
    json_address(json, "address",
                 profile->codes.items[version->code].address + piece->piece.offset);
    AUTO_BUFFER text = {0};
    if (piece->piece.size)
        text_append_hex(
            &text, (struct span){version->bytes.data + piece->piece.offset, piece->piece.size});
    json_optional_text(json, "bytes", buffer_span(&text));
    text.count = 0;
    if (piece->piece.size)
        annotation_format(annotation, version, &piece->piece, syntax, false, &text);
    json_optional_text(json, "text", buffer_span(&text));
    json_count(json, "samples", piece->address_samples);
    json_count(json, "blamed_samples", piece->self.samples);
    json_count(json, "callee_samples", piece->callees.samples);
    if (piece->deoptimization_count)
        json_count(json, "deoptimizations", piece->deoptimization_count);
    if (piece->called.count || piece->piece.instruction.kind == INSTRUCTION_CALL)
        write_callees(json, profile, piece);

    const struct profile_location *location = annotate_location(annotation, piece);
    write_place(json, profile, "file", "line", location);
    json_open_array(json, "inlined");
    for (; location->caller; location = &profile->locations.items[location->caller]) {
        json_open_object(json, NULL);
        json_text(json, "name", name_of(profile, location->function));
        write_place(json, profile, "file", "line", location);
        write_place(json, profile, "call_file", "call_line",
                    &profile->locations.items[location->caller]);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_version(struct json *json, const struct annotation *annotation,
                          const struct version *version, enum assembly_syntax syntax)
{
    const struct profile *profile = annotation->selection->profile;
    const struct profile_code *code = &profile->codes.items[version->code];
    json_open_object(json, NULL);
    json_text(json, "function", name_of(profile, code->function));
    json_optional_text(json, "symbol", profile_text(profile, code->symbol));
    json_text(json, "kind", span_of(code_kind_name(code->kind)));
    json_optional_text(json, "tier", profile_text(profile, code->tier));
    json_address(json, "address", code->address);
    json_optional_count(json, "size", code->size);
    json_count(json, "samples", version->self.samples);
    json_count(json, "self", version->own.samples);
    json_count(json, "total", version->total.samples);
    json_optional_text(json, "problem", version->problem);
    json_open_array(json, "remarks");
    vec_each (remark, &version->remarks) {
        json_open_object(json, NULL);
        json_address(json, "address", code->address + remark->offset);
        json_count(json, "size", remark->size);
        json_text(json, "text", profile_text(profile, remark->text));
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "instructions");
    vec_each (piece, &version->pieces)
        write_piece(json, annotation, version, piece, syntax);
    json_close_array(json);
    json_close_object(json);
}

void annotate_write_json(FILE *stream, const struct annotation *annotation,
                         const struct annotate_options *options)
{
    const struct profile *profile = annotation->selection->profile;
    CLEANUP(json_deinit) struct json json;
    json_init(&json, stream);
    json_open_object(&json, NULL);
    json_text(&json, "name", name_of(profile, annotation->matches.items->function));
    const struct profile_function *function =
        &profile->functions.items[annotation->matches.items->function];
    json_optional_text(&json, "file", profile_text(profile, function->file));
    json_optional_count(&json, "line", function->line);
    json_optional_count(&json, "column", function->column);
    json_count(&json, "self", annotation->matches.items->self.samples);
    json_count(&json, "total", annotation->matches.items->total.samples);
    json_count(&json, "code_samples", annotation->self.samples);
    json_open_array(&json, "other_matches");
    for (size_t i = 1; i < annotation->matches.count; i++)
        json_text(&json, NULL, name_of(profile, annotation->matches.items[i].function));
    json_close_array(&json);
    json_open_array(&json, "deoptimizations");
    vec_each (group, &annotation->deoptimizations) {
        json_open_object(&json, NULL);
        json_optional_text(&json, "reason", profile_text(profile, group->reason));
        json_optional_text(&json, "file", profile_text(profile, group->file));
        json_optional_count(&json, "line", group->line);
        json_count(&json, "count", group->count);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_open_array(&json, "versions");
    vec_each (version, &annotation->versions)
        write_version(&json, annotation, version, options->syntax);
    json_close_array(&json);
    json_close_object(&json);
}
