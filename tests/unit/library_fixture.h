// The tests of libjitscope share this handle in a directory of its own, and these functions to
// announce.
#pragma once

#include "formats/jitdump.h"
#include "unit.h"

#include <jitscope.h>

#include <sys/types.h>

enum { ADDRESS = 0x7000000 };

static const char code[] = "0123456789abcdefghijklmnopqrstuvwxyz";

struct fixture {
    char directory[32], map_path[32];
    struct jitscope *profiler;
    struct buffer bytes;
    struct jitdump_header header;
    VEC(struct jitdump_record) records;
};

#define FIXTURE(name, outputs)                                                                     \
    CLEANUP(fixture_deinit) struct fixture name;                                                   \
    fixture_init(&name, outputs)

int open_in(const struct fixture *fixture, uint32_t outputs, struct jitscope **profiler);
void fixture_init(struct fixture *fixture, uint32_t outputs);
void fixture_deinit(struct fixture *fixture);
// Every byte must belong to a whole record. Returns their types, as digits.
const char *read_dump(struct fixture *fixture, const char *path);
const char *read_map(struct fixture *fixture);
struct jitscope_function named(const char *name);
int announce(struct jitscope *profiler, struct jitscope_function function);
struct jitscope_function with_everything(void);
void assert_child_succeeds(pid_t child);
