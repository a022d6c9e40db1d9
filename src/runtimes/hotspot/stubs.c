#include "runtimes/hotspot/stubs.h"

enum { WORD = sizeof(uint64_t), MOST_STUBS = 4096 };

void stubs_deinit(struct stubs *stubs)
{
    vec_deinit(&stubs->all);
}

// An entry has the next one, a group, a name, in JDK 8 a number, and then the code's start and end.
static void read_list(struct stubs *stubs, struct hotspot *vm)
{
    size_t skipped = hotspot_version(vm) == 8 ? WORD : 0;
    stubs->all.count = 0;
    for (uint64_t address = stubs->first_entry; address && stubs->all.count < MOST_STUBS;) {
        vm->access->read(vm->access, address, 5 * (size_t)WORD + skipped, &vm->scratch);
        struct cursor entry = cursor_over(buffer_span(&vm->scratch));
        address = cursor_u64(&entry);
        cursor_skip(&entry, WORD);
        struct code_blob stub = {.name = cursor_u64(&entry)};
        cursor_skip(&entry, skipped);
        stub.start = cursor_u64(&entry);
        stub.size = cursor_u64(&entry) - stub.start;
        vec_push(&stubs->all, stub);
    }
}

void stubs_narrow(struct stubs *stubs, struct hotspot *vm, uint64_t list, uint64_t address,
                  struct code_blob *blob)
{
    uint64_t first = hotspot_read_at(vm, list, WORD);
    if (first && first != stubs->first_entry) {
        stubs->first_entry = first;
        read_list(stubs, vm);
    }
    vec_each (stub, &stubs->all) {
        if (address - stub->start < stub->size && stub->start >= blob->start &&
            stub->size <= blob->start + blob->size - stub->start) {
            *blob = *stub;
            return;
        }
    }
}
