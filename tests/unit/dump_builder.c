#include "unit.h"

void dump_header(struct buffer *dump, uint32_t pid, uint64_t flags)
{
    const uint32_t fields[] = {0x4a695444, 1, 40, 62, 0, pid};
    buffer_append(dump, fields, sizeof fields);
    append(dump, WORDS(0, flags));
}

void dump_record(struct buffer *dump, uint32_t type, uint64_t time, struct span body)
{
    buffer_u32(dump, type);
    buffer_u32(dump, (uint32_t)(16 + body.size));
    append(dump, WORDS(time));
    append(dump, body);
}

void dump_load(struct buffer *dump, uint64_t time, uint64_t address, const char *name,
               struct span code)
{
    AUTO_BUFFER body = {0};
    append(&body, WORDS(0, 0, address, code.size, 7));
    buffer_append(&body, name, strlen(name) + 1);
    append(&body, code);
    dump_record(dump, 0, time, buffer_span(&body));
}
