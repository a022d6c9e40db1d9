#include "builder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { LOAD, MOVE, DEBUG_INFO, CLOSE, UNWINDING_INFO };

enum { BUFFER_SIZE = 1 << 20 };

static FILE *map, *dump;
static char map_buffer[BUFFER_SIZE], dump_buffer[BUFFER_SIZE];
static uint64_t next_index;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static FILE *create(const char *format, char *buffer)
{
    char path[64];
    snprintf(path, sizeof path, format, getpid());
    FILE *file = fopen(path, "w+e");
    if (!file)
        abort();
    setvbuf(file, buffer, _IOFBF, BUFFER_SIZE);
    return file;
}

void announce_flush(void)
{
    fflush(NULL);
}

static void flush_unless_buffered(void)
{
    if (!is(settings.when, "buffered"))
        announce_flush();
}

void announce_open(void)
{
    if (is(settings.announce, "map") || is(settings.announce, "both"))
        map = create("/tmp/perf-%d.map", map_buffer);
    if (is(settings.announce, "map") || is(settings.announce, "none"))
        return;
    bool is_unmarked = is(settings.announce, "unmarked-dump");
    const char *name = is(settings.announce, "odd-dump") ? "code-%d-Xq3z" : "jit-%d.dump";
    dump = create(is_unmarked ? "code.dump" : name, dump_buffer);
    struct bytes header = {0};
    put32(&header, 0x4a695444);
    put32(&header, is(settings.announce, "bad-version") ? 7 : 1);
    put32(&header, 40);
    put32(&header, elf_machine);
    put32(&header, 0);
    put32(&header, (uint32_t)getpid());
    put64(&header, now());
    put64(&header, is(settings.announce, "bad-flags") ? 0x7ffd1235 : 0);
    fwrite(header.data, 1, header.size, dump);
    flush_unless_buffered();
    if (!is_unmarked &&
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        abort();
}

static void write_record(uint32_t type, const struct bytes *body)
{
    struct bytes header = {0};
    put32(&header, type);
    put32(&header, (uint32_t)(16 + body->size));
    put64(&header, now());
    fwrite(header.data, 1, header.size, dump);
    fwrite(body->data, 1, body->size, dump);
}

static void put_writer(struct bytes *body)
{
    put32(body, (uint32_t)getpid());
    put32(body, (uint32_t)gettid());
}

static void write_load(struct function *function)
{
    static const uint8_t zeros[1024];
    struct bytes body = {0};
    function->index = next_index++;
    put_writer(&body);
    put64(&body, (uintptr_t)function->address);
    put64(&body, (uintptr_t)function->address);
    put64(&body, function->size);
    put64(&body, function->index);
    put(&body, function->name, strlen(function->name) + 1);
    put(&body, is(settings.announce, "zeroed-dump") ? zeros : function->address, function->size);
    write_record(LOAD, &body);
}

static void write_lines(const struct function *function)
{
    if (is(settings.lines, "none"))
        return;
    struct bytes body = {0};
    put64(&body, (uintptr_t)function->address);
    put64(&body, function->line_count);
    for (size_t i = 0; i < function->line_count; i++) {
        uint64_t shift = is(settings.lines, "shifted") ? 0x40 : 0;
        put64(&body, (uintptr_t)function->address + function->lines[i].offset + shift);
        put32(&body, function->lines[i].number);
        put32(&body, 0);
        put(&body, settings.source, strlen(settings.source) + 1);
    }
    write_record(DEBUG_INFO, &body);
}

static void write_unwinding(const struct function *functions, size_t count)
{
    if (is(settings.unwind, "none"))
        return;
    struct bytes data = {0}, body = {0};
    size_t header_size;
    build_unwind_data(&data, &header_size, functions, count);
    put64(&body, data.size);
    put64(&body, header_size);
    put64(&body, is(settings.unwind, "perf") ? data.size : 0);
    put(&body, data.data, data.size);
    while (body.size % 8)
        PUT(&body, 0);
    write_record(UNWINDING_INFO, &body);
}

static void write_line(const struct function *function)
{
    if (map)
        fprintf(map, "%" PRIxPTR " %zx %s\n", (uintptr_t)function->address, function->size,
                function->name);
}

void announce(struct function *functions, size_t count)
{
    bool as_object = dump && is(settings.unwind, "jitlink");
    if (as_object)
        write_unwinding(functions, count);
    for (size_t i = 0; as_object && i < count; i++)
        write_lines(&functions[i]);
    for (size_t i = 0; i < count; i++) {
        if (dump && !as_object) {
            write_lines(&functions[i]);
            write_unwinding(&functions[i], 1);
        }
        if (dump)
            write_load(&functions[i]);
        write_line(&functions[i]);
    }
    flush_unless_buffered();
}

void announce_move(struct function *function, uint8_t *to)
{
    struct bytes body = {0};
    put_writer(&body);
    put64(&body, (uintptr_t)to);
    put64(&body, (uintptr_t)function->address);
    put64(&body, (uintptr_t)to);
    put64(&body, function->size);
    put64(&body, function->index);
    function->address = to;
    if (dump)
        write_record(MOVE, &body);
    write_line(function);
    flush_unless_buffered();
}

void announce_damage(void)
{
    if (dump)
        fputs("these bytes are not a record, and have an odd length", dump);
    if (map)
        fputs("this line has no address\n", map);
}

void announce_close(void)
{
    if (dump)
        write_record(CLOSE, &(struct bytes){0});
    announce_flush();
}
